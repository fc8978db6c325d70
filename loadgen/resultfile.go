package loadgen

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// resultFormat rises only when an older loadgen would misread a file. New keys do not raise it.
const resultFormat = 1

// A fileSection is the result file's "loadgen" object. The keys around it are those of
// benchmark_serving.py, so that its pipelines read the file.
type fileSection struct {
	Format         int                              `json:"format"`
	Version        string                           `json:"version"`
	Valid          bool                             `json:"valid"`
	InvalidReasons []string                         `json:"invalid_reasons"`
	Warnings       []Warning                        `json:"warnings"`
	SLO            []Clause                         `json:"slo,omitempty"`
	Diagnosis      []Diagnosis                      `json:"diagnosis"`
	Errors         map[ErrorKind]ErrorCount         `json:"errors"`
	Cancelled      int                              `json:"cancelled"`
	Dropped        int                              `json:"dropped"`
	Good           int                              `json:"good,omitzero"`
	Figures        any                              `json:"figures"` // never read back: they follow from the other keys
	Tokens         TokenDetails                     `json:"tokens"`
	Findings       json.RawMessage                  `json:"findings,omitempty"`
	Config         Settings                         `json:"config"`
	Labels         map[string]string                `json:"labels"`
	Client         ClientStats                      `json:"client"`
	Histograms     Histograms                       `json:"histograms"`
	Felt           feltSamples                      `json:"felt,omitzero"`
	Groups         map[string]map[string]savedGroup `json:"groups,omitempty"`
	Server         ServerStats                      `json:"server"`
	Timeline       savedTimeline                    `json:"timeline"`
	Queues         []*queue                         `json:"queues,omitempty"`
	Power          *savedPower                      `json:"power,omitzero"`
}

// Save writes the result file, whole or not at all, and makes its folder if need be. If that
// fails, the file goes to the temporary folder, and the error says where.
func (r *Result) Save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return files.WriteOrRescue(path, append(data, '\n'))
}

// MarshalJSON gives the result file.
func (r Result) MarshalJSON() ([]byte, error) {
	s := &r.Settings
	var file jsontext.Object
	file.Set("date", r.Start.UTC().Format("20060102-150405"))
	backend := ""
	if api := protocol.Find(string(s.API)); api != nil {
		backend = api.Backend
	}
	file.Set("backend", backend)
	file.Set("model_id", s.Model)
	file.Set("tokenizer_id", cmp.Or(s.Tokenizer, "none"))
	file.Set("best_of", 1)
	file.Set("num_prompts", r.due())
	file.Set("request_rate", zeroAs(s.Rate, "inf"))
	file.Set("burstiness", zeroAs(s.Burstiness, "inf"))
	file.Set("max_concurrency", zeroAs(s.Concurrency, nil))
	r.addTotals(&file)
	file.Set("loadgen", r.section())
	return json.Marshal(file)
}

// addTotals adds the counts and statistics of the top level.
func (r *Result) addTotals(file *jsontext.Object) {
	file.Set("duration", r.Duration.Seconds())
	file.Set("benchmark_start_time_unix", float64(r.Start.UnixMicro())/1e6)
	file.Set("benchmark_end_time_unix", float64(r.Start.Add(r.Duration).UnixMicro())/1e6)
	file.Set("completed", r.Completed)
	file.Set("failed", r.Failed)
	file.Set("total_input_tokens", r.InputTokens)
	file.Set("total_output_tokens", r.OutputTokens)
	r.addFigures(file, "request_throughput")
	const goodput = "request_goodput:" // the colon is the original's
	file.Set(goodput, nil)
	if value, ok := r.Figure("request_goodput"); ok {
		file.Set(goodput, value)
	}
	r.addFigures(file, "output_throughput", "total_token_throughput")
	r.addLatencies(file, "ttft", "tpot", "itl", "e2el")
}

func (r *Result) section() fileSection {
	section := fileSection{
		Format: resultFormat, Version: r.Version, Valid: r.Valid(),
		InvalidReasons: append([]string{}, r.InvalidReasons...), Warnings: append([]Warning{}, r.Warnings...),
		SLO: r.SLO, Errors: notNil(r.Errors), Cancelled: r.Cancelled, Dropped: r.Dropped, Good: r.Good,
		Diagnosis: append([]Diagnosis{}, r.Diagnosis...),
		Felt:      r.felt, Tokens: r.Tokens, Findings: r.Findings, Groups: r.savedGroups(),
		Config: r.Settings, Labels: notNil(r.Labels), Client: r.Client, Server: r.Server,
		Timeline: savedTimeline{r.Timeline, r.Timeline.windows}, Queues: r.queues.sorted(),
	}
	section.Histograms.addSamples(&r.Histograms)
	var figures jsontext.Object
	r.addOwnFigures(&figures)
	r.addFigures(&figures, "cost_per_million_tokens", "cost_per_million_output_tokens") // a group has no cost of its own
	section.Figures, section.Power = figures, r.savedPower()
	return section
}

// addOwnFigures adds the statistics that the top level has no key for.
func (r *Result) addOwnFigures(figures *jsontext.Object) {
	r.addFigures(figures, "steady_output_throughput", "error_rate", "good_rate",
		"tokens_per_event", "accept_length", "cache_hit_rate", "ideal_cache_hit_rate")
	if r.Tokens.Inputs > 0 {
		r.addFigures(figures, "input_throughput", "inputs_per_second")
	}
	r.addLatencies(figures, "first_answer", "token_time", "slot_wait", "felt_ttft", "felt_e2el")
}

// UnmarshalJSON reads a result file of this or any earlier format.
// The error for a newer one matches [errors.ErrUnsupported].
func (r *Result) UnmarshalJSON(data []byte) error {
	if err := checkFormat(data); err != nil {
		return err
	}
	var file struct {
		savedTotals
		Section fileSection `json:"loadgen"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return fmt.Errorf("damaged result: %w", err)
	}
	s := &file.Section
	timeline, err := s.Timeline.read()
	var all queues
	for _, q := range s.Queues {
		if q != nil {
			err, *all.at(q.queueKey) = cmp.Or(err, q.Served.check(), q.ByDue.check()), *q
		}
	}
	if err != nil {
		return fmt.Errorf("damaged result: %w", err)
	}
	*r = *s.result(file.savedTotals)
	r.Timeline, r.queues = timeline, all
	if !s.Valid && r.Valid() {
		r.InvalidReasons = []string{"the file is marked invalid"}
	}
	r.shareWithGroups()
	return nil
}

func (s *fileSection) result(file savedTotals) *Result {
	r := &Result{
		Version: s.Version, Settings: s.Config, Labels: s.Labels, InvalidReasons: s.InvalidReasons, Warnings: s.Warnings,
		Start: time.UnixMicro(int64(math.Round(file.Start * 1e6))).UTC(), Duration: seconds(file.Duration),
		Completed: file.Completed, Failed: file.Failed, Cancelled: s.Cancelled, Dropped: s.Dropped,
		Good: s.Good, Errors: s.Errors, SLO: s.SLO, Diagnosis: s.Diagnosis, felt: s.Felt,
		InputTokens: file.InputTokens, OutputTokens: file.OutputTokens, Histograms: s.Histograms, Tokens: s.Tokens,
		Client: s.Client, Server: s.Server, Findings: s.Findings,
	}
	if s.Power != nil {
		r.Power = s.Power.power()
	}
	for kind, groups := range s.Groups {
		for name, group := range groups {
			*r.group(groupKey{kind, name}) = *group.Result
		}
	}
	return r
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

func (r *Result) addFigures(o *jsontext.Object, names ...string) {
	for _, name := range names {
		// InferenceX's processor divides by every figure of TPOT.
		if value, ok := r.Figure(name); ok && (value != 0 || name != "std_tpot_ms") {
			o.Set(name, value)
		}
	}
}

func (r *Result) percentileNames() (names []string) {
	for _, p := range r.Settings.Percentiles {
		names = append(names, "p"+display.Decimal(p))
	}
	return names
}

func (r *Result) addLatencies(o *jsontext.Object, names ...string) {
	statistics := append([]string{"mean", "median", "std"}, r.percentileNames()...)
	for _, name := range names {
		for _, statistic := range statistics {
			r.addFigures(o, statistic+"_"+name+"_ms")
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
