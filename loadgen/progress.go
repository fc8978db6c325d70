package loadgen

import (
	"sync"
	"time"
)

const (
	progressEvery = 250 * time.Millisecond
	// The token rate is taken over this many reports, since a batch's tokens come in bursts.
	rateWindow = 8
)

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

	TokensPerSecond float64       // over the last two seconds: output, or the input of batches
	TTFT            time.Duration // the median so far; zero if there is none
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
	done := make(chan struct{})
	var reporter sync.WaitGroup
	reporter.Go(func() {
		type sample struct {
			at     time.Time
			tokens float64
		}
		ticks := time.NewTicker(progressEvery)
		defer ticks.Stop()
		recent := []sample{{at: time.Now()}}
		for {
			select {
			case <-done:
				return
			case <-ticks.C:
			}
			p, tokens, tokensPerUnit := e.progress()
			if p.Requests = requests; p.Measuring {
				p.Left = e.timeLeft(p, lastDue)
			}
			recent = append(recent[max(len(recent)-rateWindow, 0):], sample{time.Now(), tokens})
			p.TokensPerSecond = (tokens - recent[0].tokens) * tokensPerUnit / time.Since(recent[0].at).Seconds()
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
	tokens, events := l.totals.OutputTokens, l.totals.Tokens.Events
	batched := l.totals.Batched()
	if batched {
		tokens = l.totals.InputTokens
	}
	l.mu.Unlock()
	p.Sessions, p.TTFT = e.Shard.share(e.sessions()), l.samples.TTFT.Quantile(0.5)

	select {
	case <-e.measuring:
		p.Measuring, p.Elapsed = true, time.Since(e.origin)
	default:
	}
	if e.NoStream || batched {
		return p, float64(tokens), 1
	}
	return p, float64(e.client.Stats().TokenEvents), float64(max(tokens, 1)) / float64(max(events, 1))
}

func (e *engine) timeLeft(p Progress, lastDue time.Duration) (left time.Duration) {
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
