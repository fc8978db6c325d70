package loadgen

import (
	"cmp"
	"math/bits"
	"slices"
	"time"
)

const (
	stallCheckEvery = 50 * time.Millisecond
	maxStalls       = 64

	// A stall is at least this long, and this many times the wait that is usual in its run.
	minStall    = time.Second
	stallFactor = 4
)

// A Stall is a stretch in which requests were open or failing, and no token arrived.
type Stall struct {
	Start    time.Time     `json:"start"`
	Duration time.Duration `json:"duration_ns"`
}

func (s Stall) end() time.Time { return s.Start.Add(s.Duration) }

// watchStalls looks for silences until stop is called. It watches the run as it goes, because
// the timeline of a long run is too coarse, and has only the tokens of requests that completed.
func (e *engine) watchStalls() (stop func() []Stall) {
	stopped, found := make(chan struct{}), make(chan []Stall)
	go func() {
		ticks := time.NewTicker(stallCheckEvery)
		defer ticks.Stop()
		var stalls []Stall
		var heard int64
		for since, over := time.Now(), false; !over; {
			select {
			case <-ticks.C:
			case <-stopped:
				over = true
			}
			now := e.recorder.activity()
			arrived := e.client.TokenEvents() + int64(now.answered)
			if !over && arrived == heard && (now.open > 0 || now.outage) {
				continue
			}
			if silence := time.Since(since); silence >= minStall {
				stalls = joinStalls(append(stalls, Stall{e.recorder.ledger.wall(since), silence}))
			}
			since, heard = time.Now(), arrived
		}
		found <- stalls
	}()
	return func() []Stall {
		close(stopped)
		return <-found
	}
}

// usualWaits learns how long each kind of request takes to begin its answer when nothing holds it up.
type usualWaits map[requestKind]quickestWait

// A requestKind is a class's requests whose sizes have as many bits.
type requestKind struct {
	class string
	bits  int
}

type quickestWait struct {
	wait time.Duration
	of   int // requests
}

func (u usualWaits) add(record *Record) {
	wait, size := record.TTFT, record.InputTokens
	if wait == 0 {
		wait, size = record.E2EL, size+record.OutputTokens
	}
	kind := requestKind{record.Class, bits.Len(uint(size))}
	u[kind] = quickestWait{min(wait, cmp.Or(u[kind].wait, wait)), u[kind].of + 1}
}

// longest leaves out a kind with one request, which a stall may have held up.
func (u usualWaits) longest() (wait time.Duration) {
	for _, quickest := range u {
		if quickest.of > 1 {
			wait = max(wait, quickest.wait)
		}
	}
	return wait
}

// unusualStalls leaves out the silences that the work explains, such as one stream's long
// prefills, and those in which the client itself stood still.
func unusualStalls(silences []Stall, res *Result, waits usualWaits) []Stall {
	// A low percentile is one that neither a queue nor the stalls themselves have raised.
	wait, lengths := res.TTFT, res.InputLength
	if wait.Count() == 0 {
		wait, lengths = res.E2EL, res.OutputLength
	}
	usual := wait.Quantile(0.1).Seconds()
	if lengths.Count() > 0 {
		usual *= float64(lengths.Max()) / lengths.Mean()
	}
	usual = max(usual, res.ITL.Quantile(0.5).Seconds(), waits.longest().Seconds())
	silences = slices.DeleteFunc(silences, func(s Stall) bool {
		return res.Completed == 0 || s.Duration.Seconds() < stallFactor*usual || s.Duration < 2*res.Client.Overshoot.Max()
	})
	return joinStalls(silences)
}

// joinStalls makes one of stalls that overlap, as those of several shards do, and keeps the longest.
func joinStalls(stalls []Stall) (joined []Stall) {
	byStart := func(a, b Stall) int { return a.Start.Compare(b.Start) }
	for _, s := range slices.SortedFunc(slices.Values(stalls), byStart) {
		if last := len(joined) - 1; last >= 0 && s.Start.Before(joined[last].end()) {
			joined[last].Duration = max(joined[last].Duration, s.end().Sub(joined[last].Start))
		} else {
			joined = append(joined, s)
		}
	}
	slices.SortFunc(joined, longestFirst)
	joined = joined[:min(len(joined), maxStalls)]
	slices.SortFunc(joined, byStart)
	return joined
}

func longestFirst(a, b Stall) int { return cmp.Compare(b.Duration, a.Duration) }
