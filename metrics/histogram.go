// Package metrics provides a histogram that many goroutines can record into without a lock.
//
// A [Histogram] keeps its count, sum, extremes and standard deviation exactly, and its
// quantiles to within 0.1%. It needs no range to be chosen and drops no sample. Histograms
// merge without loss, in memory or through JSON, so the parts of a measurement add up to
// what one observer would have seen.
//
// An empty one takes about 500 bytes, and at most 8.5 KB more for each power of two that its values span.
package metrics

import (
	"iter"
	"math"
	"math/big"
	"sync/atomic"
)

// A Histogram is a distribution of values that are not negative, such as durations or
// token counts. It takes memory as values need it, at most 8.5 KB for each power of two
// that they span.
//
// The zero value is empty and ready to use, and a nil pointer reads as empty. Every
// statistic of an empty histogram is 0, so check [Histogram.Count] before showing one.
// A Histogram must not be copied after first use.
//
// All methods but UnmarshalJSON are safe for concurrent use. Reading never holds up a
// writer, so a statistic may reflect a value that is still being recorded only in part.
// Once the writers have returned, it is exact.
type Histogram[T ~int64] struct {
	count    atomic.Int64
	max      atomic.Int64
	headroom atomic.Int64 // MaxInt64 minus the minimum, so that zero means "no value yet"
	sum      atomicWide
	squares  atomicWide
	counters counters
}

// Record adds a value. A negative value counts as 0.
func (h *Histogram[T]) Record(v T) {
	value := max(int64(v), 0)
	h.counters.add(bucketOf(value), 1)
	var t totals
	t.include(value)
	h.addTotals(&t)
}

// RecordAll adds every value of a sequence. It costs less per value than Record.
func (h *Histogram[T]) RecordAll(values iter.Seq[T]) {
	var t totals
	for v := range values {
		value := max(int64(v), 0)
		h.counters.add(bucketOf(value), 1)
		t.include(value)
	}
	h.addTotals(&t)
}

// Merge adds the values of other, just as if they had been recorded in h.
func (h *Histogram[T]) Merge(other *Histogram[T]) {
	h.addSnapshot(other.snapshot())
}

// Count returns the number of values.
func (h *Histogram[T]) Count() int64 { return h.totals().count }

// Min returns the smallest value.
func (h *Histogram[T]) Min() T { return T(h.totals().min) }

// Max returns the largest value.
func (h *Histogram[T]) Max() T { return T(h.totals().max) }

// Sum returns the sum of the values, or the largest T if the sum does not fit in one.
// Mean and StdDev have no such limit.
func (h *Histogram[T]) Sum() T {
	if sum := h.totals().sum.big(); sum.IsInt64() {
		return T(sum.Int64())
	}
	return math.MaxInt64
}

// Mean returns the arithmetic mean.
func (h *Histogram[T]) Mean() float64 {
	t := h.totals()
	if t.count == 0 {
		return 0
	}
	mean, _ := new(big.Rat).SetFrac(t.sum.big(), big.NewInt(t.count)).Float64()
	return mean
}

// StdDev returns the population standard deviation, as numpy.std does.
func (h *Histogram[T]) StdDev() float64 {
	t := h.totals()
	if t.count == 0 {
		return 0
	}
	scaled, _ := t.scaledVariance().Float64()
	return math.Sqrt(max(scaled, 0)) / float64(t.count)
}

// Quantile returns the value below which the fraction q of the values lie: 0.5 is the
// median, and 0.99 the 99th percentile. A q outside 0 to 1 is taken as the nearer end.
//
// It interpolates between the two nearest ranks, as numpy.quantile does by default. The
// result is within 0.1% of numpy's before it is rounded to a whole T.
func (h *Histogram[T]) Quantile(q float64) T {
	t := h.totals()
	switch {
	case t.count == 0 || q <= 0 || math.IsNaN(q):
		return T(t.min)
	case q >= 1:
		return T(t.max)
	}
	rank, fraction := math.Modf(q * float64(t.count-1))
	below, above := h.neighbours(int64(rank), &t)
	return T(below + min(int64(math.Round(fraction*float64(above-below))), above-below))
}

// neighbours returns the values at rank and rank+1 in sorted order, counting from 0.
func (h *Histogram[T]) neighbours(rank int64, t *totals) (below, above int64) {
	below, above = t.max, t.max
	var seen int64
	for b := range h.counters.all {
		value := min(max(middleOf(b.index), t.min), t.max)
		if seen <= rank {
			below = value
		}
		if seen += b.count; seen > rank+1 {
			above = value
			break
		}
	}
	if rank == 0 {
		below = t.min
	}
	if rank+1 >= t.count-1 {
		above = t.max
	}
	return below, above
}

func (h *Histogram[T]) addTotals(t *totals) {
	if t.count == 0 {
		return
	}
	raise(&h.max, t.max)
	raise(&h.headroom, math.MaxInt64-t.min)
	h.sum.add(t.sum)
	h.squares.add(t.squares)
	h.count.Add(t.count) // last, so that a reader who sees a count also sees extremes
}

func (h *Histogram[T]) totals() totals {
	if h == nil {
		return totals{}
	}
	count := h.count.Load()
	if count == 0 {
		return totals{}
	}
	return totals{
		count:   count,
		min:     math.MaxInt64 - h.headroom.Load(),
		max:     h.max.Load(),
		sum:     h.sum.load(),
		squares: h.squares.load(),
	}
}

// raise sets a to v, if v is greater.
func raise(a *atomic.Int64, v int64) {
	for old := a.Load(); v > old && !a.CompareAndSwap(old, v); {
		old = a.Load()
	}
}
