package compare

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	// Few, long batches are nearly independent even when the server drifts.
	mostBatches  = 10
	leastBatches = leastDF + 1
	// So few batches cannot show that they are independent, nor pin down how far they are not.
	leastCorrelation = 0.3
	mostCorrelation  = 0.8
)

// timelineVariance returns the variance of the log ratio of two groups' means, by the method
// of batch means. Each run is cut into the same number of batches, none shorter than a wave
// of requests, and each old batch is set against the new one at the same place. What every
// run has in common, such as its opening burst and its final drain, cancels out.
func (p *point) timelineVariance(m metric) (variance, bool) {
	batches := p.batches(m)
	if batches < leastBatches {
		return variance{}, false
	}
	residuals := p.meanShares(p.after, m, batches)
	floats.Sub(residuals, p.meanShares(p.before, m, batches))
	k, squares := float64(batches), floats.Dot(residuals, residuals)
	if squares == 0 {
		return variance{0, k - 1}, true
	}
	// Neighbours that move together hold less information than their number suggests.
	// In a short series their correlation r reads low, by about (1+4r)/k.
	r := floats.Dot(residuals[1:], residuals[:batches-1]) / squares
	correlation := min(max(r+(1+4*r)/k, leastCorrelation), mostCorrelation)
	return variance{squares * k / (k - 1) * (1 + correlation) / (1 - correlation), k - 1}, true
}

// batches returns how many batches every run of a point can be cut into. A timeline has only means.
func (p *point) batches(m metric) int {
	if m.statistic != "mean" {
		return 0
	}
	batches := mostBatches
	for _, r := range slices.Concat(p.before, p.after) {
		batches = min(batches, int(math.Round(p.waves(r))), occupied(stretches(r, m)))
	}
	return batches
}

// A stretch is part of a run: some units of work, and the time that they took between them.
type stretch struct {
	units float64
	time  time.Duration
}

// stretches returns a run's timeline in terms of one metric. For throughput the unit is a
// token and the time is the clock's; for a latency they are a request and its latency.
func stretches(r *saved.Run, m metric) []stretch {
	all := make([]stretch, len(r.Timeline.Buckets))
	for i, b := range r.Timeline.Buckets {
		switch m.latency {
		case "ttft":
			all[i] = stretch{float64(b.TTFTCount), b.TTFTSum}
		case "tpot":
			all[i] = stretch{float64(b.TPOTCount), b.TPOTSum}
		case "e2el":
			all[i] = stretch{float64(b.Completed), b.E2ELSum}
		default:
			tokens := b.OutputTokens
			if r.Batched {
				tokens = b.InputTokens
			}
			all[i] = stretch{float64(tokens), measuredPart(r, &r.Timeline, i)}
		}
	}
	return all
}

// measuredPart returns how much of a bucket lies within the run.
func measuredPart(r *saved.Run, t *loadgen.Timeline, bucket int) time.Duration {
	from := t.Start.Sub(r.Start) + time.Duration(bucket)*t.Width
	return max(min(from+t.Width, r.Duration)-max(from, 0), 0)
}

func occupied(all []stretch) (n int) {
	for _, s := range all {
		if s.units > 0 && s.time > 0 {
			n++
		}
	}
	return n
}

func (p *point) meanShares(g group, m metric, batches int) []float64 {
	mean := make([]float64, batches)
	for _, r := range g {
		thawed := p.thawedShares(r, m, batches)
		floats.AddScaled(mean, 1/floats.Sum(thawed)/float64(len(g)), thawed)
	}
	return mean
}

// shares cuts the work into equal batches, and returns each one's share of the time.
func shares(all []stretch, batches int) []float64 {
	var total, done float64
	for _, s := range all {
		total += max(s.units, 0)
	}
	times := make([]float64, batches)
	for _, s := range all {
		from := done / total * float64(batches)
		done += max(s.units, 0)
		to, seconds := done/total*float64(batches), max(s.time.Seconds(), 0)
		if from == to { // a stall
			times[min(int(from), batches-1)] += seconds
			continue
		}
		for b := int(from); b < batches && float64(b) < to; b++ {
			times[b] += seconds * (min(to, float64(b+1)) - max(from, float64(b))) / (to - from)
		}
	}
	floats.Scale(1/floats.Sum(times), times)
	return times
}
