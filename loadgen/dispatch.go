package loadgen

import (
	"context"
	"math"
	"time"

	"github.com/goloadgen/go-loadgen/internal/system/alarm"
)

const (
	closeIdleEvery = 250 * time.Millisecond

	// Dropped arrivals beyond this many are only counted, or an absurd rate would take hours to account for.
	maxDroppedRecords = 1 << 20
)

// A phase is a stretch of one kind of load: warm-up, a stage, or all that is measured.
// It has this shard's sessions first to end-1, and has started those before next.
type phase struct {
	warmup           bool
	origin           time.Time
	open             context.Context // ends when the phase may start no more sessions
	arrival          schedule        // from origin; nil in a closed loop
	length           time.Duration   // over which a rate spreads the arrivals; zero for a trace
	first, next, end int
}

// drive takes the run through warm-up and measurement, and returns when every session has ended.
func (e *engine) drive(ctx context.Context) {
	clock := alarm.New(e.admitting)
	defer clock.Close()
	e.slots.resize(e.openingSlots(), time.Time{})
	started := e.warmUp(ctx, clock)
	if !e.startMeasuring(clock) {
		e.awaitSessions()
		return
	}
	defer e.stopOnTime()()
	defer e.stopIfAsked(ctx)()

	whole := phase{origin: e.origin, open: e.admitting, arrival: e.schedule(false), next: started, end: math.MaxInt}
	if total := e.sessions(); total > 0 {
		whole.end = e.Shard.share(total)
	}
	if e.Rate > 0 {
		whole.length = seconds(float64(e.sessions()) / e.Rate)
	}
	phases := []*phase{&whole}
	if len(e.Stages) > 0 {
		phases = e.dispatchStages(ctx, clock, whole.end)
	} else {
		e.dispatch(ctx, clock, &whole)
	}
	stopped := time.Now()
	e.recorder.startDraining()
	e.awaitSessions()

	e.observer.waitWhenFull() // there is no load left to slow
	for _, p := range phases {
		e.dropArrivals(p, stopped)
	}
}

// dispatch starts each session once it is due and a slot is free, for as long as the phase is
// open. Due times count from the origin, so a late start does not move later ones.
func (e *engine) dispatch(ctx context.Context, clock *alarm.Clock, p *phase) {
	for ; p.next < p.end; p.next++ {
		s := &Session{host: e, index: e.Shard.nth(p.next), warmup: p.warmup}
		if p.arrival != nil {
			s.due = p.origin.Add(p.arrival(s.index))
			if !e.awaitArrival(clock, s) {
				return
			}
		}
		freed, ok := e.slots.take(p.open)
		if !ok {
			return
		}
		if e.backOff() {
			freed = time.Now()
		}
		if p.open.Err() != nil || ctx.Err() != nil { // an interrupt may free slots before it ends admission
			e.slots.release(freed)
			return
		}
		if p.arrival != nil || freed.After(p.origin) { // the opening burst has no earlier request to be late after
			s.free = latest(s.due, freed)
		}
		if p.arrival != nil && !p.warmup {
			s.slotWait = s.free.Sub(s.due)
			e.arrivalsStarted.Add(1)
		}
		s.firstRequest = e.nextRequest(p.warmup)
		e.playing.Add(1)
		if e.plan.Request != nil {
			e.playSingle(ctx, s)
		} else {
			go e.play(ctx, s)
		}
	}
}

// awaitArrival reports whether the session fell due before the run ended.
func (e *engine) awaitArrival(clock *alarm.Clock, s *Session) bool {
	if s.warmup || e.Duration == 0 {
		return clock.WaitUntil(s.due)
	}
	if s.due.Sub(e.origin) >= e.Duration && e.Rate == 0 {
		return false // the rest of the trace or of the stages lies beyond the end
	}
	if clock.WaitUntil(s.due) {
		return true
	}
	// If a slot was free, the client was late. Nothing else shows a pause that began while no
	// request was open, and outlasted the run.
	if freed, ok := e.slots.tryTake(); ok && time.Now().After(s.due) {
		e.watch.startDelay.Record(time.Since(latest(s.due, freed)))
	}
	return false
}

// dropArrivals accounts for what is left of a phase, as far as it was due when admission stopped.
func (e *engine) dropArrivals(p *phase, stopped time.Time) {
	if p.arrival == nil {
		return
	}
	if e.Duration > 0 {
		stopped = earliest(stopped, e.origin.Add(e.Duration))
	}
	for n := p.next; n < p.end; n++ {
		s := &Session{index: e.Shard.nth(n)}
		s.due = p.origin.Add(p.arrival(s.index))
		if !s.due.Before(stopped) {
			return
		}
		if n-p.next == maxDroppedRecords && p.length > 0 {
			share := min(stopped.Sub(p.origin).Seconds()/p.length.Seconds(), 1)
			e.recorder.ledger.addDropped(max(p.first+int(share*float64(p.end-p.first))-n, 0))
			return
		}
		if e.Concurrency > 0 {
			s.slotWait = stopped.Sub(s.due)
		}
		s.firstRequest = e.nextRequest(false)
		e.drop(s, stopped)
	}
}

// awaitSessions returns when every session has ended. Meanwhile it gives up connections that
// are no longer needed: a server may not turn to the last requests until it is rid of them.
func (e *engine) awaitSessions() {
	ended := make(chan struct{})
	go func() {
		e.playing.Wait()
		close(ended)
	}()
	ticks := time.NewTicker(closeIdleEvery)
	defer ticks.Stop()
	for {
		select {
		case <-ended:
			return
		case <-ticks.C:
			e.client.CloseIdle()
		}
	}
}

// stopOnTime arms the run's duration and grace period, and returns what disarms them.
func (e *engine) stopOnTime() (disarm func()) {
	if e.Duration == 0 {
		return func() {}
	}
	left := time.Until(e.origin.Add(e.Duration))
	stop := time.AfterFunc(left, e.stopAdmitting)
	if e.Grace == 0 {
		return func() { stop.Stop() }
	}
	cut := time.AfterFunc(left+e.Grace, func() { e.abort(errGraceOver) })
	return func() {
		stop.Stop()
		cut.Stop()
	}
}
