package loadgen

import (
	"fmt"
	"slices"
	"time"
)

// Waiting for a slot draws a warning when its p99 is this share of the median E2EL.
const maxSlotWaitShare = 0.1

// loadWarnings say where the load that the server met was not the one that was asked for, or
// more than it could take.
func (e *engine) loadWarnings(res *Result) []Warning {
	e.setOffered(res)
	return slices.Concat(res.overloadWarnings(), stallWarning(res), slotWarning(res), e.concurrencyWarning())
}

// setOffered gives each queue with a steady rate its requests a second. A ramp is meant to pass the server's limit.
func (e *engine) setOffered(res *Result) {
	// The rate counts sessions over all shards, and a session may be several requests.
	perSession := float64(res.due()-res.Dropped) / float64(max(e.sessionsEnded.Load(), 1))
	offered := e.Rate / float64(e.Shard.stride()) * max(perSession, 1)
	perRequest := map[string]float64{"": offered / float64(max(res.queues.at(queueKey{}).Due, 1))} // by stage
	left := e.Duration
	for _, s := range e.Stages {
		length := min(s.Duration, left)
		if left -= length; length > 0 && s.hasRate() && s.level(0) == s.level(1) {
			perRequest[s.Name] = 1 / length.Seconds()
		}
	}
	for _, q := range res.queues {
		q.Offered = float64(q.Due) * perRequest[q.Stage]
	}
}

func stallWarning(res *Result) []Warning {
	stalls := res.Timeline.Stalls
	if len(stalls) == 0 {
		return nil
	}
	longest := slices.MinFunc(stalls, longestFirst)
	message := fmt.Sprintf("nothing arrived for %v, from %v into the run",
		rounded(longest.Duration), max(longest.Start.Sub(res.Start), 0).Round(100*time.Millisecond))
	if len(stalls) > 1 {
		var total time.Duration
		for _, s := range stalls {
			total += s.Duration
		}
		message += fmt.Sprintf(", and for %v in %d such stretches", rounded(total), len(stalls))
	}
	return []Warning{{"stalled", message + ": the server hung or was down, so look in its log"}}
}

func slotWarning(res *Result) []Warning {
	wait := time.Duration(res.feltSample("slot_wait").quantile(0.99))
	if res.Completed == 0 || float64(wait) <= maxSlotWaitShare*float64(res.E2EL.Quantile(0.5)) {
		return nil
	}
	return []Warning{{"slot_wait", fmt.Sprintf(
		"arrivals waited for a free slot (p99 %v, and %d were never sent), which only the felt latencies include: "+
			"the server does not sustain this rate at this concurrency", wait.Round(time.Millisecond), res.Dropped)}}
}

func (e *engine) concurrencyWarning() []Warning {
	sessions := e.sessions()
	if e.scheduled() || sessions == 0 || sessions >= e.Concurrency {
		return nil
	}
	return []Warning{{"concurrency_not_reached", fmt.Sprintf(
		"%d requests cannot keep %d streams open, so the figures are those of a lighter load: send several times as many requests as streams",
		sessions, e.Concurrency)}}
}
