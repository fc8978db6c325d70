package scrape

import (
	"maps"
	"testing"
)

func TestInsideTrustsOnlyWhatCoversTheRun(t *testing.T) {
	worker := func(url string, firsts, ttft, gaps, running float64) []Series {
		return []Series{
			{URL: url, Name: "vllm:time_to_first_token_seconds_count", Total: firsts},
			{URL: url, Name: "vllm:time_to_first_token_seconds_sum", Total: firsts * ttft},
			{URL: url, Name: "vllm:inter_token_latency_seconds_count", Total: gaps},
			{URL: url, Name: "vllm:inter_token_latency_seconds_sum", Total: gaps / 100},
			{URL: url, Name: "vllm:num_requests_running", Avg: running},
		}
	}
	for name, test := range map[string]struct {
		series  []Series
		ttft    float64
		running map[string]float64
	}{
		"all workers":        {append(worker("a", 50, 1, 500, 4), worker("b", 50, 3, 500, 9)...), 2, map[string]float64{"a": 4, "b": 9}},
		"an idle worker":     {append(worker("a", 100, 1, 500, 9), worker("b", 0, 0, 0, 0)...), 1, map[string]float64{"a": 9, "b": 0}},
		"one worker of two":  {worker("a", 50, 1, 500, 4), 0, map[string]float64{"a": 4}},
		"prefill and decode": {append(worker("a", 100, 1, 0, 1), worker("b", 100, 1, 500, 30)...), 0, map[string]float64{"b": 30}},
	} {
		summary := Summary{Series: test.series}
		if got := summary.Inside(100); got.TTFT != test.ttft || !maps.Equal(got.Running, test.running) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	frontend := Summary{Queued: &Gauge{Mean: 9}, Series: []Series{{Name: "dynamo_frontend_queued_requests", Avg: 9}}}
	if frontend.Inside(100).EngineQueue {
		t.Error("Dynamo's frontend counts prefill as waiting, so its queue is not the engine's")
	}
}
