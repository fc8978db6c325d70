package numpy

import (
	"math"
	"math/bits"
)

// RandomState is numpy.random.RandomState, the generator behind numpy.random.seed.
type RandomState struct {
	mt       mt19937
	spare    float64 // the second of a pair of normal values
	hasSpare bool
}

// NewRandomState is RandomState(seed).
func NewRandomState(seed uint32) *RandomState {
	r := new(RandomState)
	r.mt.seed(seed)
	return r
}

// Derive is RandomState(r.get_state()[1][:n]): a generator seeded with the first n words
// of r's state. It does not advance r.
func (r *RandomState) Derive(n int) *RandomState {
	derived := new(RandomState)
	derived.mt.seedKey(r.mt.words[:n])
	return derived
}

// Int is randint(low, high): a value from low up to but not including high.
// It panics unless low < high.
func (r *RandomState) Int(low, high int) int {
	largest := span(low, high)
	if largest == 0 {
		return low
	}
	mask := uint64(math.MaxUint64) >> bits.LeadingZeros64(largest)
	for {
		v := uint64(r.mt.uint32())
		if largest > math.MaxUint32 {
			v = v<<32 | uint64(r.mt.uint32())
		}
		v &= mask
		if v <= largest {
			return low + int(v)
		}
	}
}

// Ints is randint(low, high, size=n).
func (r *RandomState) Ints(low, high, n int) []int { return draw(r.Int, low, high, n) }

// span returns the largest offset from low that is below high.
func span(low, high int) uint64 {
	if low >= high {
		panic("numpy: low >= high")
	}
	return uint64(high) - uint64(low) - 1
}

func draw(next func(low, high int) int, low, high, n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = next(low, high)
	}
	return values
}
