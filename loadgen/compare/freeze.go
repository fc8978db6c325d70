package compare

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goloadgen/go-loadgen/internal/saved"
)

const (
	// A batch is frozen if its logarithm is over what was expected by both leastExcess and
	// freezeSigmas standard deviations.
	leastExcess  = 0.1
	freezeSigmas = 7
	// Without a timeline, a freeze shows as a latency that is this many times as spread out.
	freezeSpread = 3
	// leastCost is the factor on a run's time below which a pause is ordinary noise.
	leastCost = 1.01
)

var (
	throughput = metric{"", "mean", ""}
	endToEnd   = metric{"e2el", "mean", ""}
)

// findFreezes notes which of a point's runs froze. A freeze makes a figure worse, but it is not
// noise: taken for noise, it would widen the interval by more than it moves the figure.
func (p *point) findFreezes() {
	runs := slices.Concat(p.before, p.after)
	slices.SortStableFunc(runs, func(a, b *saved.Run) int { return cmp.Compare(unevenness(a), unevenness(b)) })
	p.frozen = map[*saved.Run]*saved.Run{}
	timed := p.batches(endToEnd) >= leastBatches
	for _, r := range runs {
		reference := runs[0]
		if r == reference {
			reference = runs[1]
		}
		if !timed && !hasLongerTail(r, reference) {
			continue
		}
		p.frozen[r] = reference // on trial, so that its cost can be worked out
		if max(p.freezeCost(r, throughput), p.freezeCost(r, endToEnd)) < leastCost {
			delete(p.frozen, r)
		}
	}
}

// freezeCost returns the factor, 1 or more, by which freezes made one of a run's figures worse.
func (p *point) freezeCost(r *saved.Run, m metric) float64 {
	reference := p.frozen[r]
	if reference == nil || m.latency == "" && !closedLoop(r) {
		return 1
	}
	if batches := p.batches(m); batches >= leastBatches {
		return 1 / floats.Sum(p.thawedShares(r, m, batches))
	}
	if m.latency == "" {
		m = endToEnd // in a closed loop, each is the inverse of the other
	}
	// A freeze holds up only the requests that are open, so it leaves the median alone.
	cost := overMedian(r, m) / overMedian(reference, m)
	if cost > 1 && !math.IsInf(cost, 0) {
		return cost
	}
	return 1
}

// thawedShares returns each batch's share of a run's time, less what freezes added to it.
func (p *point) thawedShares(r *saved.Run, m metric, batches int) []float64 {
	times := shares(stretches(r, m), batches)
	reference := p.frozen[r]
	if reference == nil || m.latency == "" && !closedLoop(r) {
		return times
	}
	own, other := excesses(times), excesses(shares(stretches(reference, m), batches))
	alone := min(scatter(own), scatter(other))
	paired := scatter(floats.SubTo(make([]float64, batches), own, other))
	limit := func(sigma float64) float64 { return max(freezeSigmas*sigma, leastExcess) }
	for i := range times {
		// What is slow in both runs, such as the opening burst, is expected, unless both froze.
		expected := max(other[i], 0)
		if i > 0 && i < batches-1 && expected > limit(alone) {
			expected = 0
		}
		if own[i]-expected > limit(min(alone, paired)) {
			times[i] *= math.Exp(expected - own[i])
		}
	}
	return times
}

// thawPenalty returns the factor on the variance of a change from a thawed baseline. Its frozen
// batches are predictions, which add nothing to the estimate and show no noise.
func (p *point) thawPenalty(m metric) float64 {
	batches, kept := p.batches(m), 0
	for _, r := range p.before {
		measured := shares(stretches(r, m), batches)
		for i, thawed := range p.thawedShares(r, m, batches) {
			if thawed == measured[i] {
				kept++
			}
		}
	}
	ratio := float64(batches*len(p.before)) / float64(max(kept, leastBatches))
	return ratio * ratio
}

// excesses returns the logarithm of each batch's time over the run's usual one. That is taken
// from near the quickest, because freezes may have hit most batches.
func excesses(times []float64) []float64 {
	usual := slices.Sorted(slices.Values(times))[len(times)/6]
	logs := make([]float64, len(times))
	for i, t := range times {
		logs[i] = math.Log(t / usual)
	}
	return logs
}

// scatter returns the standard deviation of the values that are not far from all the others.
func scatter(values []float64) float64 {
	const far = 12 // median deviations, or about 8 standard ones
	median := func(xs []float64) float64 { return slices.Sorted(slices.Values(xs))[len(xs)/2] }
	middle, deviations := median(values), make([]float64, len(values))
	for i, x := range values {
		deviations[i] = math.Abs(x - middle)
	}
	reach := far * median(deviations)
	near := slices.DeleteFunc(slices.Clone(values), func(x float64) bool { return math.Abs(x-middle) > reach })
	return stat.StdDev(near, nil)
}

// closedLoop reports whether time lost in a run stays lost. An open loop catches up.
func closedLoop(r *saved.Run) bool {
	return r.Pace.Rate == 0 && r.Pace.Concurrency > 0 && r.MeanConcurrency() >= float64(r.Pace.Concurrency)/2
}

// overMedian returns a latency figure as a multiple of its median. Where a file has no E2EL,
// as vLLM's have not by default, it is made up from TTFT and TPOT.
func overMedian(r *saved.Run, m metric) float64 {
	value := func(statistic string) float64 {
		saved := r.Figures[metric{m.latency, statistic, ""}.figure()]
		if saved > 0 || m.latency != "e2el" {
			return saved
		}
		return r.Figures[statistic+"_ttft_ms"] + r.Figures[statistic+"_tpot_ms"]*max(r.Output.Mean-1, 0)
	}
	return value(m.statistic) / value("median")
}

// relativeSpread returns a latency's standard deviation over its mean, or 0 if that is unknown.
func relativeSpread(r *saved.Run, latency string) float64 {
	mean := r.Figures["mean_"+latency+"_ms"]
	if mean == 0 {
		return 0
	}
	return r.Figures["std_"+latency+"_ms"] / mean
}

func unevenness(r *saved.Run) (sum float64) {
	for _, latency := range saved.Latencies {
		sum += relativeSpread(r, latency)
	}
	return sum
}

func hasLongerTail(r, reference *saved.Run) bool {
	return slices.ContainsFunc(saved.Latencies, func(latency string) bool {
		usual := relativeSpread(reference, latency)
		return usual > 0 && relativeSpread(r, latency) > freezeSpread*usual
	})
}
