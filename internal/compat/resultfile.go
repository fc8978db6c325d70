package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const dateLayout = "20060102-150405"

// FileName returns the name that the original gives a result saved at this time.
func (b *Benchmark) FileName(now time.Time) string {
	rate := strconv.FormatFloat(b.Rate, 'f', -1, 64)
	switch {
	case b.Ramp.Strategy != "":
		rate = fmt.Sprintf("ramp-up-%s-%dqps-%d", b.Ramp.Strategy, b.Ramp.Start, b.Ramp.End)
	case math.IsInf(b.Rate, 1):
		rate = "inf"
	case !strings.Contains(rate, "."):
		rate += ".0"
	}
	name := cmp.Or(b.Label, b.Backend) + "-" + rate + "qps"
	if b.Concurrency > 0 {
		name += "-concurrency" + strconv.Itoa(b.Concurrency)
	}
	// The model's name may have come from the server, so it must not lead to another folder.
	model := b.Model[strings.LastIndexAny(b.Model, `/\`)+1:]
	return name + "-" + model + "-" + now.Format(dateLayout) + ".json"
}

// File returns the result file, on one line: the original's keys, and loadgen's own object,
// by which its other commands read the file. A statistic with no samples is left out.
func (r *Report) File(now time.Time) ([]byte, error) {
	own, err := json.Marshal(r.Result)
	if err != nil {
		return nil, err
	}
	keep := func(o *jsontext.Object, keys ...string) {
		for _, key := range keys {
			o.Set(key, json.RawMessage(cmp.Or(gjson.GetBytes(own, gjson.Escape(key)).Raw, "null")))
		}
	}

	file := r.heading(now)
	keep(&file, "duration", "benchmark_start_time_unix", "benchmark_end_time_unix",
		"completed", "failed", "total_input_tokens", "total_output_tokens")
	r.addThroughput(&file)
	r.addLists(&file)
	switch r.benchmark.Client {
	case TRTLLM:
		r.addTRTLLM(&file)
	case VLLM:
		r.addVLLM(&file)
	}
	r.addLatencies(&file)
	keep(&file, "loadgen")
	return file.MarshalJSON()
}

// heading says what was run.
func (r *Report) heading(now time.Time) (o jsontext.Object) {
	b := r.benchmark
	o.Set("date", now.Format(dateLayout))
	o.Set("backend", b.Backend)
	if b.Client == VLLM {
		o.Set("endpoint_type", b.Backend)
		o.Set("label", orNull(b.Label))
	}
	o.Set("model_id", b.Model)
	o.Set("tokenizer_id", b.Tokenizer)
	if b.Client == InferenceX {
		o.Set("best_of", b.BestOf)
	}
	o.Set("num_prompts", b.Prompts)
	for _, pair := range b.Metadata {
		o.Set(pair[0], pair[1])
	}
	o.Set("request_rate", orInf(b.Rate))
	o.Set("burstiness", orInf(b.Burstiness))
	o.Set("max_concurrency", orNull(b.Concurrency))
	if b.Ramp.Strategy != "" {
		o.Set("ramp_up_strategy", b.Ramp.Strategy)
		o.Set("ramp_up_start_rps", b.Ramp.Start)
		o.Set("ramp_up_end_rps", b.Ramp.End)
	}
	return o
}

func (r *Report) addThroughput(o *jsontext.Object) {
	goodputKey, goodput := "request_goodput:", any(nil) // two of the originals have that colon
	if r.benchmark.Client == VLLM {
		goodputKey = "request_goodput"
	}
	if value, ok := r.Result.Figure("request_goodput"); ok {
		goodput = value
	}
	o.Set("request_throughput", r.Result.RequestThroughput())
	o.Set(goodputKey, goodput)
	o.Set("output_throughput", r.Result.OutputThroughput())
	o.Set("total_token_throughput", r.Result.TotalThroughput())
}

// addLists adds the keys that have an element for each request. As in the originals, that of
// a failed request is 0, and times are in seconds.
func (r *Report) addLists(o *jsontext.Object) {
	b := r.benchmark
	list := func(key string, element func(i int, record loadgen.Record) any) {
		elements := make([]any, len(r.records))
		for i, record := range r.records {
			if !succeeded(record) {
				record = loadgen.Record{Start: record.Start, Error: cmp.Or(record.Error, "cancelled"), Message: record.Message}
			}
			elements[i] = element(i, record)
		}
		o.Set(key, elements)
	}
	if b.Detailed || b.Client == InferenceX {
		list("input_lens", func(i int, record loadgen.Record) any {
			if b.Client == VLLM && record.OK() {
				return record.InputTokens
			}
			return r.samples[i].input
		})
		list("output_lens", func(_ int, record loadgen.Record) any { return record.OutputTokens })
	}
	if b.Detailed && !b.Config.NoStream {
		list("ttfts", func(_ int, record loadgen.Record) any { return record.TTFT.Seconds() })
		list("itls", func(i int, _ loadgen.Record) any { return append([]float64{}, r.gaps[i]...) })
	}
	if b.Detailed {
		list("errors", func(_ int, record loadgen.Record) any {
			return strings.TrimSuffix(string(record.Error)+": "+record.Message, ": ")
		})
	}
	if b.Client == VLLM {
		list("latencies", func(_ int, record loadgen.Record) any { return record.E2EL.Seconds() })
		list("queue_times", func(i int, _ loadgen.Record) any { return r.queueTime(i).Seconds() })
	}
	if b.Detailed && b.Client == VLLM {
		list("start_times", func(_ int, record loadgen.Record) any { return max(record.Start.Sub(r.Result.Start), 0).Seconds() })
	}
}

func (r *Report) addTRTLLM(o *jsontext.Object) {
	if r.Result.Completed > 0 {
		o.Set("user_throughput", r.userThroughput())
	}
	lengths, summary, percentiles := r.acceptLengths(), map[string]any{}, map[string]float64{}
	for _, statistic := range append(r.statistics(), "min", "max") {
		if value := describe(lengths, statistic); statistic[0] == 'p' {
			percentiles[statistic] = value
		} else {
			summary[statistic] = value
		}
	}
	summary["percentiles"] = percentiles
	o.Set("avg_decoded_tokens_per_iter", summary)
	if r.joules > 0 {
		o.Set("total_energy_j", r.joules)
	}
}

func (r *Report) addVLLM(o *jsontext.Object) {
	o.Set("max_output_tokens_per_s", r.peakTokens())
	o.Set("max_concurrent_requests", r.Result.Client.PeakConcurrency)
	o.Set("rtfx", 0.0) // seconds of audio per second
	if s := r.speculation; s.happened() {
		o.Set("spec_decode_acceptance_rate", s.acceptPercent())
		o.Set("spec_decode_acceptance_length", s.acceptLength())
		o.Set("spec_decode_num_drafts", int64(s.drafts))
		o.Set("spec_decode_draft_tokens", int64(s.draftTokens))
		o.Set("spec_decode_accepted_tokens", int64(s.accepted))
		o.Set("spec_decode_verified_tokens", int64(s.verified))
		o.Set("spec_decode_per_position_acceptance_rates", s.ratesByPosition())
	}
}

func (r *Report) addLatencies(o *jsontext.Object) {
	for _, l := range r.reported() {
		for _, statistic := range r.statistics() {
			value, ok := r.figure(statistic, l)
			// InferenceX's processor divides by every figure of TPOT.
			if ok && (value != 0 || l.name != "tpot" || r.benchmark.Client != InferenceX) {
				o.Set(statistic+"_"+l.name+"_ms", value)
			}
		}
	}
}

func orNull[T comparable](value T) any {
	if value == *new(T) {
		return nil
	}
	return value
}

func orInf(value float64) any {
	if math.IsInf(value, 1) {
		return "inf"
	}
	return value
}
