package loadgen

import (
	"fmt"
	"time"

	"github.com/goloadgen/go-loadgen/internal/wire"
	"github.com/goloadgen/go-loadgen/metrics"
)

// ClientStats are the client's measurements of itself.
type ClientStats struct {
	// Clock is "kernel" if the kernel stamped each arrival, or "read" if the client did on reading it.
	Clock string `json:"clock"`
	// Lag is how long bytes waited to be read. With the kernel's clock it is in no latency.
	Lag *metrics.Histogram[time.Duration] `json:"lag,omitzero"`
	// Overshoot is how much later than asked the readers woke. It shows every pause.
	Overshoot *metrics.Histogram[time.Duration] `json:"overshoot,omitzero"`
	// StartDelay runs from when a session could start, at its due time or at the end of the
	// one before it, to its first byte.
	StartDelay *metrics.Histogram[time.Duration] `json:"start_delay,omitzero"`
	// Dial and Handshake time TCP connections and TLS. No latency includes them.
	Dial      *metrics.Histogram[time.Duration] `json:"dial,omitzero"`
	Handshake *metrics.Histogram[time.Duration] `json:"handshake,omitzero"`
	// Redials counts requests sent again because a reused connection had died.
	Redials int64 `json:"redials"`

	// PeakConcurrency is the most measured requests open at one instant.
	PeakConcurrency int `json:"peak_concurrency"`
	// PeakIsUpperBound is set when PeakConcurrency is the sum of several shards' peaks.
	PeakIsUpperBound bool    `json:"peak_is_upper_bound,omitzero"`
	MeanConcurrency  float64 `json:"mean_concurrency"`
}

// add merges in another shard's figures, except for its concurrency.
func (c *ClientStats) add(other *ClientStats) {
	if c.Clock != "read" {
		c.Clock = other.Clock
	}
	addHistogram(&c.Lag, other.Lag)
	addHistogram(&c.Overshoot, other.Overshoot)
	addHistogram(&c.StartDelay, other.StartDelay)
	addHistogram(&c.Dial, other.Dial)
	addHistogram(&c.Handshake, other.Handshake)
	c.Redials += other.Redials
}

// A selfWatch measures the client while the client measures the server.
type selfWatch struct {
	startDelay metrics.Histogram[time.Duration]
}

func newSelfWatch() *selfWatch { return new(selfWatch) }

// start is called when measuring starts.
func (*selfWatch) start(*wire.Client) {}

func (w *selfWatch) report(c *ClientStats, stats wire.Stats) {
	c.add(&ClientStats{
		Clock: stats.Clock, Lag: stats.Lag, Overshoot: stats.Overshoot, StartDelay: &w.startDelay,
		Dial: stats.Dial, Handshake: stats.Handshake, Redials: stats.Redials,
	})
}

// clientVerdict warns if the client could have moved a figure.
func clientVerdict(res *Result) []Warning {
	if pause := res.Client.Overshoot.Max(); pause > max(res.ITL.Quantile(0.5), 250*time.Millisecond) {
		return []Warning{{"client_bound", fmt.Sprintf(
			"the client stood still for %v, which can move TTFT and ITL: give it a core of its own", pause.Round(time.Millisecond))}}
	}
	return nil
}
