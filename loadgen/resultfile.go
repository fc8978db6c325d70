package loadgen

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
)

// resultFormat rises only when an older loadgen would misread a file. New keys do not raise it.
const resultFormat = 1

// A fileSection is the result file's "loadgen" object. The keys around it are those of
// benchmark_serving.py, so that its pipelines read the file.
type fileSection struct {
	Format         int                      `json:"format"`
	Version        string                   `json:"version"`
	Valid          bool                     `json:"valid"`
	InvalidReasons []string                 `json:"invalid_reasons"`
	Warnings       []Warning                `json:"warnings"`
	SLO            []Clause                 `json:"slo,omitempty"`
	Errors         map[ErrorKind]ErrorCount `json:"errors"`
	Cancelled      int                      `json:"cancelled"`
	Dropped        int                      `json:"dropped"`
	Good           int                      `json:"good,omitzero"`
	Figures        object                   `json:"figures"`
	Tokens         TokenDetails             `json:"tokens"`
	Findings       json.RawMessage          `json:"findings,omitempty"`
	Config         Settings                 `json:"config"`
	Labels         map[string]string        `json:"labels"`
	Client         ClientStats              `json:"client"`
	Histograms     Histograms               `json:"histograms"`
	Felt           feltSamples              `json:"felt,omitzero"`
	Server         ServerStats              `json:"server"`
	Timeline       Timeline                 `json:"timeline"`
}

// MarshalJSON gives the result file.
func (r Result) MarshalJSON() ([]byte, error) {
	s := &r.Settings
	file := object{
		{"date", r.Start.UTC().Format("20060102-150405")},
		{"backend", map[API]string{Completions: "openai", Chat: "openai-chat"}[s.API]},
		{"model_id", s.Model},
		{"tokenizer_id", cmp.Or(s.Tokenizer, "none")},
		{"best_of", 1},
		{"num_prompts", r.due()},
		{"request_rate", zeroAs(s.Rate, "inf")},
		{"burstiness", zeroAs(s.Burstiness, "inf")},
		{"max_concurrency", zeroAs(s.Concurrency, nil)},
		{"duration", r.Duration.Seconds()},
		{"benchmark_start_time_unix", float64(r.Start.UnixMicro()) / 1e6},
		{"benchmark_end_time_unix", float64(r.Start.Add(r.Duration).UnixMicro()) / 1e6},
		{"completed", r.Completed},
		{"failed", r.Failed},
		{"total_input_tokens", r.InputTokens},
		{"total_output_tokens", r.OutputTokens},
	}
	file.addFigures(&r, "request_throughput")
	goodput := member{key: "request_goodput:"} // the colon is the original's
	if value, ok := r.Figure("request_goodput"); ok {
		goodput.value = value
	}
	file = append(file, goodput)
	file.addFigures(&r, "output_throughput", "total_token_throughput")
	file.addLatencies(&r, "ttft", "tpot", "itl", "e2el")
	return json.Marshal(append(file, member{"loadgen", r.section()}))
}

func (r *Result) section() fileSection {
	section := fileSection{
		Format: resultFormat, Version: r.Version, Valid: r.Valid(),
		InvalidReasons: append([]string{}, r.InvalidReasons...), Warnings: append([]Warning{}, r.Warnings...),
		SLO: r.SLO, Errors: notNil(r.Errors), Cancelled: r.Cancelled, Dropped: r.Dropped, Good: r.Good,
		Felt: r.felt, Tokens: r.Tokens, Findings: r.Findings,
		Config: r.Settings, Labels: notNil(r.Labels), Client: r.Client, Server: r.Server, Timeline: r.Timeline,
	}
	section.Histograms.addSamples(&r.Histograms)
	section.Figures.addFigures(r, "steady_output_throughput", "error_rate", "good_rate",
		"tokens_per_event", "accept_length", "cache_hit_rate", "ideal_cache_hit_rate")
	section.Figures.addLatencies(r, "first_answer", "token_time", "slot_wait", "felt_ttft", "felt_e2el")
	return section
}

// UnmarshalJSON reads a result file of this or any earlier format.
// The error for a newer one matches [errors.ErrUnsupported].
func (r *Result) UnmarshalJSON(data []byte) error {
	if err := checkFormat(data); err != nil {
		return err
	}
	var file struct {
		Duration     float64     `json:"duration"`
		Start        float64     `json:"benchmark_start_time_unix"`
		Completed    int         `json:"completed"`
		Failed       int         `json:"failed"`
		InputTokens  int64       `json:"total_input_tokens"`
		OutputTokens int64       `json:"total_output_tokens"`
		Section      fileSection `json:"loadgen"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return fmt.Errorf("damaged result: %w", err)
	}
	s := &file.Section
	if err := s.Timeline.check(); err != nil {
		return fmt.Errorf("damaged result: %w", err)
	}
	*r = Result{
		Version: s.Version, Settings: s.Config, Labels: s.Labels, InvalidReasons: s.InvalidReasons, Warnings: s.Warnings,
		Start: time.UnixMicro(int64(math.Round(file.Start * 1e6))).UTC(), Duration: seconds(file.Duration),
		Completed: file.Completed, Failed: file.Failed, Cancelled: s.Cancelled, Dropped: s.Dropped,
		Good: s.Good, Errors: s.Errors, SLO: s.SLO, felt: s.Felt,
		InputTokens: file.InputTokens, OutputTokens: file.OutputTokens, Histograms: s.Histograms, Tokens: s.Tokens,
		Client: s.Client, Server: s.Server, Timeline: s.Timeline, Findings: s.Findings,
	}
	if !s.Valid && r.Valid() {
		r.InvalidReasons = []string{"the file is marked invalid"}
	}
	return nil
}

// checkFormat reads nothing else, because a newer format may have changed any other key.
func checkFormat(data []byte) error {
	var file struct {
		Section struct {
			Format int `json:"format"`
		} `json:"loadgen"`
	}
	switch err := json.Unmarshal(data, &file); {
	case err != nil:
		return fmt.Errorf("not a loadgen result: %w", err)
	case file.Section.Format < 1:
		return errors.New("not a loadgen result: it has no loadgen.format")
	case file.Section.Format > resultFormat:
		return fmt.Errorf("%w: the result has format %d, and this loadgen reads up to format %d: use a newer loadgen",
			errors.ErrUnsupported, file.Section.Format, resultFormat)
	}
	return nil
}

// An object is a JSON object that keeps its keys in order.
type object []member

type member struct {
	key   string
	value any
}

func (o object) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(o))
	for i, m := range o {
		value, err := json.Marshal(m.value)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.key, err)
		}
		members[i] = fmt.Appendf(nil, "%q:%s", m.key, value)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// UnmarshalJSON keeps nothing: an object holds only figures that follow from other keys.
func (*object) UnmarshalJSON([]byte) error { return nil }

func (o *object) addFigures(r *Result, names ...string) {
	for _, name := range names {
		// InferenceX's processor divides by every figure of TPOT.
		if value, ok := r.Figure(name); ok && (value != 0 || name != "std_tpot_ms") {
			*o = append(*o, member{name, value})
		}
	}
}

func (o *object) addLatencies(r *Result, names ...string) {
	statistics := []string{"mean", "median", "std"}
	for _, p := range r.Settings.Percentiles {
		statistics = append(statistics, "p"+strconv.FormatFloat(p, 'f', -1, 64))
	}
	for _, name := range names {
		for _, statistic := range statistics {
			o.addFigures(r, statistic+"_"+name+"_ms")
		}
	}
}

func zeroAs[T int | float64](value T, zero any) any {
	if value == 0 {
		return zero
	}
	return value
}

func notNil[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return m
}
