package saved

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The shares of failed requests at which InferenceX's clients give up on a run.
const (
	servingFailures = 0.05
	agenticFailures = 0.10
)

var (
	latencyKey   = regexp.MustCompile(`^(mean|median|std|p[\d.]+)_(ttft|tpot|itl|e2el)(_ms)?$`)
	apiOfBackend = map[string]string{
		"openai": "completions", "vllm": "completions", "sglang-oai": "completions",
		"openai-chat": "chat", "vllm-chat": "chat", "sglang-oai-chat": "chat",
	}
)

// readServing reads a file of benchmark_serving.py, of vllm bench serve or of SGLang's client.
func (r *Run) readServing(object gjson.Result) error {
	keys := []string{"completed", "output_throughput", "duration", "total_input_tokens", "total_output_tokens"}
	for key, value := range object.ForEach {
		if latencyKey.MatchString(sglangNames.Replace(key.Str)) && value.Type == gjson.String || key.Str == "request_rate" && value.Str != "trace" {
			keys = append(keys, gjson.Escape(key.Str))
		}
	}
	if err := checkNumbers(object, keys...); err != nil {
		return err
	}
	number := func(key string) float64 { return object.Get(key).Float() }
	r.Source = Serving
	if err := r.readHeading(object); err != nil {
		return err
	}
	r.readName()
	r.readSGLang(object)
	r.readMetadata(object)
	if start := number("benchmark_start_time_unix"); start > 0 {
		r.Start = time.Unix(0, 0).Add(seconds(start)).UTC()
	} else if date, err := time.Parse("20060102-150405", object.Get("date").String()); err == nil {
		r.Start = date
	}
	r.Duration, r.Completed = seconds(number("duration")), max(int(number("completed")), 0)
	r.Failed = max(int(number("failed")), int(number("num_prompts"))-r.Completed, len(object.Get(`errors.#(!="")#`).Array()))
	r.Input = lengthOf(int64(number("total_input_tokens")), r.Completed, spreadOf(object.Get("input_lens")))
	r.Output = lengthOf(int64(number("total_output_tokens")), r.Completed, spreadOf(object.Get("output_lens")))
	r.judgeFailures(servingFailures)
	r.readFigures(object)
	r.setFigure("accept_length", number("accept_length"))
	r.tracePercentiles()
	return nil
}

// readHeading reads the load, the model and the API from benchmark_serving.py's keys.
func (r *Run) readHeading(object gjson.Result) error {
	if concurrency, rate := object.Get("max_concurrency"), object.Get("request_rate"); concurrency.Exists() || rate.Exists() {
		burstiness := 1.0 // a client that has no such setting draws Poisson arrivals
		if given := object.Get("burstiness"); given.Exists() || r.Source == Native {
			burstiness = given.Float()
		}
		r.Pace = newPace(int(concurrency.Float()), rate.Float(), burstiness)
		r.Pace.Stages = len(r.Stages)
	}
	r.setWork("model", object.Get("model_id").String())
	r.setWork("api", apiOfBackend[object.Get("backend").String()])
	return checkNumbers(object, "max_concurrency")
}

// readRow reads the per-GPU row that InferenceX derives from a fixed-length result.
func (r *Run) readRow(object gjson.Result) error {
	if err := r.readJob(object, Row); err != nil {
		return err
	}
	r.setWork("scenario_type", "fixed-seq-len")
	r.setWork("isl", object.Get("isl").String())
	r.setWork("osl", object.Get("osl").String())
	r.readFigures(object)
	decodeGPUs := cmp.Or(object.Get("num_decode_gpu").Float(), float64(r.GPUs))
	r.setFigure("total_token_throughput", object.Get("tput_per_gpu").Float()*float64(r.GPUs))
	r.setFigure("output_throughput", object.Get("output_tput_per_gpu").Float()*decodeGPUs)
	r.tracePercentiles()
	return nil
}

// readAgentic reads InferenceX's aggregate of an agentic replay.
func (r *Run) readAgentic(object gjson.Result) error {
	if err := r.readJob(object, Agentic); err != nil {
		return err
	}
	measured := object.Get("request_metrics")
	number := func(path string) float64 { return measured.Get(path).Float() }
	r.setWork("scenario_type", "agentic-coding")
	r.setWork("hf_dataset", object.Get("dataset.hf_dataset_name").String())
	r.Duration = seconds(number("throughput.duration_seconds"))
	r.Completed = max(int(object.Get("num_requests_successful").Int()), 0)
	r.Failed = max(int(object.Get("request_accounting.records_error_dropped").Int()), 0)
	r.Input = Length{finite(number("tokens.input.mean")), finite(number("tokens.input.std"))}
	r.Output = Length{finite(number("tokens.output_actual.mean")), finite(number("tokens.output_actual.std"))}
	r.judgeFailures(agenticFailures)
	r.setFigure("output_throughput", number("throughput.output.tokens_per_second"))
	r.setFigure("total_token_throughput", number("throughput.total.tokens_per_second"))
	r.setFigure("cache_hit_rate", object.Get("server_metrics.cache.overall_cache_hit_rate").Float())
	for _, latency := range []string{"ttft", "tpot", "e2el"} { // its "itl" is TPOT again
		for key, statistic := range map[string]string{"mean": "mean", "std": "std", "p50": "median", "p75": "p75", "p90": "p90", "p95": "p95"} {
			r.setFigure(statistic+"_"+latency+"_ms", 1000*number("latency."+latency+"."+key))
		}
	}
	r.tracePercentiles()
	return nil
}

// readJob reads what both of InferenceX's formats say of the deployment.
func (r *Run) readJob(object gjson.Result, source Source) error {
	if err := checkNumbers(object, "conc", "tp", "tput_per_gpu", "output_tput_per_gpu"); err != nil {
		return err
	}
	count := func(key string) int { return int(object.Get(key).Int()) }
	r.Source, r.Pace = source, newPace(count("conc"), 0, 0)
	r.setWork("model", object.Get("model").String())
	r.GPUs = cmp.Or(count("num_prefill_gpu")+count("num_decode_gpu"), count("tp")*max(count("pp"), 1)*max(count("pcp_size"), 1))
	if r.GPUs <= 0 {
		return errors.New("it does not say how many GPUs were used: it needs tp, or num_prefill_gpu and num_decode_gpu")
	}
	for key, value := range object.ForEach {
		if !isJobKey(key.Str) {
			continue
		}
		if value.IsObject() {
			value = value.Get("name")
		}
		r.setLabel(key.Str, value.String())
	}
	return nil
}

// readFigures reads throughputs, and latencies in milliseconds or in a row's seconds.
func (r *Run) readFigures(object gjson.Result) {
	whole := object.Get("mean_ttft_ms").Float() < 0 // TensorRT-LLM's placeholder, from which it works out TPOT too
	for key, value := range object.ForEach {
		name := strings.Clone(sglangNames.Replace(key.Str)) // or it would keep the whole file in memory
		switch match := latencyKey.FindStringSubmatch(name); {
		case match != nil && whole && match[2] != "e2el":
		case match != nil && match[3] == "":
			r.setFigure(name+"_ms", 1000*value.Float())
		case match != nil, name == "output_throughput", name == "total_token_throughput", name == "request_throughput":
			r.setFigure(name, value.Float())
		}
	}
}

// tracePercentiles fills Percentiles from the few that a file lists.
func (r *Run) tracePercentiles() {
	for name, millis := range r.Figures {
		statistic, latency, _ := strings.Cut(strings.TrimSuffix(name, "_ms"), "_")
		if percent, ok := percentOf(statistic); ok {
			r.Percentiles[latency] = append(r.Percentiles[latency], Percentile{percent, millis})
		}
	}
	for _, trace := range r.Percentiles {
		slices.SortFunc(trace, func(a, b Percentile) int { return cmp.Compare(a.Percent, b.Percent) })
	}
}

// checkNumbers refuses what would otherwise read as 0. A number in quotes is a number.
func checkNumbers(object gjson.Result, keys ...string) error {
	for _, key := range keys {
		value := object.Get(key)
		if n, err := strconv.ParseFloat(value.String(), 64); value.Type != gjson.Null && (err != nil || n < 0) {
			return fmt.Errorf("%s is %s, which is not a count or a rate", key, printable(value.Raw))
		}
	}
	return nil
}

func (r *Run) setWork(name, value string) {
	if value = strings.TrimSpace(value); value != "" {
		r.Work[name] = printable(value)
	}
}

func newPace(concurrency int, rate, burstiness float64) Pace {
	if finite(rate) <= 0 {
		return Pace{Concurrency: max(concurrency, 0)}
	}
	return Pace{Concurrency: max(concurrency, 0), Rate: rate, Burstiness: finite(burstiness)}
}

func finite(v float64) float64 {
	if math.IsInf(v, 0) || math.IsNaN(v) {
		return 0
	}
	return v
}

func lengthOf(total int64, requests int, stdDev float64) Length {
	return Length{finite(float64(total) / float64(requests)), stdDev}
}

// spreadOf returns the standard deviation of a list of numbers.
func spreadOf(list gjson.Result) float64 {
	var n, sum, squares float64
	for _, item := range list.ForEach {
		n, sum, squares = n+1, sum+item.Num, squares+item.Num*item.Num
	}
	return finite(math.Sqrt(n*squares-sum*sum) / n)
}
