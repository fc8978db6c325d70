package scrape

import (
	"cmp"
	"strings"
)

// These are histograms, in seconds. As with the other names, the engines come before what stands in front of them.
var (
	ttftNames = []string{
		"vllm:time_to_first_token_seconds", "sglang:time_to_first_token_seconds", "trtllm_time_to_first_token_seconds",
		"dynamo_frontend_time_to_first_token_seconds", "litellm_llm_api_time_to_first_token_metric",
	}
	queueTimeNames = []string{"vllm:request_queue_time_seconds", "sglang:queue_time_seconds", "trtllm_request_queue_time_seconds"}
	gapNames       = []string{
		"vllm:inter_token_latency_seconds", "vllm:time_per_output_token_seconds", "sglang:inter_token_latency_seconds",
		"trtllm_time_per_output_token_seconds",
	}
)

const (
	// Dynamo's frontend has this gauge for each worker.
	workerGapName = "dynamo_frontend_worker_last_inter_token_latency_seconds"
	// llama.cpp has no histogram. This is the time from a request's getting a slot to its first token.
	promptTimeName = "llamacpp:prompt_seconds_total"
)

// These labels tell one worker from another of its kind.
var workerLabels = []string{"engine", "dp_rank", "worker_id", "worker", "pod", "instance"}

// Inside is what the pages say of where the time went. Times are mean seconds, and zero where unknown.
type Inside struct {
	TTFT, QueueTime float64
	Prefill         float64 // from a place in the batch to the first token, where TTFT is unknown
	AtGateway       bool    // TTFT was timed by LiteLLM, for want of the engine's own
	// EngineQueue is whether Summary.Queued is an engine's. Dynamo's frontend counts prefill as waiting.
	EngineQueue bool
	// Gaps has each worker's time between tokens, and Running its requests in the batch, by name.
	Gaps, Running map[string]float64
	GapsSampled   bool // Gaps are from a few single gaps, which may have been stalls
}

// Inside leaves out any histogram that did not count about so many requests, since it then
// covers only some workers, or both halves of a disaggregated server, or other clients.
func (s *Summary) Inside(requests int) Inside {
	growth := engineTable{}
	for _, series := range s.Series {
		growth.add(series.URL, reading{series.Name, series.Labels, true, series.Total})
	}
	totals, _, _ := growth.byName()
	mean := func(names []string) float64 {
		for _, name := range names {
			if count := totals[name+"_count"]; count >= max(0.75*float64(requests), 1) && count <= 1.5*float64(requests) {
				return totals[name+"_sum"] / count
			}
		}
		return 0
	}
	in := Inside{
		TTFT: mean(ttftNames), QueueTime: mean(queueTimeNames), Prefill: totals[promptTimeName] / float64(max(requests, 1)),
		AtGateway:   mean(ttftNames[:len(ttftNames)-1]) == 0,
		EngineQueue: first(totals, queuedNames[:len(queuedNames)-1]) != nil && s.Queued != nil,
		Gaps:        s.byWorker(workerGapName), GapsSampled: true,
	}
	for _, name := range runningNames {
		in.Running = s.byWorker(name)
		if len(in.Running) > 0 {
			break
		}
	}
	for _, name := range gapNames {
		gaps, counts := s.byWorker(name+"_sum"), s.byWorker(name+"_count")
		for worker, count := range counts {
			gaps[worker] /= max(count, 1)
			if count == 0 {
				delete(gaps, worker)
			}
			// One that gave first tokens and no others does only prefill, and rightly holds few requests.
			if count == 0 && s.byWorker(ttftNames[0] + "_count")[worker] > 0 {
				delete(in.Running, worker)
			}
		}
		if len(gaps) > 1 {
			in.Gaps, in.GapsSampled = gaps, false
		}
	}
	return in
}

// byWorker returns a counter's growth or a gauge's mean for each worker, leaving out prefill
// workers. It returns nothing if they serve several models.
func (s *Summary) byWorker(name string) map[string]float64 {
	values, models := map[string]float64{}, map[string]bool{}
	for _, series := range s.Series {
		if series.Name != name || series.Labels["worker_type"] == "prefill" || series.Labels["engine_type"] == "prefill" {
			continue
		}
		worker := strings.TrimSuffix(strings.Replace(series.URL, trtllmPath, usualPath, 1), usualPath)
		for _, label := range workerLabels {
			if value := series.Labels[label]; value != "" && value != "none" {
				worker += " " + label + "=" + value
			}
		}
		values[worker] = max(values[worker], cmp.Or(series.Total, series.Avg)) // ranks repeat their engine's value
		models[series.Labels["model_name"]] = true
	}
	if len(models) > 1 {
		return nil
	}
	return values
}
