package wire

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// Stats are a client's measure of itself. The histograms are its own, and go on filling.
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

// Stats is cheap, and may be called at any time. It covers every request that is over.
func (c *Client) Stats() Stats {
	m := c.meter
	stats := Stats{
		Clock:       "read",
		TokenEvents: m.tokenEvents.Load(),
		Dials:       m.dial.Count(),
		Redials:     m.redials.Load(),
		Lag:         &m.delays.Load().lag,
		Overshoot:   &m.delays.Load().overshoot,
		Dial:        &m.dial,
		Handshake:   &m.handshake,
	}
	// The kernel takes a moment to turn timestamps on, so a few reads may lack one.
	if kernelClock && m.stamped.Load() >= m.unstamped.Load() {
		stats.Clock = "kernel"
	}
	return stats
}

type meter struct {
	tokenEvents, redials atomic.Int64
	stamped, unstamped   atomic.Int64 // reads
	dial, handshake      metrics.Histogram[time.Duration]
	delays               atomic.Pointer[delays]
	lateUntil            atomic.Int64 // the instant at which the last overshoot ended
}

func newMeter() *meter {
	m := new(meter)
	m.delays.Store(new(delays))
	return m
}

type delays struct {
	lag, overshoot metrics.Histogram[time.Duration]
}

// looked notes that a reader looked at its connections at t, and before that at last. Every
// reader sees a pause of the process, but it is counted once.
func (m *meter) looked(last, t instant) {
	if due := last + tick; t > due {
		due = max(due, instant(m.lateUntil.Swap(int64(t))))
		m.delays.Load().overshoot.Record(t - due)
	}
}

// A readLog gathers a reader's measurements, which cost less when recorded together.
type readLog struct {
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

func (l *readLog) flush(m *meter) {
	m.delays.Load().lag.RecordAll(slices.Values(l.lags))
	m.stamped.Add(int64(len(l.lags)))
	m.tokenEvents.Add(l.events)
	m.unstamped.Add(l.unstamped)
	*l = readLog{lags: l.lags[:0]}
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
