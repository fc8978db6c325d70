package loadgen

import (
	"sync"
	"time"
)

// A run is hopeless after many failures in a row, or a few that took long. A server that
// has worked gets a moment to recover.
const (
	manyFailures     = 32
	recoveryTime     = time.Second
	fewFailures      = 4
	slowFailuresTime = 30 * time.Second
)

// A soak waits this long for its server to come back, and pauses this long between tries.
const (
	minPatience, maxPatience = 30 * time.Second, 15 * time.Minute
	minPause, maxPause       = 10 * time.Millisecond, 500 * time.Millisecond
)

// outagePatience returns how long an outage may last, or 0 if the run is not to outlive one.
// It is the share of the run that may fail.
func (j *job) outagePatience() time.Duration {
	if j.Duration == 0 || j.MaxErrorRate == 0 {
		return 0
	}
	return min(max(seconds(j.MaxErrorRate*j.Duration.Seconds()), minPatience), maxPatience)
}

// A failureStreak decides when everything is failing. A run of failures is not enough: an
// overloaded server refuses many requests at once while it slowly serves the others. So
// the requests that were open when the streak grew long must all fail as well.
type failureStreak struct {
	patience   time.Duration // for a server that has worked; zero is none
	anySuccess bool
	newest     int // the highest ticket of a request that succeeded
	length     int
	since      time.Time
	last       Record

	suspect bool
	before  int // requests with a lower ticket were open then
	waiting int // for so many of them
}

func (s *failureStreak) succeed(ticket int) {
	*s = failureStreak{patience: s.patience, anySuccess: true, newest: max(s.newest, ticket)}
}

func (s *failureStreak) isOutage() bool        { return s.length >= fewFailures }
func (s *failureStreak) lasted() time.Duration { return s.last.End.Sub(s.since) }

// fail counts a failure, and reports whether the run is hopeless.
func (s *failureStreak) fail(ticket, nextTicket, open int, record *Record) bool {
	if ticket >= s.newest { // a straggler says nothing of a server that has answered a later request
		if s.length++; s.length == 1 {
			s.since = record.End
		}
		s.last = *record
	}
	switch {
	case s.suspect && ticket < s.before:
		s.waiting--
	case !s.suspect && s.isTooLong():
		s.suspect, s.before, s.waiting = true, nextTicket, open
	}
	return s.suspect && s.waiting == 0
}

func (s *failureStreak) isTooLong() bool {
	if s.anySuccess && s.patience > 0 {
		return s.isOutage() && s.lasted() >= s.patience
	}
	return s.length >= manyFailures && (!s.anySuccess || s.lasted() >= recoveryTime) ||
		s.isOutage() && s.lasted() >= slowFailuresTime
}

// A backoff lets one request at a time try a server that is down.
type backoff struct {
	mu          sync.Mutex
	answered    int       // requests completed before this outage, which tells it from the last
	tokenEvents int64     // as of the last try
	heard       time.Time // when a try last found that they had grown
}

// backOff holds a request back during an outage, and reports whether it may have. A closed loop
// would otherwise fail thousands of requests a second. An open loop keeps its schedule.
func (e *engine) backOff() bool {
	if e.scheduled() || e.outagePatience() == 0 || !e.recorder.activity().outage {
		return false
	}
	b := &e.pause
	b.mu.Lock()
	defer b.mu.Unlock()
	now, events := e.recorder.activity(), e.client.TokenEvents()
	if now.answered == b.answered && events != b.tokenEvents {
		b.heard = time.Now()
	}
	b.answered, b.tokenEvents = now.answered, events

	// While tokens flow the server is up, and every slot may try it.
	if now.outage && now.answered > 0 && time.Since(b.heard) > maxPause {
		select {
		case <-time.After(min(max(now.failingFor/4, minPause), maxPause)):
		case <-e.admitting.Done():
		}
	}
	return true
}
