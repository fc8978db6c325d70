package loadgen

import (
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/internal/process"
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

	// The next four are of the whole process while it measured, and of the worst shard after a
	// merge. They are zero where the system does not tell.

	// CPUShare is the part that it used of the CPU it could have, which a quota may limit.
	CPUShare float64 `json:"cpu_share,omitzero"`
	// WaitingShare is the time that its threads waited for a core, over the time that they ran.
	WaitingShare float64 `json:"waiting_share,omitzero"`
	// ThrottledShare is the part of the time for which a CPU quota stopped it.
	ThrottledShare float64 `json:"throttled_share,omitzero"`
	// PeakMemory is the most bytes that it has ever had resident.
	PeakMemory int64 `json:"peak_memory_bytes,omitzero"`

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
	c.CPUShare = max(c.CPUShare, other.CPUShare)
	c.WaitingShare = max(c.WaitingShare, other.WaitingShare)
	c.ThrottledShare = max(c.ThrottledShare, other.ThrottledShare)
	c.PeakMemory = max(c.PeakMemory, other.PeakMemory)
}

// A selfWatch measures the client while the client measures the server.
type selfWatch struct {
	startDelay metrics.Histogram[time.Duration]
	thinking   atomic.Bool // a script has paused on purpose
	began      time.Time
	before     process.Usage
}

// start is called when measuring starts. What went before could move no figure.
func (w *selfWatch) start(client *wire.Client) {
	client.ForgetDelays()
	w.began, w.before = time.Now(), process.Read()
}

func (w *selfWatch) report(c *ClientStats, stats wire.Stats) {
	after := process.Read()
	own := ClientStats{
		Clock: stats.Clock, Lag: stats.Lag, Overshoot: stats.Overshoot, StartDelay: &w.startDelay,
		Dial: stats.Dial, Handshake: stats.Handshake, Redials: stats.Redials, PeakMemory: after.PeakMemory,
	}
	if elapsed, cpu := time.Since(w.began), after.CPU-w.before.CPU; !w.began.IsZero() && elapsed > 0 && cpu > 0 {
		own.CPUShare = float64(cpu) / float64(elapsed) / after.Cores()
		own.WaitingShare = float64(after.Waiting-w.before.Waiting) / float64(cpu)
		own.ThrottledShare = min(float64(after.Throttled-w.before.Throttled)/float64(elapsed), 1)
	}
	c.add(&own)
}
