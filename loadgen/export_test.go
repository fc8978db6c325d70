package loadgen

import (
	"cmp"
	"slices"
	"time"
)

// A ModelReply is a modelled server's answer to one arrival. Its times count from the start of the run.
type ModelReply struct {
	First, Last time.Duration
	Tokens      int
}

// RunModel is Run in virtual time, with a function in place of the sockets. The arrivals, the
// ledger, the calls of StopIf and the verdicts are the engine's own.
func RunModel(cfg Config, serve func(arrivals []time.Duration) []ModelReply) *Result {
	j := &job{Config: cfg.withDefaults()}
	var arrivals []time.Duration
	var origin time.Duration
	for index, due := 0, j.schedule(true); index < j.Warmup; index++ {
		origin = due(index)
		arrivals = append(arrivals, origin)
	}
	for index, due := 0, j.schedule(false); index < j.sessions(); index++ {
		arrivals = append(arrivals, origin+due(index))
	}
	replies := serve(arrivals)[j.Warmup:]
	arrivals = arrivals[j.Warmup:]
	byEnd := make([]int, len(replies))
	for i := range byEnd {
		byEnd[i] = i
	}
	slices.SortFunc(byEnd, func(a, b int) int { return cmp.Compare(replies[a].Last, replies[b].Last) })

	epoch := time.Unix(1_800_000_000, 0)
	book := newLedger(cfg.Goodput, epoch)
	check, end := origin+stopCheckPause(0), replies[byEnd[len(byEnd)-1]].Last
	var warnings []Warning
	for _, i := range byEnd {
		reply, start := replies[i], epoch.Add(arrivals[i])
		if reply.Last > check && warnings == nil {
			if cfg.StopIf(book.snapshot()) {
				end, warnings = check, []Warning{endedEarly}
			} else {
				check = reply.Last + stopCheckPause(reply.Last-origin)
			}
		}
		record := &Record{Due: start, Start: start, End: epoch.Add(min(reply.Last, end)), Cancelled: reply.Last > end}
		if record.OK() {
			record.TTFT, record.E2EL, record.OutputTokens = reply.First-arrivals[i], reply.Last-arrivals[i], reply.Tokens
			record.TPOT = (reply.Last - reply.First) / time.Duration(reply.Tokens-1)
		}
		if arrivals[i] <= end {
			book.add(record)
		}
	}
	res := book.result()
	res.Timeline.SteadyTo = epoch.Add(min(arrivals[len(arrivals)-1], end))
	res.queues.at(queueKey{}).Offered = cfg.Rate
	res.Warnings = slices.Concat(warnings, res.overloadWarnings())
	res.SLO, _ = res.Check(cfg.SLO)
	return res
}
