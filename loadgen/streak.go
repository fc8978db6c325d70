package loadgen

import "time"

// A run is hopeless after many failures in a row, or a few that took long. A server that
// has worked gets a moment to recover.
const (
	manyFailures     = 32
	recoveryTime     = time.Second
	fewFailures      = 4
	slowFailuresTime = 30 * time.Second
)

// A failureStreak decides when everything is failing. A run of failures is not enough: an
// overloaded server refuses many requests at once while it slowly serves the others. So
// the requests that were open when the streak grew long must all fail as well.
type failureStreak struct {
	anySuccess bool
	length     int
	since      time.Time

	suspect bool
	before  int // requests with a lower ticket were open then
	waiting int // for so many of them
}

func (s *failureStreak) reset() { *s = failureStreak{anySuccess: true} }

// fail counts a failure, and reports whether the run is hopeless.
func (s *failureStreak) fail(ticket, nextTicket, open int, now time.Time) bool {
	if s.length++; s.length == 1 {
		s.since = now
	}
	lasted := now.Sub(s.since)
	switch {
	case s.suspect && ticket < s.before:
		s.waiting--
	case s.suspect:
	case s.length >= manyFailures && (!s.anySuccess || lasted >= recoveryTime),
		s.length >= fewFailures && lasted >= slowFailuresTime:
		s.suspect, s.before, s.waiting = true, nextTicket, open
	}
	return s.suspect && s.waiting == 0
}
