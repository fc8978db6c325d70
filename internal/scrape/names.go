package scrape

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
	}
	acceptLengthRatios = []ratio{
		// vLLM leaves out the token that every step yields whatever becomes of the draft.
		{part: "vllm:spec_decode_num_accepted_tokens_total", whole: "vllm:spec_decode_num_drafts_total", plus: 1},
		{part: "sglang:generation_tokens_total", whole: "sglang:spec_verify_calls_total"},
	}
	// These hold only the latest value, so they are used when there are no counters.
	acceptLengthNames = []string{
		"sglang:spec_accept_length", "trtllm_spec_decode_acceptance_length", "trtllm_avg_decoded_tokens_per_iter",
	}
)

// A ratio is a figure made from the growth of two counters: part / whole + plus.
type ratio struct {
	part, whole string
	plus        float64
}
