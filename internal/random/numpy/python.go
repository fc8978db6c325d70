package numpy

import "math/bits"

// Python is random.Random from Python's standard library.
type Python struct{ mt mt19937 }

// NewPython is random.Random(seed).
func NewPython(seed uint64) *Python {
	p := new(Python)
	p.mt.seedKey(words(seed))
	return p
}

// Below is randrange(n), which is also the index that choice picks among n items.
// It panics unless 0 < n < 2³².
func (p *Python) Below(n int) int {
	width := bits.Len64(span(0, n) + 1)
	for {
		if v := int(p.mt.uint32() >> (32 - width)); v < n {
			return v
		}
	}
}

// Shuffle is shuffle for a list of n items.
func (p *Python) Shuffle(n int, swap func(i, j int)) {
	for i := n - 1; i > 0; i-- {
		swap(i, p.Below(i+1))
	}
}
