package saved

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/power"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/metrics"
)

// tracedPercents are enough to draw a distribution once its histogram is gone.
var tracedPercents = []float64{0, 1, 5, 10, 20, 30, 40, 50, 60, 70, 80, 85, 90, 95, 98, 99, 99.9, 100}

// incidental are the workload settings that vary between runs of the same work.
var incidental = []string{"seed", "salt", "path"}

// readNative reads one of loadgen's own results. Its top-level keys come first: other tools read
// only those, and in a file of a compat command they are in that tool's terms.
func (r *Run) readNative(object gjson.Result) error {
	result, err := decodeNative(object)
	if err != nil {
		return err
	}
	s := &result.Settings
	r.Source, r.GPUs, r.shard, r.salt = Native, s.GPUs, s.Shard, s.Salt
	r.Pace = newPace(s.Concurrency, s.Rate, s.Burstiness)
	r.Pace.Stages = len(s.Stages)
	r.Result, r.TimeLimit, r.CountsDropped = result, s.Duration, object.Get("loadgen.dropped").Exists()
	r.readCounts(result)
	r.readGroups(result, object.Get("loadgen.groups"))
	r.Timeline, r.Server, r.Simulated = result.Timeline, result.Server.Metrics, result.Warned("simulated")
	for key, value := range result.Labels {
		r.setLabel(key, value)
	}
	for _, reason := range result.InvalidReasons {
		r.Invalid = append(r.Invalid, printable(reason))
	}
	for _, w := range result.Warnings {
		r.Warnings = append(r.Warnings, loadgen.Warning{Code: printable(w.Code), Message: printable(w.Message)})
	}
	for _, d := range result.Diagnosis {
		d.Cause, d.Evidence, d.Advice = loadgen.Cause(printable(string(d.Cause))), printable(d.Evidence), printable(d.Advice)
		r.Diagnosis = append(r.Diagnosis, d)
	}
	r.setClauses(result.SLO)
	r.Errors = map[string]loadgen.ErrorCount{}
	for kind, seen := range result.Errors {
		r.Errors[printable(string(kind))] = loadgen.ErrorCount{Count: seen.Count, Example: printable(seen.Example)}
	}
	for _, stage := range s.Stages {
		stage.Name = printable(stage.Name)
		r.Stages = append(r.Stages, stage)
	}
	r.readWork(s)
	r.readFigures(object)
	if names := r.contradicted(result.Figure); len(names) == 0 {
		r.readDistributions(result)
	} else {
		r.warn("edited", "these figures are taken as written, but do not follow from the rest of the file: ", names)
		r.tracePercentiles()
	}
	err = r.readHeading(object)
	r.Pace.Sessions = r.Pace.Rate > 0 && s.AllowOverflow // only workloads with several turns allow that
	return err
}

func (r *Run) readCounts(result *loadgen.Result) {
	r.Start, r.Duration, r.Completed, r.Failed = result.Start, result.Duration, result.Completed, result.Failed
	r.Cancelled, r.Dropped = result.Cancelled, max(result.Dropped, 0)
	r.Batched = result.Batched()
	r.SlotWait, _ = result.Figure("mean_slot_wait")
	r.Input = lengthOf(result.InputTokens, result.Completed, result.InputLength.StdDev())
	r.Output = lengthOf(result.OutputTokens, result.Completed, result.OutputLength.StdDev())
}

func (r *Run) readWork(s *loadgen.Settings) {
	if len(s.Stages) > 0 {
		stages, _ := json.Marshal(s.Stages) // they were read from JSON
		r.Work["stages"] = printable(string(stages))
	}
	r.flatten("", gjson.ParseBytes(s.Workload))
	r.flatten("extra_body", gjson.ParseBytes(s.ExtraBody))
	r.Work["model"] = printable(s.Model)
	r.Work["api"] = printable(string(s.API))
	r.Work["stream"] = strconv.FormatBool(!s.NoStream)
	r.Work["ignore_eos"] = strconv.FormatBool(!s.AllowEOS)
	r.Work["temperature"] = fmt.Sprint(s.Temperature)
	if s.MaxTokensField != "" {
		r.Work["max_tokens_field"] = printable(s.MaxTokensField)
	}
	r.Work["simulated"] = strconv.FormatBool(r.Simulated)
}

// flatten adds settings to Work, under names such as "extra_body.top_p".
func (r *Run) flatten(name string, value gjson.Result) {
	switch {
	case value.IsObject():
		if name != "" {
			name += "."
		}
		for key, member := range value.ForEach {
			if !slices.Contains(incidental, key.Str) {
				r.flatten(name+key.Str, member)
			}
		}
	case value.IsArray():
		r.Work[printable(name)] = printable(value.Get("@ugly").Raw)
	case value.Type != gjson.Null:
		r.Work[printable(name)] = printable(value.String())
	}
}

func (r *Run) readDistributions(result *loadgen.Result) {
	for name, h := range map[string]*metrics.Histogram[time.Duration]{
		"ttft": result.TTFT, "tpot": result.TPOT, "itl": result.ITL, "e2el": result.E2EL,
	} {
		if h.Count() == 0 {
			continue
		}
		for _, percent := range tracedPercents {
			millis := h.Quantile(percent/100).Seconds() * 1000
			r.Percentiles[name] = append(r.Percentiles[name], Percentile{percent, millis})
			if figure := fmt.Sprintf("p%g_%s_ms", percent, name); percent >= 90 && percent < 100 && r.Figures[figure] == 0 {
				r.setFigure(figure, millis)
			}
		}
	}
	for _, name := range append([]string{
		"steady_output_throughput", "inputs_per_second", "cache_hit_rate", "accept_length",
		"request_goodput", "good_rate", "median_felt_ttft_ms", "p99_felt_ttft_ms", "p99_felt_tpot_ms", "p99_felt_e2el_ms",
		"cost_per_million_tokens", "cost_per_million_output_tokens",
	}, power.FigureNames...) {
		if value, ok := result.Figure(name); ok {
			r.Figures[name] = value
		}
	}
	for _, name := range []string{"replicas", "gpus_needed"} {
		if count := gjson.GetBytes(result.Findings, "capacity."+name).Int(); count > 0 {
			r.Figures[name], r.Figures["peak"] = float64(count), gjson.GetBytes(result.Findings, "capacity.peak").Float()
		}
	}
}
