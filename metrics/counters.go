package metrics

import (
	"math/bits"
	"sync/atomic"
)

// Buckets are those of an HdrHistogram with three significant digits and a lowest value
// of 1. Values below 2,048 have a bucket each. Above that, each octave (a power of two) is
// cut into 1,024, so a bucket's middle is within 0.05% of every value in it.
const (
	significantDigits = 3
	octaveBits        = 10
	octaveSize        = 1 << octaveBits
	octaves           = 64 - octaveBits
	pageSize          = 32
)

func bucketOf(v int64) int {
	shift := max(bits.Len64(uint64(v))-octaveBits-1, 0)
	return shift*octaveSize + int(v>>shift)
}

// boundsOf returns the least and the greatest value of a bucket.
func boundsOf(index int) (low, high int64) {
	shift := max(index/octaveSize-1, 0)
	low = int64(index-shift*octaveSize) << shift
	return low, low + (1<<shift - 1)
}

func middleOf(index int) int64 {
	low, high := boundsOf(index)
	return low + (high-low)/2
}

// counters holds a count for every bucket, in a two-level table that is filled on demand.
// Laid out flat, it would take 440 KB however few values it held.
type counters [octaves]atomic.Pointer[octave]

type (
	octave [octaveSize / pageSize]atomic.Pointer[page]
	page   [pageSize]atomic.Int64
)

type bucket struct {
	index int
	count int64
}

func (c *counters) add(index int, n int64) {
	i := uint(index)
	o := ensure(&c[i/octaveSize])
	p := ensure(&o[i%octaveSize/pageSize])
	p[i%pageSize].Add(n)
}

// ensure returns what slot points to, allocating it first if need be.
func ensure[P any](slot *atomic.Pointer[P]) *P {
	if p := slot.Load(); p != nil {
		return p
	}
	slot.CompareAndSwap(nil, new(P))
	return slot.Load()
}

// all yields the buckets that hold a value, lowest first.
func (c *counters) all(yield func(bucket) bool) {
	for i := range c {
		o := c[i].Load()
		if o == nil {
			continue
		}
		for j := range o {
			if p := o[j].Load(); p != nil && !p.each(i*octaveSize+j*pageSize, yield) {
				return
			}
		}
	}
}

func (p *page) each(first int, yield func(bucket) bool) bool {
	for i := range p {
		if n := p[i].Load(); n != 0 && !yield(bucket{first + i, n}) {
			return false
		}
	}
	return true
}
