package compat

import (
	"errors"
	"math"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
)

// A Ramp raises the rate of arrivals from the first request to the last, as vLLM's client can.
type Ramp struct {
	Strategy   string // "linear" or "exponential"; empty for no ramp
	Start, End int    // requests per second
}

func (r Ramp) check(rate float64) error {
	switch {
	case r.Strategy == "":
		return nil
	case !math.IsInf(rate, 1):
		return errors.New("a ramp sets the rate: give --ramp-up-strategy or --request-rate, not both")
	case r.Start < 1 || r.End < r.Start:
		return errors.New("a ramp needs --ramp-up-start-rps of 1 or more, and --ramp-up-end-rps of at least that")
	}
	return nil
}

// rateOf returns the rate at which request i of count arrives.
func (b *Benchmark) rateOf(i, count int) float64 {
	progress, start, end := float64(i)/float64(max(count-1, 1)), float64(b.Ramp.Start), float64(b.Ramp.End)
	switch b.Ramp.Strategy {
	case "linear":
		return start + (end-start)*progress
	case "exponential":
		return start * math.Pow(end/start, progress)
	}
	return b.Rate
}

func (b *Benchmark) scheduled() bool { return !math.IsInf(b.Rate, 1) || b.Ramp.Strategy != "" }

// arrivals returns when each request is due: the times that the original aims for at this
// seed. Two of the originals sleep from one request to the next, and so fall behind them.
func (b *Benchmark) arrivals(drawn *batch) []time.Duration {
	random, count := drawn.numpy, len(drawn.samples)
	if random == nil {
		random = numpy.NewRandomState(uint32(b.Config.Seed))
	}
	elapsed := make([]float64, count+1)
	for i := range count {
		gap := 1 / b.rateOf(i, count)
		if !math.IsInf(b.Burstiness, 1) {
			gap *= random.Gamma(b.Burstiness) / b.Burstiness
		}
		elapsed[i+1] = elapsed[i] + gap
	}

	scale := 1.0
	if b.Client == VLLM {
		// It waits before the first request too, and stretches the gaps to meet the rate exactly.
		if total := elapsed[count]; b.Ramp.Strategy == "" && total > 0 {
			scale = float64(count) / b.Rate / total
		}
		elapsed = elapsed[1:]
	}
	const century = 100 * 365 * 24 * 3600
	due := make([]time.Duration, count)
	for i := range due {
		due[i] = time.Duration(min(elapsed[i]*scale, century) * float64(time.Second))
	}
	return due
}
