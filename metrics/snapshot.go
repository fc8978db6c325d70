package metrics

import (
	"math/big"
	"slices"
)

// A snapshot is a plain copy of a histogram.
type snapshot struct {
	totals
	buckets []bucket
}

func (h *Histogram[T]) snapshot() snapshot {
	if h == nil {
		return snapshot{}
	}
	s := snapshot{h.totals(), slices.Collect(h.counters.all)}
	s.totals = s.reconciled()
	return s
}

func (h *Histogram[T]) addSnapshot(s snapshot) {
	for _, b := range s.buckets {
		h.counters.add(b.index, b.count)
	}
	h.addTotals(&s.totals)
}

// reconciled returns the nearest totals that the buckets allow. They differ from s's own
// only if it was copied in the middle of a write, or read from a damaged file.
func (s *snapshot) reconciled() totals {
	if len(s.buckets) == 0 {
		return totals{}
	}
	var t totals
	for _, b := range s.buckets {
		t.count += b.count
	}
	t.min = within(s.buckets[0], s.min)
	t.max = max(within(s.buckets[len(s.buckets)-1], s.max), t.min)

	count, least, most := big.NewInt(t.count), big.NewInt(t.min), big.NewInt(t.max)
	t.sum = clamp(s.sum, product(count, least), product(count, most))
	t.squares = clamp(s.squares, product(t.sum.big(), least), product(t.sum.big(), most))
	return t
}

func within(b bucket, v int64) int64 {
	low, high := boundsOf(b.index)
	return min(max(v, low), high)
}

func clamp(w wide, low, high *big.Int) wide {
	switch n := w.big(); {
	case n.Cmp(low) < 0:
		w, _ = wideOf(low)
	case n.Cmp(high) > 0:
		w, _ = wideOf(high)
	}
	return w
}

func product(a, b *big.Int) *big.Int { return new(big.Int).Mul(a, b) }
