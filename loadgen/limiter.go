package loadgen

import (
	"context"
	"math"
	"sync"
	"time"
)

const noLimit = math.MaxInt

// A limiter bounds the sessions that are open at once, and says since when each slot has been
// free, which tells the server's delay from the client's. Only one goroutine may take slots.
type limiter struct {
	changed chan struct{}

	mu          sync.Mutex
	limit, open int
	released    []time.Time // of the free slots that have been used, oldest first
	resized     time.Time   // when the other free slots were added
}

func newLimiter() *limiter { return &limiter{changed: make(chan struct{}, 1)} }

// resize ends no session: under a lower limit, slots go as they are released.
func (l *limiter) resize(limit int, at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if limit > l.limit && limit != noLimit {
		l.resized = at
	}
	l.limit = limit
	l.released = l.released[:min(len(l.released), max(limit-l.open, 0))]
	l.wake()
}

// take waits for a slot, and returns when it became free. It reports false if ctx ends first.
func (l *limiter) take(ctx context.Context) (freed time.Time, ok bool) {
	for {
		if freed, ok := l.tryTake(); ok {
			return freed, true
		}
		select {
		case <-l.changed:
		case <-ctx.Done():
			return time.Time{}, false
		}
	}
}

func (l *limiter) tryTake() (freed time.Time, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch free := l.limit - l.open; {
	case free <= 0:
		return time.Time{}, false
	case free > len(l.released):
		freed = l.resized
	default:
		freed, l.released = l.released[0], l.released[1:]
	}
	l.open++
	return freed, true
}

func (l *limiter) release(at time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open--
	if l.open < l.limit && l.limit != noLimit {
		l.released = append(l.released, at)
		l.wake()
	}
}

func (l *limiter) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}
