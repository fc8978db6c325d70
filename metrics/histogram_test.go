package metrics_test

import (
	"math"
	"math/big"
	"slices"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/goloadgen/go-loadgen/metrics"
)

// samples draws values of every magnitude, or a tight cluster, as latencies often are.
func samples() *rapid.Generator[[]int64] {
	return rapid.Custom(func(t *rapid.T) []int64 {
		high := int64(math.MaxInt64) >> rapid.IntRange(0, 62).Draw(t, "shift")
		low := high - high>>rapid.IntRange(0, 16).Draw(t, "narrowness")
		return rapid.SliceOfN(rapid.Int64Range(low, high), 1, 300).Draw(t, "values")
	})
}

func histogramOf(values ...int64) *metrics.Histogram[int64] {
	h := new(metrics.Histogram[int64])
	h.RecordAll(slices.Values(values))
	return h
}

// recordConcurrently shares values among four writers, which use every way of adding.
func recordConcurrently(values []int64) *metrics.Histogram[int64] {
	h := new(metrics.Histogram[int64])
	var writers sync.WaitGroup
	for i, part := range slices.Collect(slices.Chunk(values, len(values)/4+1)) {
		writers.Go(func() {
			switch i {
			case 1:
				h.RecordAll(slices.Values(part))
			case 2:
				h.Merge(histogramOf(part...))
			default:
				for _, v := range part {
					h.Record(v)
				}
			}
		})
	}
	writers.Wait()
	return h
}

func exactQuantile(sorted []int64, q float64) float64 {
	rank, fraction := math.Modf(q * float64(len(sorted)-1))
	below, above := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return float64(below) + fraction*float64(above-below)
}

func exactMoments(values []int64) (mean, stdDev float64) {
	n, average, variance := big.NewRat(int64(len(values)), 1), new(big.Rat), new(big.Rat)
	for _, v := range values {
		average.Add(average, big.NewRat(v, 1))
	}
	average.Quo(average, n)
	for _, v := range values {
		d := new(big.Rat).Sub(big.NewRat(v, 1), average)
		variance.Add(variance, d.Mul(d, d))
	}
	mean, _ = average.Float64()
	squared, _ := variance.Quo(variance, n).Float64()
	return mean, math.Sqrt(squared)
}

func TestConcurrentWritersMatchAnExactSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := samples().Draw(t, "samples")
		h := recordConcurrently(values)
		sorted := slices.Sorted(slices.Values(values))

		if h.Count() != int64(len(values)) || h.Min() != sorted[0] || h.Max() != slices.Max(sorted) {
			t.Fatalf("count, min, max = %d, %d, %d", h.Count(), h.Min(), h.Max())
		}
		if mean, stdDev := exactMoments(values); h.Mean() != mean || math.Abs(h.StdDev()-stdDev) > 1e-14*stdDev {
			t.Fatalf("mean %v ± %v, want %v ± %v", h.Mean(), h.StdDev(), mean, stdDev)
		}
		for _, q := range []float64{0, 0.001, 0.5, 0.9, 0.99, 0.999, 1, rapid.Float64Range(0, 1).Draw(t, "q")} {
			const rounding = 0.5
			if got, want := float64(h.Quantile(q)), exactQuantile(sorted, q); math.Abs(got-want) > want/1000+rounding {
				t.Fatalf("Quantile(%v) = %v, want %v", q, got, want)
			}
		}
	})
}

func TestQuantilesInterpolateAsNumpyDoes(t *testing.T) {
	h := histogramOf(100, 200, 300, 400, 500, 600, 700, 800, 900, 1000)
	for q, want := range map[float64]int64{-1: 100, 0.5: 550, 0.9: 910, 0.94: 946, 0.99: 991, 99: 1000, math.NaN(): 100} {
		if got := h.Quantile(q); got != want {
			t.Errorf("Quantile(%v) = %d, want %d", q, got, want)
		}
	}
}

func TestEmptyAndNilReadAsZero(t *testing.T) {
	for _, h := range []*metrics.Histogram[int64]{nil, {}, histogramOf()} {
		if h.Count() != 0 || h.Sum() != 0 || h.Min() != 0 || h.Max() != 0 || h.Mean() != 0 || h.StdDev() != 0 || h.Quantile(0.5) != 0 {
			t.Errorf("%p does not read as empty", h)
		}
		other := histogramOf(7)
		if other.Merge(h); other.Count() != 1 || other.Min() != 7 {
			t.Errorf("merging nothing gave count %d, min %d", other.Count(), other.Min())
		}
	}
}

func TestNegativeValuesCountAsZero(t *testing.T) {
	h := histogramOf(-5, 10)
	h.Record(math.MinInt64)
	if h.Count() != 3 || h.Min() != 0 || h.Sum() != 10 {
		t.Errorf("count, min, sum = %d, %d, %d, want 3, 0, 10", h.Count(), h.Min(), h.Sum())
	}
}

func TestMeanOutlastsSum(t *testing.T) {
	var h metrics.Histogram[time.Duration]
	h.Record(19 * time.Millisecond)
	h.Record(21 * time.Millisecond)
	for range 40 { // more gaps than 16,384 streams have in a week
		h.Merge(&h)
	}
	if h.Count() != 1<<41 || h.Sum() != math.MaxInt64 || h.Mean() != 20e6 || h.StdDev() != 1e6 {
		t.Errorf("count %d, sum %d, mean %v ± %v", h.Count(), h.Sum(), h.Mean(), h.StdDev())
	}
}

func TestContendedCarriesAreNotLost(t *testing.T) {
	values := slices.Repeat([]int64{math.MaxInt64 - 2, math.MaxInt64}, 50_000)
	if h := recordConcurrently(values); h.Count() != 100_000 || h.StdDev() != 1 {
		t.Errorf("count %d, standard deviation %v, want 100000 and 1", h.Count(), h.StdDev())
	}
}

func TestRecordDoesNotAllocateTwiceForABucket(t *testing.T) {
	h := histogramOf(12345)
	if allocs := testing.AllocsPerRun(100, func() { h.Record(12345) }); allocs != 0 {
		t.Errorf("Record allocates %v times", allocs)
	}
}
