package loadgen

import (
	"slices"
	"strconv"
	"strings"
)

// Figure returns one statistic by name, and whether the run has it.
//
// A latency's name is mean, median, std, min, max or a percentile such as p99.9, then "_",
// then ttft, tpot, itl, e2el, first_answer, token_time or slot_wait. It is in milliseconds.
// With "felt_" before the latency, as in p99_felt_ttft, it is the one that [Result.Check] judges.
//
// These are per second: request_throughput, output_throughput, input_throughput (tokens),
// total_token_throughput, inputs_per_second (texts embedded or ranked),
// steady_output_throughput (while the load was fully on) and request_goodput.
// These are shares from 0 to 1: error_rate, good_rate, cache_hit_rate and
// ideal_cache_hit_rate. These are in tokens: tokens_per_event and accept_length.
// These are in the currency of Config.GPUPrice, and each bears the whole cost:
// cost_per_million_tokens and cost_per_million_output_tokens.
// These need a valid [Power]: avg_power_w (of one GPU), avg_total_gpu_power_w, total_gpu_energy_j, and
// joules_per_ followed by successful_query, input_token, output_token or total_token, each bearing all the energy.
func (r *Result) Figure(name string) (value float64, ok bool) {
	f, known := findFigure(name, false)
	if !known {
		return 0, false
	}
	if value, ok = f.read(r); !ok {
		return 0, false
	}
	return value, true
}

// A figure is a way to read one statistic from a result.
type figure struct {
	read    func(*Result) (float64, bool)
	latency bool // it is in milliseconds

	histogram string  // the name of a latency's
	quantile  float64 // from 0 to 1, if it is a percentile
}

// findFigure looks a name up. If felt is set, a latency is the felt one even if its name does not say so.
func findFigure(name string, felt bool) (figure, bool) {
	if read, ok := plainFigures[name]; ok {
		return figure{read: read}, true
	}
	statisticName, latency, _ := strings.Cut(strings.TrimSuffix(name, "_ms"), "_")
	latency, saysFelt := strings.CutPrefix(latency, "felt_")
	statistic, quantile, known := findStatistic(statisticName)
	if !known || !slices.ContainsFunc(new(Histograms).latencies(), func(l namedLatency) bool { return l.name == latency }) {
		return figure{}, false
	}
	return figure{latency: true, histogram: latency, quantile: quantile, read: func(r *Result) (float64, bool) {
		s := sample{exact: r.latency(latency)}
		if felt || saysFelt {
			s = r.feltSample(latency)
		}
		return millis(statistic(s)), r.latency(latency).Count() > 0
	}}, true
}

func findStatistic(name string) (inNanoseconds func(sample) float64, quantile float64, ok bool) {
	switch name {
	case "mean":
		return sample.mean, 0, true
	case "std":
		return func(s sample) float64 { return s.exact.StdDev() }, 0, true
	case "min":
		name = "p0"
	case "median":
		name = "p50"
	case "max":
		name = "p100"
	}
	number, ok := strings.CutPrefix(name, "p")
	percentile, err := strconv.ParseFloat(number, 64)
	return func(s sample) float64 { return s.quantile(percentile / 100) }, percentile / 100,
		ok && err == nil && percentile >= 0 && percentile <= 100
}

var plainFigures = map[string]func(*Result) (float64, bool){
	"request_throughput":     func(r *Result) (float64, bool) { return r.RequestThroughput(), r.Duration > 0 },
	"output_throughput":      func(r *Result) (float64, bool) { return r.OutputThroughput(), r.Duration > 0 && !r.Batched() },
	"input_throughput":       func(r *Result) (float64, bool) { return r.perSecond(r.InputTokens), r.Duration > 0 },
	"inputs_per_second":      func(r *Result) (float64, bool) { return r.perSecond(r.Tokens.Inputs), r.Tokens.Inputs > 0 },
	"total_token_throughput": func(r *Result) (float64, bool) { return r.TotalThroughput(), r.Duration > 0 },
	"steady_output_throughput": func(r *Result) (float64, bool) {
		rate, ok := r.Timeline.steadyThroughput()
		return rate, ok && !r.Batched()
	},
	"request_goodput": func(r *Result) (float64, bool) {
		return r.perSecond(int64(r.Good)), r.Duration > 0 && r.Settings.Goodput != Limits{}
	},
	"good_rate": func(r *Result) (float64, bool) {
		rate, ok := ratio(r.Good, r.due()-r.felt.Undecided)
		return rate, ok && r.Settings.Goodput != Limits{}
	},
	"error_rate":           func(r *Result) (float64, bool) { return ratio(r.Failed, r.Completed+r.Failed) },
	"ideal_cache_hit_rate": func(r *Result) (float64, bool) { return ratio(r.Tokens.IdealCached, r.InputTokens) },
	"cache_hit_rate": func(r *Result) (float64, bool) {
		if r.Tokens.CacheReported {
			return ratio(r.Tokens.Cached, r.InputTokens)
		}
		return optional(r.Server.Metrics.PrefixHitRate)
	},
	"tokens_per_event": func(r *Result) (float64, bool) {
		perEvent, ok := ratio(r.OutputTokens, r.Tokens.Events)
		return perEvent, ok && !r.Settings.NoStream
	},
	"accept_length": func(r *Result) (float64, bool) {
		if r.Tokens.SpeculativeSteps > 0 {
			return ratio(float64(r.Tokens.Speculated), r.Tokens.SpeculativeSteps)
		}
		return optional(r.Server.Metrics.AcceptLength)
	},

	"cost_per_million_tokens":        func(r *Result) (float64, bool) { return r.costPerMillion(r.TotalThroughput()) },
	"cost_per_million_output_tokens": func(r *Result) (float64, bool) { return r.costPerMillion(r.OutputThroughput()) },

	"total_gpu_energy_j":          func(r *Result) (float64, bool) { return r.joulesOver(1) },
	"avg_total_gpu_power_w":       func(r *Result) (float64, bool) { return r.joulesOver(r.powerSeconds()) },
	"avg_power_w":                 (*Result).wattsPerGPU,
	"joules_per_successful_query": func(r *Result) (float64, bool) { return r.joulesPer(int64(r.Completed)) },
	"joules_per_input_token":      func(r *Result) (float64, bool) { return r.joulesPer(r.InputTokens) },
	"joules_per_output_token":     func(r *Result) (float64, bool) { return r.joulesPer(r.OutputTokens) },
	"joules_per_total_token":      func(r *Result) (float64, bool) { return r.joulesPer(r.InputTokens + r.OutputTokens) },
}

// costPerMillion is unknown for a shard, which saw only a part of what the GPUs served.
func (r *Result) costPerMillion(tokensPerSecond float64) (float64, bool) {
	hourly := r.Settings.GPUPrice * float64(r.Settings.GPUs)
	return hourly * 1e6 / (3600 * tokensPerSecond), hourly > 0 && tokensPerSecond > 0 && r.Settings.Shard.Count <= 1
}

func ratio[T int | int64 | float64](part, whole T) (float64, bool) {
	return float64(part) / float64(whole), whole > 0
}

func optional(value *float64) (float64, bool) {
	if value == nil {
		return 0, false
	}
	return *value, true
}
