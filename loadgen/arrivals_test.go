package loadgen

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestScheduleHasTheRateAndTheDistribution(t *testing.T) {
	const rate, count = 1000, 20000
	// The gamma distribution's CDF, for gaps in units of their mean.
	for shape, cdf := range map[float64]func(float64) float64{
		0.5: func(x float64) float64 { return math.Erf(math.Sqrt(x / 2)) },
		1:   func(x float64) float64 { return 1 - math.Exp(-x) },
		2:   func(x float64) float64 { return 1 - math.Exp(-2*x)*(1+2*x) },
	} {
		arrival := gammaSchedule(rate, shape, count, *rand.NewPCG(1, 2))
		var gaps []float64
		last := arrival(0)
		for index := 1; index <= count; index++ {
			gaps = append(gaps, (arrival(index)-last).Seconds()*rate)
			last = arrival(index)
		}
		if (last - count*time.Second/rate).Abs() > time.Microsecond {
			t.Errorf("shape %g: %d arrivals took %v", shape, count, last)
		}
		slices.Sort(gaps)
		for rank, gap := range gaps {
			// Kolmogorov and Smirnov's limit at 0.1%.
			if off := math.Abs(cdf(gap) - float64(rank)/count); off > 1.95/math.Sqrt(count) {
				t.Fatalf("shape %g: the gaps' distribution is off by %.3f at %.3f", shape, off, gap)
			}
		}
	}
}

func TestScheduleIsTheSameForEveryShard(t *testing.T) {
	whole, shard := gammaSchedule(5, 1, 100, *rand.NewPCG(1, 2)), gammaSchedule(5, 1, 100, *rand.NewPCG(1, 2))
	for index := range 100 {
		if want := whole(index); index%3 == 2 && shard(index) != want {
			t.Fatalf("session %d is due at %v, want %v", index, shard(index), want)
		}
	}
	if got := gammaSchedule(4, math.Inf(1), 100, rand.PCG{})(10); got != 2500*time.Millisecond {
		t.Errorf("the tenth even arrival is due at %v", got)
	}
}

func TestScheduleOfAnyShapeEndsInTime(t *testing.T) {
	for _, shape := range []float64{math.SmallestNonzeroFloat64, 0.001, 1e9, math.MaxFloat64} {
		for seed := range uint64(1000) {
			arrival := gammaSchedule(2, shape, 2, *rand.NewPCG(seed, 2))
			if first, second := arrival(0), arrival(1); first != 0 || second < 0 || second > time.Second {
				t.Fatalf("shape %g, seed %d: arrivals at %v and %v", shape, seed, first, second)
			}
		}
	}
}
