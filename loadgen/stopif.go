package loadgen

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
)

var errStopAsked = errors.New("Config.StopIf ended the run")

// stopCheckPause returns how long a run of that age goes on before Config.StopIf is asked again.
func stopCheckPause(age time.Duration) time.Duration { return max(age/10, progressEvery) }

// stopIfAsked consults Config.StopIf until the function that it returns is called.
func (e *engine) stopIfAsked(ctx context.Context) (disarm func()) {
	ctx, cancel := context.WithCancel(ctx)
	var asking sync.WaitGroup
	asking.Go(func() {
		for e.StopIf != nil {
			select {
			case <-ctx.Done():
				return
			case <-time.After(stopCheckPause(time.Since(e.origin))):
			}
			if e.StopIf(e.soFar()) {
				e.abort(errStopAsked)
				return
			}
		}
	})
	return func() {
		cancel()
		asking.Wait()
	}
}

// soFar returns the figures of the requests that have ended, while others go on.
func (e *engine) soFar() *Result {
	res := e.recorder.ledger.snapshot()
	for _, class := range e.plan.Classes {
		key := groupKey{"class", class.Name}
		*res.group(key) = *e.recorder.ledger.group(key).snapshot()
	}
	res.Settings = e.settings()
	res.finishGroups()
	res.SLO = res.checkAll(e.slos)
	return res
}

// snapshot is result for a ledger that is still being added to.
func (l *ledger) snapshot() *Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	res := l.result()
	res.Errors, res.Timeline, res.queues = maps.Clone(res.Errors), Timeline{}, nil
	res.Timeline.merge(&l.totals.Timeline)
	return res
}

var endedEarly = Warning{"ended_early",
	"the run was stopped once its verdict was clear, so its figures are those of a shorter run, less the requests then open"}
