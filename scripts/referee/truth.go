//go:build linux

package main

import (
	"slices"
	"time"
)

// truth holds what the server really did, in milliseconds.
type truth struct {
	ttft, tpot, itl, e2el []float64
	tokens, peak          int
	start, end            time.Time
}

func (t *truth) add(s *stream) {
	t.ttft = append(t.ttft, ms(s.first.Sub(s.arrived)))
	t.e2el = append(t.e2el, ms(s.last.Sub(s.arrived)))
	if s.tokens > 1 {
		t.tpot = append(t.tpot, ms(s.last.Sub(s.first))/float64(s.tokens-1))
	}
	t.tokens += s.tokens
	if t.start.IsZero() || s.arrived.Before(t.start) {
		t.start = s.arrived
	}
	t.end = s.last
}

// summary uses the key names of benchmark_serving.py's result file.
func (t *truth) summary() map[string]float64 {
	out := map[string]float64{
		"completed":           float64(len(t.ttft)),
		"total_output_tokens": float64(t.tokens),
		"peak_concurrency":    float64(t.peak),
		"duration":            t.end.Sub(t.start).Seconds(),
	}
	if t.tokens > 0 {
		out["output_throughput"] = float64(t.tokens) / out["duration"]
	}
	for name, values := range map[string][]float64{"ttft": t.ttft, "tpot": t.tpot, "itl": t.itl, "e2el": t.e2el} {
		if len(values) == 0 {
			continue
		}
		slices.Sort(values)
		var sum float64
		for _, v := range values {
			sum += v
		}
		out["mean_"+name+"_ms"] = sum / float64(len(values))
		out["median_"+name+"_ms"] = percentile(values, 50)
		out["p99_"+name+"_ms"] = percentile(values, 99)
	}
	return out
}

// percentile interpolates linearly between the ranks of sorted values, as numpy does.
func percentile(sorted []float64, p float64) float64 {
	rank := p / 100 * float64(len(sorted)-1)
	lo := int(rank)
	hi := min(lo+1, len(sorted)-1)
	return sorted[lo] + (rank-float64(lo))*(sorted[hi]-sorted[lo])
}

func ms(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
