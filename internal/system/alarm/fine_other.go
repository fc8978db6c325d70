//go:build !linux

package alarm

import "time"

// A fineTimer is Go's own here, where its poller has a fine enough timeout.
type fineTimer struct{}

func (fineTimer) sleep(d time.Duration) { time.Sleep(d) }
func (fineTimer) close()                {}
