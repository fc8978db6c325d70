package player

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// A clock is the time that a run's delays count in. When no request has been open for
// idleCap, it skips ahead to the next one that is due.
type clock struct {
	start   time.Time
	idleCap time.Duration // zero: never skip

	mu        sync.Mutex
	skipped   time.Duration
	skip      chan struct{} // closed and replaced at each skip
	open      int
	idleSince time.Time
	alarms    map[*play]time.Duration
	watchdog  *time.Timer
}

func newClock(idleCap time.Duration) *clock {
	return &clock{start: time.Now(), idleCap: idleCap, skip: make(chan struct{}), alarms: map[*play]time.Duration{}}
}

func (c *clock) now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.start) + c.skipped
}

// addOpen counts requests that start or end.
func (c *clock) addOpen(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += n
	if c.open == 0 {
		c.idleSince = time.Now()
		c.watch()
	}
}

// setAlarm notes when p's next request is due. It returns how far off that is, which holds
// until the channel is closed. The alarm stays set meanwhile, so no skip passes over it.
func (c *clock) setAlarm(p *play, due time.Duration) (time.Duration, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.alarms[p] = due
	c.watch()
	return due - time.Since(c.start) - c.skipped, c.skip
}

func (c *clock) clearAlarm(p *play) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.alarms, p)
	c.watch()
}

func (c *clock) watch() {
	if c.watchdog != nil {
		c.watchdog.Stop()
	}
	if c.idleCap > 0 && c.open == 0 && len(c.alarms) > 0 {
		c.watchdog = time.AfterFunc(c.idleCap-time.Since(c.idleSince), c.skipIdle)
	}
}

func (c *clock) skipIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open > 0 || len(c.alarms) == 0 || time.Since(c.idleSince) < c.idleCap {
		return
	}
	if gap := slices.Min(slices.Collect(maps.Values(c.alarms))) - time.Since(c.start) - c.skipped; gap > 0 {
		c.skipped += gap
		close(c.skip)
		c.skip = make(chan struct{})
	}
}
