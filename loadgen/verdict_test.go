package loadgen

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// histogramOf holds each value n times.
func histogramOf(n int, values ...time.Duration) *metrics.Histogram[time.Duration] {
	h := new(metrics.Histogram[time.Duration])
	h.RecordAll(slices.Values(slices.Repeat(values, n)))
	return h
}

// healthyRun has figures like those of 1,024 streams on one core, with a token every 20 ms.
func healthyRun() verdict {
	const ms = time.Millisecond
	return verdict{wanted: 1024, Result: &Result{
		Duration:   10 * time.Second,
		Histograms: Histograms{TTFT: histogramOf(100, 110*ms), ITL: histogramOf(1000, 20*ms), E2EL: histogramOf(100, 5000*ms)},
		Client: ClientStats{
			Clock: "kernel", CPUShare: 0.5, PeakConcurrency: 1024, Dial: histogramOf(1024, ms/10),
			Lag: histogramOf(250, ms/10, ms/2, 2*ms, 15*ms), Overshoot: histogramOf(10, ms, 19*ms), StartDelay: histogramOf(100, 30*ms),
		},
	}}
}

func TestVerdict(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name   string
		change func(v *verdict, c *ClientStats)
		says   string // empty for no warning
	}{
		{"healthy", func(*verdict, *ClientStats) {}, ""},
		{"nothing measured", func(v *verdict, _ *ClientStats) { *v = verdict{Result: &Result{Duration: time.Minute}} }, ""},
		{"a bursty server", func(v *verdict, c *ClientStats) {
			v.ITL = histogramOf(100, append(make([]time.Duration, 99), 200*ms)...)
			c.Lag = histogramOf(100, 5*ms)
		}, ""},
		{"replies that come in one burst", func(v *verdict, c *ClientStats) {
			v.ITL, c.Lag = histogramOf(1000, 0), histogramOf(200, 5*ms)
		}, ""},
		{"the same with no wait", func(v *verdict, c *ClientStats) {
			v.TTFT, v.ITL, c.Lag = histogramOf(100, 2*ms), histogramOf(1000, 0), histogramOf(200, 5*ms)
		}, "read tokens 5ms after they came, with 2ms before the first"},
		{"stalls within a slow server's step", func(v *verdict, c *ClientStats) {
			v.ITL, c.Overshoot = histogramOf(1000, 500*ms), histogramOf(5, 300*ms)
		}, ""},
		{"the same with no kernel clock", func(v *verdict, c *ClientStats) {
			v.ITL, c.Overshoot, c.Clock = histogramOf(1000, 500*ms), histogramOf(5, 300*ms), "read"
		}, "stood still for 1.5s in all, up to 300ms at a time"},
		{"a hiccup in an hour", func(v *verdict, c *ClientStats) { v.Duration, c.Overshoot = time.Hour, histogramOf(1, 200*ms) }, ""},
		{"a pause", func(_ *verdict, c *ClientStats) { c.Overshoot.Record(200 * ms) },
			"the client stood still for 200ms, which can move TTFT, TPOT, ITL and throughput: give it a core"},
		{"a long pause before any token", func(v *verdict, c *ClientStats) {
			v.Duration, v.Histograms, c.Overshoot = time.Hour, Histograms{}, histogramOf(1, 2000*ms)
		}, "stood still for 2s, which can move throughput"},
		{"many short stalls", func(_ *verdict, c *ClientStats) { c.Overshoot = histogramOf(20, ms, 40*ms) }, "800ms in all"},
		{"a hog", func(_ *verdict, c *ClientStats) { c.StarvedShare = 0.3 }, "compete for a core during 30% of the run"},
		{"a hog beside a slow server", func(v *verdict, c *ClientStats) { v.ITL, c.StarvedShare = histogramOf(1000, 500*ms), 1 }, ""},
		{"a quota", func(_ *verdict, c *ClientStats) { c.ThrottledShare, c.CPUShare = 0.4, 0.99 },
			"quota for 40% of the run, and used 99% of the CPU that it can have, which can move TTFT, TPOT, ITL and throughput: raise"},
		{"a busy moment", func(v *verdict, c *ClientStats) { v.Duration, c.CPUShare = 50*ms, 1 }, ""},
		{"lag near the time between tokens", func(_ *verdict, c *ClientStats) { c.Lag = histogramOf(1000, 10*ms) }, "read tokens 10ms after"},
		{"slow to send", func(v *verdict, _ *ClientStats) { v.E2EL = histogramOf(100, 200*ms) },
			"sent each request 30ms late, where one takes 200ms, which can move throughput and concurrency: give it more cores"},
		{"slow to dial", func(v *verdict, c *ClientStats) {
			v.E2EL, c.Dial = histogramOf(100, 200*ms), histogramOf(2000, 28*ms)
		}, "turn keep-alive on"},
		{"slow to learn of closed connections", func(v *verdict, c *ClientStats) { v.E2EL, c.Redials = histogramOf(100, 200*ms), 90 }, "turn keep-alive on"},
		{"a late arrival", func(v *verdict, c *ClientStats) {
			v.scheduled = true
			c.StartDelay.Record(time.Second)
		}, "was 1s late for a request, which can move the pattern of arrivals"},
		{"too few streams", func(_ *verdict, c *ClientStats) { c.PeakConcurrency = 600 }, "more than 600 of 1024 requests open"},
	} {
		v := healthyRun()
		c.change(&v, &v.Client)
		switch got := v.warnings(); {
		case c.says == "" && got == nil:
		case c.says == "" || len(got) != 1 || got[0].Code != "client_bound" || !strings.Contains(got[0].Message, c.says):
			t.Errorf("%s: got %q, want %q", c.name, got, c.says)
		}
	}
}

func TestSumAbove(t *testing.T) {
	for _, n := range []int{0, 1, 7, 50_000} {
		got, _ := sumAbove(histogramOf(n, 5, 1000, 3000), 10)
		want := time.Duration(n) * 4000
		if (got - want).Abs() > want/100 {
			t.Errorf("with %d of each, the sum is %d, want %d", n, got, want)
		}
	}
}
