// Package splitmix has hashes that are the same on every machine and in every release, for
// drawing from a seed. A draw from a hash, unlike one from a stream, does not depend on what
// was drawn before it.
package splitmix

import "hash/fnv"

// Mix hashes a value into a key. It gives the output of SplitMix64 with that seed and index.
func Mix(key, value uint64) uint64 {
	x := key + (value+1)*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// MixText hashes a string into a key.
func MixText(key uint64, text string) uint64 {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return Mix(key, hash.Sum64())
}
