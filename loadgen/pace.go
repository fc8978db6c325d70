package loadgen

import (
	"cmp"
	"math"
	"slices"
)

// scheduled reports whether the clock starts sessions, and not only the end of other sessions.
func (j *job) scheduled() bool {
	return j.Rate > 0 || j.plan.Arrival != nil || slices.ContainsFunc(j.Stages, Stage.hasRate)
}

// sessions returns the number of measured sessions over all shards, or 0 if only time limits it.
func (j *job) sessions() int {
	var due int
	switch {
	case j.Rate > 0 && j.Duration > 0:
		due = max(wholeArrivals(j.Rate*j.Duration.Seconds()), 1)
	case len(j.Stages) > 0 && !slices.ContainsFunc(j.Stages, Stage.hasConcurrency):
		due = arrivalsIn(j.Stages)
	default:
		return j.Requests
	}
	return min(due, cmp.Or(j.Requests, due))
}

func wholeArrivals(expected float64) int { return int(min(math.Round(expected), 1<<53)) }

// streams returns the most sessions that this shard has open at once, or 0 for no limit.
func (j *job) streams() int {
	limit := j.Concurrency
	if total := j.sessions(); total > 0 {
		limit = min(limit, total+j.Warmup)
	}
	return j.Shard.share(limit)
}

// openingRate returns the rate of warm-up, or 0 for a closed loop.
func (j *job) openingRate() float64 {
	if len(j.Stages) > 0 && j.Stages[0].hasRate() {
		return cmp.Or(j.Stages[0].Rate, j.Stages[0].level(1), 1)
	}
	return j.Rate
}

// openingSlots returns how many sessions this shard may have open as the run starts.
func (j *job) openingSlots() int {
	if len(j.Stages) > 0 {
		return max(j.stageSlots(j.Stages[0], 0), 1)
	}
	return cmp.Or(j.streams(), noLimit)
}
