package loadgen

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/goloadgen/go-loadgen/internal/system/alarm"
)

const (
	// Connections are renewed this long before a set start time, since idle ones expire.
	reconnectLead = 500 * time.Millisecond
	// A start later than this after the set time is reported.
	lateStart = 100 * time.Millisecond

	closeIdleEvery = 250 * time.Millisecond

	// Dropped arrivals beyond this many are only counted, or an absurd rate would take hours to account for.
	maxDroppedRecords = 1 << 20
)

// drive takes the run through warm-up and measurement, and returns when every session has ended.
func (e *engine) drive(ctx context.Context) {
	clock := alarm.New(e.admitting)
	defer clock.Close()
	if streams := e.streams(); streams > 0 {
		e.slots = make(chan time.Time, streams)
		for range streams {
			e.slots <- time.Time{}
		}
	}

	started := e.warmUp(ctx, clock)
	if e.startMeasuring(clock) {
		defer e.stopOnTime()()
		count := math.MaxInt
		if total := e.sessions(); total > 0 {
			count = e.Shard.share(total)
		}
		measured := phase{origin: e.origin, arrival: e.schedule(false), first: started, count: count}
		measured.first = e.dispatch(ctx, clock, measured)
		e.recorder.startDraining()
		defer e.dropArrivals(measured, time.Now()) // not yet, or it would compete with the last streams
	}
	e.awaitSessions()
}

// dropArrivals accounts for what is left of a phase, as far as it was due when admission stopped.
func (e *engine) dropArrivals(p phase, stopped time.Time) {
	if p.arrival == nil {
		return
	}
	if e.Duration > 0 {
		stopped = earliest(stopped, p.origin.Add(e.Duration))
	}
	for n := p.first; n < p.count; n++ {
		s := &Session{index: e.Shard.nth(n)}
		s.due = p.origin.Add(p.arrival(s.index))
		if !s.due.Before(stopped) {
			return
		}
		if n-p.first == maxDroppedRecords && e.Rate > 0 {
			due := min(e.Rate*stopped.Sub(p.origin).Seconds(), float64(e.sessions()))
			e.recorder.ledger.addDropped(max(e.Shard.share(int(math.Round(due)))-n, 0))
			return
		}
		if e.slots != nil {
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

// A phase is this shard's sessions first to count-1, of warm-up or of measurement.
type phase struct {
	warmup       bool
	origin       time.Time
	arrival      schedule
	first, count int
}

// dispatch starts each session once it is due and a slot is free, and returns how far it
// got. Due times count from the origin, so a late start does not move later ones.
func (e *engine) dispatch(ctx context.Context, clock *alarm.Clock, p phase) int {
	for n := p.first; n < p.count; n++ {
		s := &Session{host: e, index: e.Shard.nth(n), warmup: p.warmup}
		if p.arrival != nil {
			s.due = p.origin.Add(p.arrival(s.index))
			if !p.warmup && e.Duration > 0 && s.due.Sub(p.origin) >= e.Duration && e.Rate == 0 {
				return n // the rest of the trace lies beyond the end
			}
			if !clock.WaitUntil(s.due) {
				e.noteMissed(p, s.due)
				return n
			}
		}
		freed, ok := e.takeSlot()
		if ok && e.backOff() {
			freed = time.Now()
		}
		if e.admitting.Err() != nil || ctx.Err() != nil { // an interrupt may free slots before it ends admission
			return n
		}
		if p.arrival != nil || freed.After(p.origin) { // the opening burst has no earlier request to be late after
			s.free = latest(s.due, freed)
		}
		if p.arrival != nil && e.slots != nil && !p.warmup {
			s.slotWait = s.free.Sub(s.due)
		}
		s.firstRequest = e.nextRequest(p.warmup)
		e.playing.Add(1)
		if e.plan.Request != nil {
			e.playSingle(ctx, s)
		} else {
			go e.play(ctx, s)
		}
	}
	return p.count
}

// noteMissed records how late the client was for an arrival that the end of the duration overtook.
// Nothing else shows a pause that began while no request was open, and outlasted the run.
func (e *engine) noteMissed(p phase, due time.Time) {
	if p.warmup || due.Sub(p.origin) >= e.Duration {
		return
	}
	if e.slots != nil {
		select {
		case freed := <-e.slots:
			due = latest(due, freed)
		default:
			return // it was waiting for the server
		}
	}
	if late := time.Since(due); late > 0 {
		e.watch.startDelay.Record(late)
	}
}

func (e *engine) takeSlot() (freed time.Time, ok bool) {
	if e.slots != nil {
		select {
		case freed = <-e.slots:
		case <-e.admitting.Done():
		}
	}
	return freed, e.admitting.Err() == nil
}

// warmUp returns when measuring may start, with the number of measured sessions already playing.
func (e *engine) warmUp(ctx context.Context, clock *alarm.Clock) int {
	if e.plan.OwnWarmup {
		for n := range e.streams() {
			s := &Session{host: e, index: e.Shard.nth(n), firstRequest: -1}
			s.warming.Store(true)
			<-e.slots
			e.warming.Add(1)
			e.playing.Add(1)
			go e.play(ctx, s)
		}
		e.warming.Wait()
		return e.streams()
	}

	warmup := phase{warmup: true, arrival: e.schedule(true), origin: time.Now(), count: e.Shard.share(e.Warmup)}
	if e.dispatch(ctx, clock, warmup) == 0 {
		return 0
	}
	if e.drainsWarmup() {
		e.awaitSessions()
		return 0
	}
	<-e.oneEnded
	if freed, ok := e.takeSlot(); ok && e.slots != nil {
		e.slots <- freed // the first measured session can now start at once
	}
	return 0
}

func (e *engine) drainsWarmup() bool { return e.DrainWarmup || !e.StartAt.IsZero() }

// startMeasuring reports false if the run ended first.
func (e *engine) startMeasuring(clock *alarm.Clock) bool {
	if e.admitting.Err() != nil {
		return false
	}
	if !e.StartAt.IsZero() && !clock.WaitUntil(e.StartAt.Add(-reconnectLead-e.connectTook)) {
		return false
	}
	if e.OnStart != nil {
		e.OnStart()
	}
	flowing := e.Warmup > 0 && !e.drainsWarmup()
	if flowing || !e.StartAt.IsZero() { // a slow page must hold up neither
		e.scraper.Mark()
	} else {
		e.scraper.MarkAndWait()
	}
	if !flowing {
		_ = e.connect(e.admitting) // if the server has gone, the first requests will say so
	}
	e.origin = time.Now()
	if !e.StartAt.IsZero() {
		early := e.StartAt.Sub(e.origin)
		if -early > lateStart {
			e.warnings = append(e.warnings, Warning{"late_start", fmt.Sprintf(
				"measuring started %v after the set time: set a later one, or check this machine's clock", -early.Round(time.Millisecond))})
		}
		if e.origin = e.origin.Add(max(early, 0)); !clock.WaitUntil(e.origin) {
			return false
		}
	}
	e.watch.start(e.client)
	e.stopWatchingStalls = e.watchStalls()
	close(e.measuring)
	return true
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
