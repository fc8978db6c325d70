// Package numpy draws the same random numbers as numpy, Python and PyTorch do from the same seed.
// A workload needs that to send what a Python client would have sent. It also has numpy's
// exact statistics, for the files that stand in for those clients' own.
//
// No generator is safe for concurrent use. Each is a plain value, so a copy forks its stream.
package numpy

const (
	mtWords = 624
	mtShift = 397
)

// mt19937 is Matsumoto and Nishimura's 32-bit Mersenne Twister.
type mt19937 struct {
	words [mtWords]uint32
	used  int
}

func (m *mt19937) seed(seed uint32) {
	for i := range m.words {
		m.words[i] = seed
		seed = 1812433253*(seed^seed>>30) + uint32(i) + 1
	}
	m.used = mtWords
}

// seedKey is the reference generator's init_by_array. The key must not be empty.
func (m *mt19937) seedKey(key []uint32) {
	m.seed(19650218)
	i := 1
	stir := func(factor, add uint32) {
		previous := m.words[i-1]
		m.words[i] = (m.words[i] ^ (previous^previous>>30)*factor) + add
		if i++; i == mtWords {
			m.words[0], i = m.words[mtWords-1], 1
		}
	}
	for k := range max(mtWords, len(key)) {
		j := k % len(key)
		stir(1664525, key[j]+uint32(j))
	}
	for range mtWords - 1 {
		stir(1566083941, -uint32(i))
	}
	m.words[0] = 1 << 31
}

func (m *mt19937) twist() {
	for i := range m.words {
		y := m.words[i]&(1<<31) | m.words[(i+1)%mtWords]&(1<<31-1)
		m.words[i] = m.words[(i+mtShift)%mtWords] ^ y>>1 ^ y&1*0x9908b0df
	}
	m.used = 0
}

func (m *mt19937) uint32() uint32 {
	if m.used == mtWords {
		m.twist()
	}
	y := m.words[m.used]
	m.used++
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// float returns a value in [0, 1) with 53 random bits.
func (m *mt19937) float() float64 {
	high, low := uint64(m.uint32()>>5), uint64(m.uint32()>>6)
	return float64(high<<26|low) / (1 << 53)
}

// words splits n into as few 32-bit words as hold it, lowest first, as Python does with a seed.
func words(n uint64) []uint32 {
	if n>>32 == 0 {
		return []uint32{uint32(n)}
	}
	return []uint32{uint32(n), uint32(n >> 32)}
}
