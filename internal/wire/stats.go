package wire

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/goloadgen/go-loadgen/metrics"
)

// Stats are a client's measure of itself.
type Stats struct {
	// Clock is "kernel" if arrivals were timed by the kernel, and "read" if by the client.
	Clock       string
	TokenEvents int64
	Dials       int64
	Redials     int64 // dials to replace a connection that the server had closed

	// Lag is how long bytes waited to be read. Only the kernel's clock shows it.
	Lag *metrics.Histogram[time.Duration]
	// Overshoot is how much later than it should have a reader looked at its connections
	// again. A read tells only when its newest bytes came, so a long pause can leave the lag
	// small; it always shows here.
	Overshoot *metrics.Histogram[time.Duration]

	Dial, Handshake *metrics.Histogram[time.Duration]
}

// Stats may be called at any time. It covers every request that is over.
func (c *Client) Stats() Stats {
	m := c.meter
	stats := Stats{
		Clock:       "read",
		TokenEvents: m.tokenEvents(),
		Dials:       m.dial.Count(),
		Redials:     m.redials.Load(),
		Lag:         new(durations),
		Overshoot:   m.overshoot.Load(),
		Dial:        &m.dial,
		Handshake:   &m.handshake,
	}
	var lead int64
	for _, t := range m.allTallies() {
		stats.Lag.Merge(t.lag.Load())
		lead += t.stampedLead.Load()
	}
	// The kernel takes a moment to turn timestamps on, so a few reads may lack one.
	if kernelClock && lead >= 0 {
		stats.Clock = "kernel"
	}
	return stats
}

type durations = metrics.Histogram[time.Duration]

type meter struct {
	redials         atomic.Int64
	dial, handshake durations
	overshoot       atomic.Pointer[durations]
	lateUntil       atomic.Int64 // the instant at which the last overshoot ended

	mu      sync.Mutex
	tallies []*tally
}

// A tally is the part of a meter that tokens change. Each loop has its own.
type tally struct {
	tokenEvents atomic.Int64
	stampedLead atomic.Int64 // reads with a stamp, less those without
	lag         atomic.Pointer[durations]
	_           cpu.CacheLinePad
}

func newMeter() *meter {
	m := new(meter)
	m.forgetDelays()
	return m
}

// newLog returns a log with a new tally.
func (m *meter) newLog() readLog {
	t := new(tally)
	t.lag.Store(new(durations))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tallies = append(m.tallies, t)
	return readLog{tally: t}
}

func (m *meter) allTallies() []*tally {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.tallies
}

func (m *meter) tokenEvents() (sum int64) {
	for _, t := range m.allTallies() {
		sum += t.tokenEvents.Load()
	}
	return sum
}

func (m *meter) forgetDelays() {
	m.overshoot.Store(new(durations))
	for _, t := range m.allTallies() {
		t.lag.Store(new(durations))
	}
}

// looked notes that a reader looked at its connections at t, and before that at last. Every
// reader sees a pause of the process, but it is counted once.
func (m *meter) looked(last, t instant) {
	if due := last + tick; t > due {
		due = max(due, instant(m.lateUntil.Swap(int64(t))))
		m.overshoot.Load().Record(t - due)
	}
}

// A readLog gathers a reader's measurements, which cost less when recorded together.
type readLog struct {
	tally             *tally
	lags              []time.Duration
	events, unstamped int64
}

func (l *readLog) add(when arrival, events int) {
	l.events += int64(events)
	if when.stamped {
		l.lags = append(l.lags, when.read-when.at)
	} else {
		l.unstamped++
	}
}

func (l *readLog) flush() {
	l.tally.lag.Load().RecordAll(slices.Values(l.lags))
	l.tally.stampedLead.Add(int64(len(l.lags)) - l.unstamped)
	l.tally.tokenEvents.Add(l.events)
	*l = readLog{tally: l.tally, lags: l.lags[:0]}
}

// An arrival is the timing of one read.
type arrival struct {
	at      instant // when the newest of its bytes arrived
	read    instant
	stamped bool // if not, at is only the time of the read
}

func unstamped() arrival {
	t := now()
	return arrival{at: t, read: t}
}
