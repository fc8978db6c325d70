package loadgen

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"
)

const progressEvery = 250 * time.Millisecond

// Progress is a glance at a run that is under way. Its figures are for watching only.
type Progress struct {
	Measuring bool          // false during warm-up, and while waiting for StartAt
	Elapsed   time.Duration // since measuring started
	Left      time.Duration // an estimate; zero if there is none yet

	Warmed    int // warm-up requests that have ended
	Completed int
	Failed    int
	Open      int // requests in flight
	Sessions  int // measured sessions that this shard will play; zero if only time limits them
	Requests  int // in those sessions; zero unless the plan has an Extent

	TokensPerSecond float64       // over the last three seconds: output, or the input of batches
	TTFT            time.Duration // the median so far; zero if there is none

	// These cover the last three seconds, warm-up included, and are zero if those have none.
	// They count open requests too, so they rise while a server stands still.
	RecentTTFT time.Duration // the median of the first tokens, and of the waits for one that are already longer
	RecentTPOT time.Duration // the time that streams were open after their first tokens, for each later token
	RecentE2EL time.Duration // takes the place of both where nothing is streamed

	Stage      string                    // the one that is on, if the run has stages
	Waiting    int                       // sessions that are due and have not started, counted up to about a million
	Unanswered int                       // open requests that have had no token yet
	Errors     *map[ErrorKind]ErrorCount // Failed by kind; nil if that is zero
	Server     ServerSample              // the latest; empty while the server's metrics cannot be read
}

func (e *engine) startProgress() (stop func()) {
	if e.OnProgress == nil {
		return func() {}
	}
	var requests int
	var lastDue time.Duration
	if e.plan.Extent != nil {
		requests, lastDue = e.plan.Extent(e.sessions(), e.Duration)
	}
	e.pulse = newPulse(!slices.ContainsFunc(e.routes, func(r *route) bool { return r.body.Stream }))
	arrivals := e.arrivals()
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		ticks := time.NewTicker(progressEvery)
		defer ticks.Stop()
		next, stop := iter.Pull(arrivals)
		defer stop()
		backlog := backlog{next: next}
		for {
			select {
			case <-done:
				return
			case <-ticks.C:
			}
			p, output, tokensPerUnit := e.progress()
			e.pulse.report(&p, output, tokensPerUnit)
			if p.Requests = requests; p.Measuring {
				p.Left = e.timeLeft(p, lastDue)
			}
			if p.Measuring && e.admitting.Err() == nil {
				p.Waiting = backlog.size(p.Elapsed, int(e.arrivalsStarted.Load()))
			}
			e.OnProgress(p)
		}
	})
	return func() {
		close(done)
		reporter.Wait()
	}
}

// progress also returns the output so far, in a unit that grows as it arrives, and that unit's tokens.
func (e *engine) progress() (p Progress, output, tokensPerUnit float64) {
	r, l := e.recorder, e.recorder.ledger
	r.mu.Lock()
	p.Warmed, p.Open = r.warmed, r.open
	r.mu.Unlock()
	l.mu.Lock()
	p.Completed, p.Failed = l.totals.Completed, l.totals.Failed
	if p.Failed > 0 {
		p.Errors = new(maps.Clone(l.totals.Errors))
	}
	tokens, events := l.totals.OutputTokens, l.totals.Tokens.Events
	batched := l.totals.Batched()
	if batched {
		tokens = l.totals.InputTokens
	}
	l.mu.Unlock()
	p.Sessions, p.TTFT = e.Shard.share(e.sessions()), l.samples.TTFT.Quantile(0.5)
	p.Server = ServerSample(e.scraper.Latest())

	select {
	case <-e.measuring:
		p.Measuring, p.Elapsed = true, time.Since(e.origin)
	default:
	}
	if p.Measuring && len(e.Stages) > 0 {
		p.Stage = stageAt(e.Stages, p.Elapsed).Name
	}
	if e.pulse.whole {
		return p, float64(tokens), 1
	}
	return p, float64(e.client.TokenEvents()), float64(max(tokens, 1)) / float64(max(events, 1))
}

func (e *engine) timeLeft(p Progress, lastDue time.Duration) (left time.Duration) {
	if e.Duration > 0 && e.Requests == 0 && e.plan.Sessions == 0 {
		return max(e.Duration-p.Elapsed, 0) // the pace so far says nothing of later stages
	}
	ended, total := float64(e.sessionsEnded.Load()), float64(p.Sessions)
	if p.Requests > 0 {
		ended, total = float64(p.Completed+p.Failed), float64(p.Requests)
	}
	if ended > 0 && total > ended {
		left = time.Duration(float64(p.Elapsed) * (total - ended) / ended)
	}
	// A recording's pace so far says nothing of the rest, unless a limit on concurrency sets it.
	if byRecording := lastDue - p.Elapsed; byRecording > 0 && (e.Concurrency == 0 || byRecording > left) {
		left = byRecording
	}
	if byClock := max(e.Duration-p.Elapsed, 0); e.Duration > 0 && (left == 0 || byClock < left) {
		return byClock
	}
	return left
}
