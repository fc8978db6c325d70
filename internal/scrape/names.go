package scrape

import (
	"slices"
	"strconv"
)

// What each server calls each figure. The first name that is present wins, so the engines come
// before Dynamo's frontend, which counts the same requests again.
var (
	runningNames = []string{
		"vllm:num_requests_running", "sglang:num_running_reqs", "trtllm_num_requests_running", "llamacpp:requests_processing",
		"dynamo_frontend_active_requests", "dynamo_frontend_inflight_requests",
	}
	queuedNames = []string{
		"vllm:num_requests_waiting", "sglang:num_queue_reqs", "trtllm_num_requests_waiting", "llamacpp:requests_deferred",
		"dynamo_frontend_queued_requests",
	}
	kvUsageNames = []string{
		"vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc", "sglang:token_usage", "trtllm_kv_cache_utilization",
		"llamacpp:kv_cache_usage_ratio",
	}
	preemptionNames = []string{"vllm:num_preemptions_total", "sglang:num_retracted_requests_total"}

	prefixHitRatios = []ratio{
		{part: "vllm:prefix_cache_hits_total", whole: "vllm:prefix_cache_queries_total"},
		{part: "vllm:gpu_prefix_cache_hits_total", whole: "vllm:gpu_prefix_cache_queries_total"},
		{part: "sglang:cached_tokens_total", whole: "sglang:prompt_tokens_total"},
		{part: "trtllm_prompt_cached_tokens_total", whole: "trtllm_prompt_tokens_total"},
		{part: "dynamo_frontend_cached_tokens_sum", whole: "dynamo_frontend_input_sequence_tokens_sum"},
		{part: "llamacpp:prompt_tokens_cached_total", whole: "llamacpp:prompt_tokens_total", partOutside: true},
	}
	acceptLengthRatios = []ratio{
		// vLLM leaves out the token that every step yields whatever becomes of the draft.
		{part: "vllm:spec_decode_num_accepted_tokens_total", whole: "vllm:spec_decode_num_drafts_total", plus: 1},
		{part: "sglang:generation_tokens_total", whole: "sglang:spec_verify_calls_total"},
		{part: "llamacpp:spec_decode_num_accepted_tokens_total", whole: "llamacpp:spec_decode_num_drafts_total", plus: 1},
	}
	// These hold only the latest value, so they are used when there are no counters.
	prefixHitNames    = []string{"sglang:cache_hit_rate"}
	acceptLengthNames = []string{
		"sglang:spec_accept_length", "trtllm_spec_decode_acceptance_length", "trtllm_avg_decoded_tokens_per_iter",
	}

	blockSizeNames = []string{"sglang:page_size", "trtllm_kv_cache_tokens_per_block", "dynamo_frontend_model_kv_cache_block_size"}
	// These are labels, and the first with a number wins: vLLM can match prefixes in finer steps than its blocks.
	blockSizeLabels = map[string][]string{
		"vllm:cache_config_info":   {"cache_hit_alignment_tokens", "prefix_match_unit", "block_size"},
		"sglang:cache_config_info": {"page_size"},
	}
)

// A ratio is a figure made from the growth of two counters: part / whole + plus.
type ratio struct {
	part, whole string
	plus        float64
	partOutside bool // the counter named whole leaves the part out
}

// makesFigure reports whether a figure is made from this counter.
func makesFigure(name string) bool {
	uses := func(r ratio) bool { return r.part == name || r.whole == name }
	return slices.Contains(preemptionNames, name) ||
		slices.ContainsFunc(prefixHitRatios, uses) || slices.ContainsFunc(acceptLengthRatios, uses)
}

// blockSize returns the tokens in a block of the prefix cache, or 0 if the reading does not tell.
func (r reading) blockSize() int {
	if slices.Contains(blockSizeNames, r.name) {
		return int(min(r.value, 1<<30))
	}
	for _, label := range blockSizeLabels[r.name] {
		if size, err := strconv.Atoi(r.labels[label]); err == nil {
			return size
		}
	}
	return 0
}
