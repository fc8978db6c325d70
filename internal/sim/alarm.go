package sim

import (
	"context"
	"time"
)

// An alarm lets one goroutine sleep until a given time, or until a context ends.
type alarm interface {
	sleepUntil(time.Time)
	close()
}

// A timerAlarm is as fine as Go's timers, which an idle process checks once a millisecond.
type timerAlarm struct{ done <-chan struct{} }

func newTimerAlarm(ctx context.Context) alarm { return timerAlarm{ctx.Done()} }

func (a timerAlarm) sleepUntil(t time.Time) {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-a.done:
		}
	}
}

func (timerAlarm) close() {}
