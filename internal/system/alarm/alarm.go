// Package alarm waits for an instant more exactly than Go's timers, which on Linux wake
// up to a millisecond late. At 1,000 arrivals a second, that is as long as the gaps.
package alarm

import (
	"context"
	"time"
)

// A Clock serves one goroutine.
type Clock struct {
	ctx  context.Context
	fine fineTimer
}

// New returns a clock whose waits end when ctx does. Close it after use.
func New(ctx context.Context) *Clock { return &Clock{ctx: ctx} }

// WaitUntil returns true at the instant, or false if the context ended first.
func (c *Clock) WaitUntil(instant time.Time) bool {
	// The fine timer cannot be interrupted, so it takes only the last stretch.
	const lastStretch = 5 * time.Millisecond
	if wait := time.Until(instant) - lastStretch; wait > 0 {
		select {
		case <-time.After(wait):
		case <-c.ctx.Done():
			return false
		}
	}
	if wait := time.Until(instant); wait > 0 {
		c.fine.sleep(wait)
	}
	return c.ctx.Err() == nil
}

// Close releases the clock's descriptor.
func (c *Clock) Close() { c.fine.close() }
