package loadgen

import (
	"context"
	"fmt"
	"time"

	"github.com/goloadgen/go-loadgen/internal/system/alarm"
)

const (
	// Connections are renewed this long before a set start time, since idle ones expire.
	reconnectLead = 500 * time.Millisecond
	// A start later than this after the set time is reported.
	lateStart = 100 * time.Millisecond
)

// warmUp returns when measuring may start, with the number of measured sessions already playing.
func (e *engine) warmUp(ctx context.Context, clock *alarm.Clock) int {
	if e.plan.OwnWarmup {
		for n := range e.streams() {
			s := &Session{host: e, index: e.Shard.nth(n), firstRequest: -1}
			s.warming.Store(true)
			e.slots.tryTake()
			e.warming.Add(1)
			e.playing.Add(1)
			go e.play(ctx, s)
		}
		e.warming.Wait()
		return e.streams()
	}

	warmup := phase{warmup: true, arrival: e.schedule(true), origin: time.Now(), open: e.admitting, end: e.Shard.share(e.Warmup)}
	e.dispatch(ctx, clock, &warmup)
	if warmup.next == 0 {
		return 0
	}
	if e.drainsWarmup() {
		e.awaitSessions()
		return 0
	}
	<-e.oneEnded
	if freed, ok := e.slots.take(e.admitting); ok {
		e.slots.release(freed) // the first measured session can now start at once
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
	flowing := e.Warmup > 0 && !e.drainsWarmup()
	if e.OnStart != nil {
		if !flowing {
			e.observer.catchUp() // so that OnStart comes after the records of warm-up
		}
		e.OnStart()
	}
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
