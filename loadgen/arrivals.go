package loadgen

import (
	"math"
	"math/rand/v2"
	"time"
)

// Over more arrivals than this, the mean gap is close enough to the rate without scaling.
const maxScaledArrivals = 1 << 22

// Above this shape, gaps differ by less than a millionth.
const evenShape = 1e12

// A schedule gives each session's start, from the start of its phase. It is asked in
// rising order of index. A nil schedule starts every session as soon as it can.
type schedule func(index int) time.Duration

func (j *job) schedule(warmup bool) schedule {
	switch {
	case j.openingRate() > 0 && warmup:
		return gammaSchedule(j.openingRate(), j.Burstiness, j.Warmup, *rand.NewPCG(uint64(j.Seed), 'w'))
	case j.Rate > 0:
		return gammaSchedule(j.Rate, j.Burstiness, j.sessions(), *rand.NewPCG(uint64(j.Seed), 'm'))
	case warmup:
		return nil
	}
	return j.plan.Arrival
}

// gammaSchedule draws the gaps between count arrivals, and scales them to add up to exactly
// count/rate. Unscaled, 100 Poisson arrivals would typically miss the rate by 10%.
func gammaSchedule(rate, shape float64, count int, seed rand.PCG) schedule {
	if shape > evenShape {
		return func(index int) time.Duration { return seconds(float64(index) / rate) }
	}
	total, gaps := shape, 1.0 // what so many gaps add up to; at a tiny shape its inverse overflows
	if count <= maxScaledArrivals {
		rehearsal, sum := rand.New(new(seed)), 0.0
		for range count {
			sum += gamma(rehearsal, shape)
		}
		if sum > 0 {
			total, gaps = sum, float64(count)
		}
	}
	random, drawn, sum := rand.New(&seed), 0, 0.0
	return func(index int) time.Duration {
		for ; drawn < index; drawn++ {
			sum += gamma(random, shape)
		}
		return seconds(sum / total * gaps / rate)
	}
}

// gamma draws from the gamma distribution of scale 1, by Marsaglia and Tsang's method.
func gamma(random *rand.Rand, shape float64) float64 {
	if shape < 1 {
		return gamma(random, shape+1) * math.Pow(random.Float64(), 1/shape)
	}
	d := shape - 1.0/3
	for {
		x := random.NormFloat64()
		v := math.Pow(1+x/math.Sqrt(9*d), 3)
		if v > 0 && math.Log(random.Float64()) < x*x/2+d*(1-v+math.Log(v)) {
			return d * v
		}
	}
}

func seconds(s float64) time.Duration {
	const century = 100 * 365 * 24 * 3600
	return time.Duration(math.Round(min(s, century) * float64(time.Second)))
}
