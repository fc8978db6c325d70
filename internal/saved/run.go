package saved

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Source is the kind of file that a run came from.
type Source string

// The kinds of file, from the one that says most to those that say least.
const (
	Native  Source = "loadgen"
	Serving Source = "benchmark_serving.py"
	Agentic Source = "InferenceX agentic"
	Row     Source = "InferenceX row"
)

// Failures is the code of the warning on a file that has failed requests and no verdict of its own.
const Failures = "failures"

// Latencies names the latencies that every kind of file may have.
var Latencies = []string{"ttft", "tpot", "itl", "e2el"}

// A Run is one measurement, in the same terms whatever wrote it. It is far smaller than a
// [loadgen.Result]. Its text is printable and short. A zero field is one that the file lacks.
type Run struct {
	Path   string // the file
	Root   string // the path given to Load that led to it
	Source Source
	Result *loadgen.Result // of a Native run, unless Load has let it go

	Pace Pace
	// Work is what was asked of the server: model, api, isl, osl and so on. For a Native
	// run it is complete. For the others, a setting that is absent is unknown.
	Work map[string]string
	// Labels describe the deployment. They include "gpus" if GPUs is known.
	Labels map[string]string
	GPUs   int

	Start             time.Time
	Duration          time.Duration
	Completed, Failed int
	Input, Output     Length

	TimeLimit          time.Duration // the duration that was asked for
	Cancelled, Dropped int
	CountsDropped      bool    // whether the file says how many requests were due and never sent
	SlotWait           float64 // the mean, in milliseconds

	// Figures has the result file's names and units, such as output_throughput and p99_ttft_ms.
	Figures map[string]float64
	// Percentiles traces the distribution of each of the Latencies.
	Percentiles map[string][]Percentile
	Groups      []Group
	Stages      []loadgen.Stage
	Timeline    loadgen.Timeline
	Server      loadgen.ServerMetrics

	Invalid   []string // why the figures must not be used
	Warnings  []loadgen.Warning
	Diagnosis []loadgen.Diagnosis
	SLO       []loadgen.Clause
	Errors    map[string]loadgen.ErrorCount // by kind
	Simulated bool
	Batched   bool // as [loadgen.Result.Batched]

	shard loadgen.Shard
	salt  string
}

// A Pace is how hard a run pushed.
type Pace struct {
	Concurrency int     // zero: no limit
	Rate        float64 // arrivals per second; zero: closed loop
	Burstiness  float64 // of the arrivals; zero: even gaps
	Stages      int     // how many, if the load varied over time
	Sessions    bool    // an arrival is a conversation, and not one request
}

// String returns a short description, such as "conc 64" or "10 req/s".
func (p Pace) String() string {
	var parts []string
	if p.Concurrency > 0 {
		parts = append(parts, "conc "+strconv.Itoa(p.Concurrency))
	}
	rate := fmt.Sprintf("%g %s", p.Rate, p.RateUnit())
	switch {
	case p.Stages > 0:
		parts = append(parts, display.Plural(p.Stages, "stage"))
	case p.Rate > 0 && p.Burstiness == 1:
		parts = append(parts, rate)
	case p.Rate > 0 && p.Burstiness == 0:
		parts = append(parts, rate+" even")
	case p.Rate > 0:
		parts = append(parts, fmt.Sprintf("%s burstiness %g", rate, p.Burstiness))
	case p.Concurrency == 0:
		return "unlimited"
	}
	return strings.Join(parts, " ")
}

// RateUnit returns what Rate counts.
func (p Pace) RateUnit() string { return cmp.Or(display.OnlyIf(p.Sessions, "sessions/s"), "req/s") }

// Compare orders paces from the lightest to the heaviest.
func (p Pace) Compare(other Pace) int {
	return cmp.Or(cmp.Compare(p.Concurrency, other.Concurrency), cmp.Compare(p.Rate, other.Rate), cmp.Compare(p.Burstiness, other.Burstiness))
}

// A Length is the tokens that requests really had.
type Length struct{ Mean, StdDev float64 }

// A Percentile is the latency that Percent of the samples were within.
type Percentile struct{ Percent, Millis float64 }

// Valid reports whether the figures may be used.
func (r *Run) Valid() bool { return len(r.Invalid) == 0 }

// Warned reports whether the run has the warning with this code.
func (r *Run) Warned(code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w loadgen.Warning) bool { return w.Code == code })
}

// MeanConcurrency returns the mean number of open requests, or the limit if that is all
// that is known.
func (r *Run) MeanConcurrency() float64 {
	if e2el := r.Figures["mean_e2el_ms"]; e2el > 0 && r.Duration > 0 && r.Completed > 0 {
		return float64(r.Completed) * e2el / 1000 / r.Duration.Seconds()
	}
	return float64(r.Pace.Concurrency)
}

// TokensPerUser returns the speed that a TPOT stands for, or 0 if the tokens came too close together
// to show one: at over 20,000 a second, or in a stream that was held back.
func TokensPerUser(tpotMillis float64, warned func(code string) bool) float64 {
	if tpotMillis < 0.05 || warned("buffered_stream") {
		return 0
	}
	return 1000 / tpotMillis
}

// setFigure keeps a plausible value. Other clients write 0 for what they did not measure.
func (r *Run) setFigure(name string, value float64) {
	if value > 1e-15 && value < 1e15 {
		r.Figures[name] = value
	}
}

// percentOf reads the name of a percentile, such as "p99.9" or "median".
func percentOf(statistic string) (float64, bool) {
	percent, err := strconv.ParseFloat(strings.TrimPrefix(strings.Replace(statistic, "median", "p50", 1), "p"), 64)
	return percent, err == nil && percent <= 100
}

// addStatistics fills in latencies that the file lists under another name, or has the histograms for.
func (r *Run) addStatistics(statistics []string) {
	for _, statistic := range statistics {
		percent, isPercentile := percentOf(statistic)
		for _, latency := range Latencies {
			name, trace := statistic+"_"+latency+"_ms", r.Percentiles[latency]
			switch i := slices.IndexFunc(trace, func(p Percentile) bool { return p.Percent == percent }); {
			case !isPercentile || r.Figures[name] > 0:
			case i >= 0:
				r.setFigure(name, trace[i].Millis)
			case r.Result != nil && !r.Warned("edited"):
				millis, _ := r.Result.Figure(name)
				r.setFigure(name, millis)
			}
		}
	}
	for _, group := range r.Groups {
		group.addStatistics(statistics)
	}
}

// contradicted returns, in order, the figures for which another source has another value.
func (r *Run) contradicted(source func(figure string) (float64, bool)) (names []string) {
	const slack = 0.005 // a histogram's quantiles are good to 0.1%
	for name, value := range r.Figures {
		if other, ok := source(name); ok && math.Abs(value-other) > slack*value && !strings.HasPrefix(name, "std_") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (r *Run) warn(code, message string, figures []string) {
	r.Warnings = append(r.Warnings, loadgen.Warning{Code: code, Message: printable(message + strings.Join(figures, ", "))})
}

// judgeFailures applies the rule of the pipeline that a file without a verdict came from.
func (r *Run) judgeFailures(allowed float64) {
	message := fmt.Sprintf("%d of %d requests failed", r.Failed, r.Completed+r.Failed)
	switch {
	case float64(r.Failed) > allowed*float64(r.Completed+r.Failed):
		r.Invalid = append(r.Invalid, message)
	case r.Completed == 0:
		r.Invalid = append(r.Invalid, "no request succeeded")
	case r.Failed > 0:
		r.Warnings = append(r.Warnings, loadgen.Warning{Code: Failures, Message: message})
	}
}

func seconds(s float64) time.Duration {
	return time.Duration(min(max(s, 0), math.MaxInt32) * float64(time.Second))
}

// printable makes text from a file safe for a terminal. Long text is cut, and ends in a
// checksum so that different texts stay different.
func printable(text string) string {
	const limit = 400
	runes := []rune(display.Printable(text))
	if len(runes) <= limit {
		return string(runes)
	}
	return fmt.Sprintf("%s…%08x", string(runes[:limit]), crc32.ChecksumIEEE([]byte(text)))
}
