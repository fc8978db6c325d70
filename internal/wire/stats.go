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
	m := &c.meter
	stats := Stats{
		Clock:       "read",
		TokenEvents: m.tokenEvents.Load(),
		Dials:       m.dial.Count(),
		Redials:     m.redials.Load(),
		Lag:         &m.lag,
		Overshoot:   &m.overshoot,
		Dial:        &m.dial,
		Handshake:   &m.handshake,
	}
	// The kernel takes a moment to turn timestamps on, so a few reads may lack one.
	if kernelClock && m.lag.Count() >= m.unstamped.Load() {
		stats.Clock = "kernel"
	}
	return stats
}

type meter struct {
	tokenEvents, redials, unstamped atomic.Int64
	lag, overshoot, dial, handshake metrics.Histogram[time.Duration]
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
	m.lag.RecordAll(slices.Values(l.lags))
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
