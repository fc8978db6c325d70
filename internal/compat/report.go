package compat

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// Output says what is printed and saved.
type Output struct {
	// Metrics names the latencies to report.
	Metrics []string
	// Detailed adds lists with an element for each request to the file.
	Detailed bool
	Label    string
	Metadata [][2]string
}

// A latency is one section of the summary.
type latency struct{ name, label, title string }

// The last two latencies are only in vLLM's client.
var latencies = []latency{
	{"ttft", "TTFT", "Time to First Token"},
	{"tpot", "TPOT", "Time per Output Token (excl. 1st token)"},
	{"itl", "ITL", "Inter-token Latency"},
	{"e2el", "E2EL", "End-to-end Latency"},
	{"client_queue_time", "Client Queue Time", "Client-side Queueing"},
	{"e2el_including_client_queue", "E2EL incl. Client Queue", "Queue-inclusive End-to-end Latency"},
}

func (b *Benchmark) checkMetrics() error {
	var known []string
	for _, l := range latencies {
		if b.Client == VLLM || !strings.Contains(l.name, "queue") {
			known = append(known, l.name)
		}
	}
	for _, name := range b.Metrics {
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("--percentile-metrics has %q: choose among %s", name, strings.Join(known, ","))
		}
	}
	return nil
}

// A Report is a finished run, ready to be shown as the original client shows one.
type Report struct {
	Result *loadgen.Result

	benchmark *Benchmark
	samples   []sample
	due       []time.Duration  // of each request, or nil if all are due at once
	records   []loadgen.Record // zero for a request that was never sent
	gaps      [][]float64      // in seconds, if they are to be saved

	joules      float64
	speculation speculation

	started   sync.Once
	origin    time.Time // when the first request was about to be sent
	mu        sync.Mutex
	perSecond map[int]float64 // output tokens, by whole seconds from the origin
}

func newReport(b *Benchmark, drawn *batch) *Report {
	count := len(drawn.samples)
	return &Report{
		benchmark: b, samples: drawn.samples,
		records: make([]loadgen.Record, count), gaps: make([][]float64, count), perSecond: map[int]float64{},
	}
}

// observe sends measured request i, and keeps what the clients report of each request.
func (r *Report) observe(ctx context.Context, s *loadgen.Session, i int, req loadgen.Request) error {
	gaps := []float64{}
	if r.benchmark.Detailed || r.benchmark.Client == VLLM {
		req.OnGaps = func(all iter.Seq[time.Duration]) {
			for gap := range all {
				gaps = append(gaps, gap.Seconds())
			}
		}
	}
	r.started.Do(func() { r.origin = time.Now() })
	record, err := s.Do(ctx, req)
	r.records[i] = record
	if r.benchmark.Detailed {
		r.gaps[i] = gaps
	}
	if r.benchmark.Client == VLLM && succeeded(record) {
		r.countTokens(record, gaps)
	}
	return err
}

// countTokens shares a reply's tokens evenly among its events, and adds them to their seconds.
func (r *Report) countTokens(record loadgen.Record, gaps []float64) {
	each := float64(record.OutputTokens) / float64(len(gaps)+1)
	at := (record.Start.Sub(r.origin) + record.TTFT).Seconds()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.perSecond[int(at)] += each
	for _, gap := range gaps {
		at += gap
		r.perSecond[int(at)] += each
	}
}

// finish records the pace in the result. The engine saw only a list of times.
func (r *Report) finish() {
	b, settings := r.benchmark, &r.Result.Settings
	if !math.IsInf(b.Rate, 1) {
		settings.Rate = b.Rate
	}
	settings.Burstiness = b.Burstiness
	if math.IsInf(b.Burstiness, 1) {
		settings.Burstiness = 0
	}
}

func succeeded(record loadgen.Record) bool { return record.OK() && !record.Start.IsZero() }

// unsuccessful counts the requests that failed, or were cut off or never sent because the run ended early.
func (r *Report) unsuccessful() int { return len(r.samples) - r.Result.Completed }

func (r *Report) peakTokens() (peak float64) {
	for _, tokens := range r.perSecond {
		peak = max(peak, tokens)
	}
	return math.Round(peak)
}

// collect returns a value for each successful request.
func (r *Report) collect(value func(i int, record loadgen.Record) float64) (values []float64) {
	for i, record := range r.records {
		if succeeded(record) {
			values = append(values, value(i, record))
		}
	}
	return values
}

// userThroughput is the mean of each request's output tokens over its whole latency.
func (r *Report) userThroughput() float64 {
	return describe(r.collect(func(_ int, record loadgen.Record) float64 {
		return float64(record.OutputTokens) / max(record.E2EL, 1).Seconds()
	}), "mean")
}

// acceptLengths returns the tokens per iteration that trtllm-serve gave for each reply.
func (r *Report) acceptLengths() []float64 {
	return r.collect(func(_ int, record loadgen.Record) float64 { return record.AcceptLength })
}

// queueTime is how long request i waited for a free slot after it was due.
func (r *Report) queueTime(i int) time.Duration {
	if record := r.records[i]; r.due != nil || record.Start.IsZero() {
		return record.SlotWait
	}
	return r.records[i].Start.Sub(r.Result.Start)
}

// statistics returns the names of those to report, such as "mean" and "p99.9".
func (r *Report) statistics() []string {
	names := []string{"mean", "median", "std"}
	for _, p := range r.benchmark.Config.Percentiles {
		names = append(names, "p"+strconv.FormatFloat(p, 'f', -1, 64))
	}
	return names
}

// reported returns the latencies that were asked for and apply to this run.
func (r *Report) reported() []latency {
	b := r.benchmark
	return slices.DeleteFunc(slices.Clone(latencies), func(l latency) bool {
		return !slices.Contains(b.Metrics, l.name) ||
			strings.Contains(l.name, "queue") && b.Concurrency == 0 ||
			l.name == "e2el_including_client_queue" && math.IsInf(b.Rate, 1)
	})
}

// figure returns a statistic of a latency in milliseconds, and whether it has any samples.
func (r *Report) figure(statistic string, l latency) (float64, bool) {
	if !strings.Contains(l.name, "queue") {
		return r.Result.Figure(statistic + "_" + l.name)
	}
	values := r.collect(func(i int, record loadgen.Record) float64 {
		if l.name == "client_queue_time" {
			return millis(r.queueTime(i))
		}
		return millis(r.queueTime(i) + record.E2EL)
	})
	return describe(values, statistic), len(values) > 0
}

func millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// describe returns a statistic of the values, such as "mean" or "p99", or 0 if there are none.
func describe(values []float64, statistic string) float64 {
	switch {
	case len(values) == 0:
		return 0
	case statistic == "mean":
		return numpy.Mean(values)
	case statistic == "std":
		return numpy.Std(values)
	}
	name := cmp.Or(map[string]string{"min": "p0", "median": "p50", "max": "p100"}[statistic], statistic)
	percentile, _ := strconv.ParseFloat(name[1:], 64)
	return numpy.Percentile(slices.Sorted(slices.Values(values)), percentile)
}
