package loadgen

import (
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/internal/selfcheck"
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
	// StarvedShare is the part of the time in which other processes kept it waiting for a core.
	StarvedShare float64 `json:"starved_share,omitzero"`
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
	c.StarvedShare = max(c.StarvedShare, other.StarvedShare)
	c.ThrottledShare = max(c.ThrottledShare, other.ThrottledShare)
	c.PeakMemory = max(c.PeakMemory, other.PeakMemory)
}

// watchEvery is short enough to see a client that starves for only part of a run.
const watchEvery = 500 * time.Millisecond

// A selfWatch measures the client while the client measures the server.
type selfWatch struct {
	startDelay metrics.Histogram[time.Duration]
	thinking   atomic.Bool // a script has paused on purpose

	stop   chan struct{} // nil until measuring starts
	shares chan ClientStats
}

// start is called when measuring starts. What went before could move no figure.
func (w *selfWatch) start(client wire.Fleet) {
	client.ForgetDelays()
	w.stop, w.shares = make(chan struct{}), make(chan ClientStats)
	go func() { w.shares <- watchCPU(w.stop) }()
}

// watchCPU returns the client's shares of the time until stop is closed.
func watchCPU(stop <-chan struct{}) ClientStats {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	began, first := time.Now(), selfcheck.Read()
	var starved time.Duration
	for then, before := began, first; ; {
		select {
		case <-ticker.C:
			now, usage := time.Now(), selfcheck.Read()
			if usage.StarvedSince(before, now.Sub(then)) {
				starved += now.Sub(then)
			}
			then, before = now, usage
		case <-stop:
			last := selfcheck.Read()
			elapsed := float64(max(time.Since(began), 1))
			return ClientStats{
				CPUShare:       min(float64(last.CPU-first.CPU)/elapsed/last.Cores(), 1),
				StarvedShare:   float64(starved) / elapsed,
				ThrottledShare: min(float64(last.Throttled-first.Throttled)/elapsed, 1),
				PeakMemory:     last.PeakMemory,
			}
		}
	}
}

// report ends the watch.
func (w *selfWatch) report(c *ClientStats, stats wire.Stats) {
	var own ClientStats
	if w.stop != nil {
		close(w.stop)
		own = <-w.shares
	}
	own.Clock, own.Lag, own.Overshoot, own.StartDelay = stats.Clock, stats.Lag, stats.Overshoot, &w.startDelay
	own.Dial, own.Handshake, own.Redials = stats.Dial, stats.Handshake, stats.Redials
	c.add(&own)
}
