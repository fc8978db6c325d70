package trace

// Mix hashes a value into a key, with SplitMix64's finaliser.
func Mix(key, value uint64) uint64 {
	x := (key^key>>32)*0xd6e8feb86659fd93 + value + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// MixText hashes a string into a key.
func MixText(key uint64, text string) uint64 {
	for i := range len(text) {
		key = Mix(key, uint64(text[i]))
	}
	return Mix(key, uint64(len(text)))
}
