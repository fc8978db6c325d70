package numpy

import (
	"math"
	"math/bits"
)

// Generator is what numpy.random.default_rng returns: O'Neill's PCG64 (XSL RR 128/64),
// seeded through a SeedSequence.
type Generator struct {
	state, increment uint128
	spare            uint32 // the upper half of a 64-bit draw, kept for the next 32-bit one
	hasSpare         bool
}

// NewGenerator is default_rng(seed).
func NewGenerator(seed uint64) *Generator {
	s := seedSequence(words(seed))
	g := &Generator{increment: uint128{s[2]<<1 | s[3]>>63, s[3]<<1 | 1}}
	g.step()
	g.state = g.state.add(uint128{s[0], s[1]})
	g.step()
	return g
}

// Float is random(): a value in [0, 1).
func (g *Generator) Float() float64 { return float64(g.uint64()>>11) / (1 << 53) }

// Uniform is uniform(low, high).
func (g *Generator) Uniform(low, high float64) float64 {
	// The conversion forbids a fused multiply-add, which would round differently.
	return low + float64((high-low)*g.Float())
}

// Int is integers(low, high): a value from low up to but not including high, by Lemire's
// method. It panics unless low < high.
func (g *Generator) Int(low, high int) int {
	largest := span(low, high)
	n := largest + 1
	switch {
	case largest == 0:
		return low
	case largest <= math.MaxUint32:
		for {
			if m := uint64(g.uint32()) * n; m&math.MaxUint32 >= (1<<32)%n {
				return low + int(m>>32)
			}
		}
	default:
		for {
			if value, rest := bits.Mul64(g.uint64(), n); rest >= -n%n {
				return low + int(value)
			}
		}
	}
}

// Ints is integers(low, high, size=n).
func (g *Generator) Ints(low, high, n int) []int { return draw(g.Int, low, high, n) }

func (g *Generator) step() {
	multiplier := uint128{0x2360ed051fc65da4, 0x4385df649fccf645}
	g.state = g.state.mul(multiplier).add(g.increment)
}

func (g *Generator) uint64() uint64 {
	g.step()
	return bits.RotateLeft64(g.state.hi^g.state.lo, -int(g.state.hi>>58))
}

func (g *Generator) uint32() uint32 {
	if g.hasSpare {
		g.hasSpare = false
		return g.spare
	}
	v := g.uint64()
	g.spare, g.hasSpare = uint32(v>>32), true
	return uint32(v)
}

// seedSequence is SeedSequence(entropy).generate_state(4, uint64), for up to four words of entropy.
func seedSequence(entropy []uint32) (state [4]uint64) {
	var pool [4]uint32
	copy(pool[:], entropy)
	hash := hasher(0x43b0d7e5, 0x931e8875)
	for i := range pool {
		pool[i] = hash(pool[i])
	}
	for from := range pool {
		for to := range pool {
			if from != to {
				mixed := 0xca01f9dd*pool[to] - 0x4973f715*hash(pool[from])
				pool[to] = mixed ^ mixed>>16
			}
		}
	}
	hash = hasher(0x8b51f9dd, 0x58f38ded)
	for i := range 2 * len(state) {
		state[i/2] |= uint64(hash(pool[i%len(pool)])) << (i % 2 * 32)
	}
	return state
}

// hasher returns SeedSequence's hash, whose constant changes with each use.
func hasher(constant, factor uint32) func(uint32) uint32 {
	return func(v uint32) uint32 {
		v ^= constant
		constant *= factor
		v *= constant
		return v ^ v>>16
	}
}

type uint128 struct{ hi, lo uint64 }

func (a uint128) add(b uint128) uint128 {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return uint128{a.hi + b.hi + carry, lo}
}

func (a uint128) mul(b uint128) uint128 {
	hi, lo := bits.Mul64(a.lo, b.lo)
	return uint128{hi + a.hi*b.lo + a.lo*b.hi, lo}
}
