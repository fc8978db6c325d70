// Package resultstest makes up results for tests that need many, or need them exact.
package resultstest

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/metrics"
)

const tokens = 1024 // in every prompt and every reply

// A Point describes a closed-loop run whose requests start and end together, in waves.
type Point struct {
	TP, Concurrency int
	// Waves has the speed of the server during each wave, as a factor on its latencies.
	Waves []float64
}

// Steady returns ten waves at one speed.
func Steady(slowness float64) []float64 { return slices.Repeat([]float64{slowness}, 10) }

// Drifting returns waves whose log speed varies by noise, with this correlation between neighbours.
func Drifting(random *rand.Rand, n int, slowness, noise, correlation float64) []float64 {
	waves, drift := make([]float64, n), random.NormFloat64()
	for i := range waves {
		waves[i] = slowness * math.Exp(noise*drift)
		drift = correlation*drift + math.Sqrt(1-correlation*correlation)*random.NormFloat64()
	}
	return waves
}

// latencies returns those of a wave. The first starts with a burst, as in a real run.
func (p Point) latencies(wave int) (ttft, tpot, e2el time.Duration) {
	load := p.Waves[wave] * float64(time.Millisecond) * (1 + float64(p.Concurrency)/16/float64(p.TP))
	ttft, tpot = time.Duration(40*load), time.Duration(5*load)
	if wave == 0 {
		ttft *= 4
	}
	return ttft, tpot, ttft + (tokens-1)*tpot
}

// sum adds up a time that every request of a wave took.
func (p Point) sum(each time.Duration) time.Duration { return time.Duration(p.Concurrency) * each }

// Timeline returns the run's timeline and duration. It starts at the Unix epoch.
func (p Point) Timeline() (t loadgen.Timeline, duration time.Duration) {
	for wave := range p.Waves {
		_, _, e2el := p.latencies(wave)
		duration += e2el
	}
	t = loadgen.Timeline{Start: time.Unix(0, 0), Width: time.Millisecond}
	for duration/t.Width >= 128 {
		t.Width *= 2
	}
	t.Buckets = make([]loadgen.Bucket, duration/t.Width+1)
	var start time.Duration
	for wave := range p.Waves {
		ttft, tpot, e2el := p.latencies(wave)
		end := start + e2el
		first, last := &t.Buckets[(start+ttft)/t.Width], &t.Buckets[end/t.Width]
		first.TTFTCount, first.TTFTSum = first.TTFTCount+p.Concurrency, first.TTFTSum+p.sum(ttft)
		last.TPOTCount, last.TPOTSum = last.TPOTCount+p.Concurrency, last.TPOTSum+p.sum(tpot)
		last.Completed, last.E2ELSum = last.Completed+p.Concurrency, last.E2ELSum+p.sum(e2el)
		for start < end {
			bucket, within := &t.Buckets[start/t.Width], min(t.Width-start%t.Width, end-start)
			bucket.Busy += p.sum(within)
			bucket.OutputTokens += int64(tokens * p.sum(within) / e2el)
			start += within
		}
	}
	return t, duration
}

// Result returns the run as loadgen would have measured it.
func (p Point) Result() *loadgen.Result {
	requests := p.Concurrency * len(p.Waves)
	r := &loadgen.Result{
		Settings: loadgen.Settings{
			API: loadgen.Completions, Model: "acme/model", Concurrency: p.Concurrency, Requests: requests, GPUs: p.TP,
			Workload: json.RawMessage(`{"generator":"words/1","isl":1024,"osl":1024,"range_ratio":1}`), Percentiles: []float64{90, 99},
		},
		Labels: map[string]string{"topology": fmt.Sprint("tp", p.TP), "image": "server:1"},
		Start:  time.Unix(0, 0), Completed: requests, InputTokens: int64(requests) * tokens, OutputTokens: int64(requests) * tokens,
	}
	r.Timeline, r.Duration = p.Timeline()
	for _, h := range []**metrics.Histogram[time.Duration]{&r.TTFT, &r.TPOT, &r.ITL, &r.E2EL} {
		*h = new(metrics.Histogram[time.Duration])
	}
	for wave := range p.Waves {
		ttft, tpot, e2el := p.latencies(wave)
		r.TTFT.Record(ttft)
		r.TPOT.Record(tpot)
		r.ITL.Record(tpot)
		r.E2EL.Record(e2el)
	}
	return r
}

// Save writes a value as JSON, or a string as it is, and returns the file's path.
func Save(t testing.TB, dir, name string, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if text, ok := value.(string); ok {
		data = []byte(text)
	}
	path := filepath.Join(dir, name)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = os.WriteFile(path, data, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}
