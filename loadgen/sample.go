package loadgen

import (
	"math"
	"sort"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

type latencies = *metrics.Histogram[time.Duration]

// A sample is latencies of which some are known exactly, and some only to be at least so long.
// One of the latter counts in a statistic if it makes that statistic worse. Otherwise a request
// that was cut off early, or refused at once, would pass for a fast one.
type sample struct{ exact, atLeast latencies }

// quantile adds the lower bounds from the longest down, for as long as they lie above the quantile.
func (s sample) quantile(q float64) float64 {
	bounds := int(s.atLeast.Count())
	switch {
	case bounds == 0:
		return float64(s.exact.Quantile(q))
	case s.exact.Count() == 0:
		return float64(s.atLeast.Quantile(q))
	}
	counted := sort.Search(bounds, func(n int) bool {
		return float64(valueAtRank(s.atLeast, bounds-1-n)) <= s.quantileWith(n+1, q)
	})
	// Where the quantile falls between two ranks, a bound between them can move it either way.
	return max(s.quantileWith(0, q), s.quantileWith(counted, q), s.quantileWith(min(counted+1, bounds), q))
}

// quantileWith returns a quantile of the exact values together with the longest few lower bounds.
func (s sample) quantileWith(few int, q float64) float64 {
	exact, skipped := int(s.exact.Count()), int(s.atLeast.Count())-few
	bound := func(rank int) time.Duration { return valueAtRank(s.atLeast, skipped+rank) }
	at := func(rank int) time.Duration {
		// Of the rank+1 shortest values, so many are lower bounds, and the rest are exact.
		least, most := max(rank+1-exact, 0), min(rank+1, few)
		bounds := least + sort.Search(most-least, func(n int) bool {
			return bound(least+n) >= valueAtRank(s.exact, rank-least-n)
		})
		var value time.Duration
		if bounds > 0 {
			value = bound(bounds - 1)
		}
		if bounds <= rank {
			value = max(value, valueAtRank(s.exact, rank-bounds))
		}
		return value
	}
	last := exact + few - 1
	rank, fraction := math.Modf(q * float64(last))
	below, above := at(int(rank)), at(min(int(rank)+1, last))
	return float64(below) + fraction*float64(above-below)
}

// mean adds the lower bounds that are above the mean. Each round raises it and so leaves fewer.
func (s sample) mean() float64 {
	count := float64(s.exact.Count())
	for mean := s.exact.Mean(); ; {
		sum, bounds := sumAbove(s.atLeast, time.Duration(mean))
		raised := (s.exact.Mean()*count + float64(sum)) / (count + float64(bounds))
		if bounds == 0 || raised <= mean {
			return mean
		}
		mean = raised
	}
}

// valueAtRank returns the value at a place in sorted order, counting from 0.
func valueAtRank(h latencies, rank int) time.Duration {
	return h.Quantile(float64(rank) / float64(max(h.Count()-1, 1)))
}

// sumAbove adds up and counts the values that are above a limit. It samples them if they are many.
func sumAbove(h latencies, limit time.Duration) (sum time.Duration, count int) {
	total := int(h.Count())
	above := sort.Search(total, func(n int) bool { return valueAtRank(h, total-1-n) <= limit })
	for count < above {
		stride := min(1+count/100, above-count)
		sum += valueAtRank(h, total-1-count-stride/2) * time.Duration(stride)
		count += stride
	}
	return sum, count
}
