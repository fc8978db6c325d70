package loadgen

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// Figure returns one statistic by name, and whether the run has it.
//
// A latency's name is mean, median, std, min, max or a percentile such as p99.9, then "_",
// then ttft, tpot, itl, e2el, first_answer, token_time or slot_wait. It is in milliseconds.
//
// These are per second: request_throughput, output_throughput, total_token_throughput,
// steady_output_throughput (while the load was fully on) and request_goodput.
// These are shares from 0 to 1: error_rate, good_rate, cache_hit_rate and
// ideal_cache_hit_rate. These are in tokens: tokens_per_event and accept_length.
func (r *Result) Figure(name string) (value float64, ok bool) {
	f, known := findFigure(name)
	if !known {
		return 0, false
	}
	if value, ok = f.read(r); !ok {
		return 0, false
	}
	return value, true
}

// Meets reports whether a valid result meets an objective: comparisons of a [Result.Figure]
// with a limit, joined by commas, such as "p99_ttft<=500ms,output_throughput>=1000".
// A statistic that the run lacks does not meet it, and nor does an invalid run.
// An error means that the objective is malformed, whatever the result.
func (r *Result) Meets(objective string) (bool, error) {
	met := r.Valid()
	for text := range strings.SplitSeq(objective, ",") {
		holds, err := r.satisfies(strings.TrimSpace(text))
		if err != nil {
			return false, fmt.Errorf("objective %q: %w", text, err)
		}
		met = met && holds
	}
	return met, nil
}

var comparison = regexp.MustCompile(`^([\w.]+)\s*(<=|>=|<|>)\s*(\S+)$`)

func (r *Result) satisfies(text string) (bool, error) {
	parts := comparison.FindStringSubmatch(text)
	if parts == nil {
		return false, fmt.Errorf("write a figure, one of <= < >= >, and a limit, such as %s", "p99_ttft<=500ms")
	}
	name, operator := parts[1], parts[2]
	f, known := findFigure(name)
	if !known {
		return false, fmt.Errorf("there is no figure %q: use one such as p99_ttft, mean_tpot, median_e2el, output_throughput or error_rate", name)
	}
	limit, err := f.parseLimit(name, parts[3])
	if err != nil {
		return false, err
	}
	value, ok := f.read(r)
	holds := value == limit && strings.HasSuffix(operator, "=") ||
		value < limit && operator[0] == '<' || value > limit && operator[0] == '>'
	return ok && holds, nil
}

type figure struct {
	read    func(*Result) (float64, bool)
	latency bool
}

func (f figure) parseLimit(name, text string) (float64, error) {
	if f.latency && !strings.HasSuffix(name, "_ms") {
		limit, err := time.ParseDuration(text)
		if err != nil {
			return 0, fmt.Errorf("%q is not a time: give one with its unit, such as 500ms or 2s", text)
		}
		return millis(limit), nil
	}
	if limit, err := time.ParseDuration(text); err == nil && f.latency {
		return millis(limit), nil
	}
	number, percent := strings.CutSuffix(text, "%")
	limit, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(limit) || percent && !strings.HasSuffix(name, "_rate") {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	if percent {
		limit /= 100
	}
	return limit, nil
}

func findFigure(name string) (figure, bool) {
	if read, ok := plainFigures[name]; ok {
		return figure{read: read}, true
	}
	statisticName, latencyName, _ := strings.Cut(strings.TrimSuffix(name, "_ms"), "_")
	statistic, ok := findStatistic(statisticName)
	for i, latency := range new(Histograms).latencies() {
		if ok && latency.name == latencyName {
			return figure{latency: true, read: func(r *Result) (float64, bool) {
				h := *r.latencies()[i].histogram
				return statistic(h), h.Count() > 0
			}}, true
		}
	}
	return figure{}, false
}

type latencies = *metrics.Histogram[time.Duration]

func findStatistic(name string) (inMillis func(latencies) float64, ok bool) {
	switch name {
	case "mean":
		return func(h latencies) float64 { return millis(h.Mean()) }, true
	case "std":
		return func(h latencies) float64 { return millis(h.StdDev()) }, true
	case "min":
		name = "p0"
	case "median":
		name = "p50"
	case "max":
		name = "p100"
	}
	number, ok := strings.CutPrefix(name, "p")
	percentile, err := strconv.ParseFloat(number, 64)
	return func(h latencies) float64 { return millis(h.Quantile(percentile / 100)) },
		ok && err == nil && percentile >= 0 && percentile <= 100
}

var plainFigures = map[string]func(*Result) (float64, bool){
	"request_throughput":       func(r *Result) (float64, bool) { return r.RequestThroughput(), r.Duration > 0 },
	"output_throughput":        func(r *Result) (float64, bool) { return r.OutputThroughput(), r.Duration > 0 },
	"total_token_throughput":   func(r *Result) (float64, bool) { return r.TotalThroughput(), r.Duration > 0 },
	"steady_output_throughput": func(r *Result) (float64, bool) { return r.Timeline.steadyThroughput() },
	"request_goodput": func(r *Result) (float64, bool) {
		return r.perSecond(int64(r.Good)), r.Duration > 0 && r.Settings.Goodput != Limits{}
	},
	"good_rate": func(r *Result) (float64, bool) {
		rate, ok := ratio(r.Good, r.Completed+r.Failed)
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
