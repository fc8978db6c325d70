package loadgen

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// A Result is what one run measured. Its JSON is the result file.
// Only completed, measured requests add to a token figure or to the histograms.
// [Result.Check] and Good count the others too.
type Result struct {
	Version  string // of the loadgen that measured it
	Settings Settings
	Labels   map[string]string

	// InvalidReasons says why the figures must not be used. It is empty for a valid run.
	InvalidReasons []string
	Warnings       []Warning
	// SLO is the verdict on each clause of Config.SLO, and then of each class's own.
	SLO []Clause
	// Diagnosis says why the server was slow, the largest cause first. It is empty when nothing stands out.
	Diagnosis []Diagnosis

	Start    time.Time     // of the first measured request
	Duration time.Duration // from Start until the last one had ended, or time ran out on a Session.Pause

	// Each measured request that was due is counted in one of these four.
	Completed int
	Failed    int
	Cancelled int // sent, and then cut off by the run itself
	Dropped   int // never sent, because the run ended first

	Good   int // completed within Settings.Goodput, counting from when they were due
	Errors map[ErrorKind]ErrorCount

	InputTokens  int64
	OutputTokens int64
	Histograms
	Tokens TokenDetails

	// Groups has the figures of each "class", "stage", "url" and "turn" by name, where the run has
	// more than one. Turns from 9 share the group "9+". A group has no Client, Server or Timeline.
	// A stage's Duration is its own, and any other group's is the run's.
	Groups map[string]map[string]*Result

	Client   ClientStats
	Server   ServerStats
	Timeline Timeline
	// Power is nil unless the run had Config.PowerURLs or Config.PowerLog.
	Power *Power
	// Findings is a JSON object in which the workload reports on its own run.
	Findings json.RawMessage

	felt   feltSamples
	queues queues
}

// A Warning is a doubt that travels with a result. Programs match on Code, such as
// "client_bound" or "short_output"; Message is for people.
type Warning struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// An ErrorCount is how often one kind of failure happened, and its first message.
type ErrorCount struct {
	Count   int    `json:"count"`
	Example string `json:"example"`
}

// Histograms hold a run's distributions. One with no samples may be nil, which reads as
// empty: check Count before trusting a quantile, or use [Result.Figure].
type Histograms struct {
	TTFT *metrics.Histogram[time.Duration] `json:"ttft,omitzero"` // time to the first token
	TPOT *metrics.Histogram[time.Duration] `json:"tpot,omitzero"` // time per output token, one sample a request
	ITL  *metrics.Histogram[time.Duration] `json:"itl,omitzero"`  // gaps between token events
	E2EL *metrics.Histogram[time.Duration] `json:"e2el,omitzero"` // end-to-end latency

	// FirstAnswer is the time to the first token that is not reasoning.
	FirstAnswer *metrics.Histogram[time.Duration] `json:"first_answer,omitzero"`
	// TokenTime is TPOT without the first event's tokens, which took no decoding time
	// after it. It has samples only where the stream says how many those were.
	TokenTime *metrics.Histogram[time.Duration] `json:"token_time,omitzero"`
	// SlotWait is how long Concurrency held each scheduled session back. The others leave it out.
	SlotWait *metrics.Histogram[time.Duration] `json:"slot_wait,omitzero"`

	InputLength  *metrics.Histogram[int64] `json:"input_length,omitzero"`
	OutputLength *metrics.Histogram[int64] `json:"output_length,omitzero"`
}

// TokenDetails break the token totals down.
type TokenDetails struct {
	// Inputs is the number of texts that were embedded or ranked.
	Inputs int64 `json:"inputs,omitzero"`
	// Events is the number of token events that carried the output.
	Events int64 `json:"events"`
	// Reasoning is the part of the output that the server called reasoning.
	Reasoning int64 `json:"reasoning,omitzero"`
	// Cached is the part of the input that the server found in its prefix cache. It is
	// unknown, not zero, if CacheReported is false.
	Cached        int64 `json:"cached,omitzero"`
	CacheReported bool  `json:"cache_reported,omitzero"`
	// IdealCached is the part of the input that an ideal prefix cache would have held.
	IdealCached int64 `json:"ideal_cached,omitzero"`
	// Speculated is the output for which the stream gave an acceptance length, and
	// SpeculativeSteps the verification steps that it took.
	Speculated       int64   `json:"speculated,omitzero"`
	SpeculativeSteps float64 `json:"speculative_steps,omitzero"`
}

// due returns the number of measured requests that were due.
func (r *Result) due() int { return r.Completed + r.Failed + r.Cancelled + r.Dropped }

// Valid reports whether the figures may be used.
func (r *Result) Valid() bool { return len(r.InvalidReasons) == 0 }

// Warned reports whether the result has a warning with this code.
func (r *Result) Warned(code string) bool {
	return slices.ContainsFunc(r.Warnings, func(w Warning) bool { return w.Code == code })
}

// RequestThroughput returns completed requests per second.
func (r *Result) RequestThroughput() float64 { return r.perSecond(int64(r.Completed)) }

// OutputThroughput returns output tokens per second.
func (r *Result) OutputThroughput() float64 { return r.perSecond(r.OutputTokens) }

// TotalThroughput returns input and output tokens per second.
func (r *Result) TotalThroughput() float64 { return r.perSecond(r.InputTokens + r.OutputTokens) }

func (r *Result) perSecond(n int64) float64 {
	if r.Duration <= 0 {
		return 0
	}
	return float64(n) / r.Duration.Seconds()
}

// A namedLatency ties a histogram to its name in SLOs and in the result file.
type namedLatency struct {
	name      string
	histogram **metrics.Histogram[time.Duration]
}

// latencies starts with the four that the result file's top level reports.
func (h *Histograms) latencies() []namedLatency {
	return []namedLatency{
		{"ttft", &h.TTFT}, {"tpot", &h.TPOT}, {"itl", &h.ITL}, {"e2el", &h.E2EL},
		{"first_answer", &h.FirstAnswer}, {"token_time", &h.TokenTime}, {"slot_wait", &h.SlotWait},
	}
}

// latency returns the histogram of that name, or nil.
func (h *Histograms) latency(name string) *metrics.Histogram[time.Duration] {
	for _, latency := range h.latencies() {
		if latency.name == name {
			return *latency.histogram
		}
	}
	return nil
}

func newHistograms() Histograms {
	h := Histograms{InputLength: new(metrics.Histogram[int64]), OutputLength: new(metrics.Histogram[int64])}
	for _, latency := range h.latencies() {
		*latency.histogram = new(metrics.Histogram[time.Duration])
	}
	return h
}

// addSamples merges other into h, leaving nil what has no samples.
func (h *Histograms) addSamples(other *Histograms) {
	others := other.latencies()
	for i, latency := range h.latencies() {
		addHistogram(latency.histogram, *others[i].histogram)
	}
	addHistogram(&h.InputLength, other.InputLength)
	addHistogram(&h.OutputLength, other.OutputLength)
}

func addHistogram[T ~int64](sum **metrics.Histogram[T], part *metrics.Histogram[T]) {
	if part.Count() == 0 {
		return
	}
	if *sum == nil {
		*sum = new(metrics.Histogram[T])
	}
	(*sum).Merge(part)
}
