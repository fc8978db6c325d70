package loadgen

import (
	"slices"
	"strings"
)

var generalAdvice = map[Cause]string{
	CauseQueueing:            "let the server run more requests at once, add replicas, or lower the load",
	CausePrefillInterference: "take prompts in smaller chunks, or run prefill on workers of its own",
	CauseKVPressure:          "give the KV cache more memory, quantize it, or run fewer requests at once",
	CauseCacheMisses:         "see that prefix caching is on and has room, and that the router keeps a conversation on one worker",
	CauseImbalance:           "compare that worker's hardware, settings and other load with the rest, and route by load",
	CauseOutsideTheEngine:    "measure the engine directly, then look at the gateway's CPU, tokenizing and the network",
	CauseOutage:              "look in the server's log at that time for a crash, a restart, compiling or a lack of memory",
}

// A product is a server that is known by the start of its metrics' names, or by the owner of its model.
type product struct {
	name, prefix, owner string
	flags               map[Cause]string
}

// Those that stand in front of an engine come first.
var products = []product{
	{"LiteLLM", "litellm_", "", map[Cause]string{CauseOutsideTheEngine: "raise --num_workers"}},
	{"Dynamo", "dynamo_", "", map[Cause]string{
		CauseCacheMisses:      "use --router-mode kv",
		CauseImbalance:        "use --router-mode kv or least-loaded",
		CauseOutsideTheEngine: "run more frontends",
		CauseOutage:           "--migration-limit moves requests off a worker that dies",
	}},
	{"vLLM", "vllm:", "vllm", map[Cause]string{
		CauseQueueing:            "raise --max-num-seqs, or --max-num-batched-tokens if prompts are long",
		CausePrefillInterference: "use --enable-chunked-prefill, and lower --max-num-batched-tokens",
		CauseKVPressure:          "raise --gpu-memory-utilization, use --kv-cache-dtype fp8, or lower --max-num-seqs",
		CauseCacheMisses:         "use --enable-prefix-caching, and raise --gpu-memory-utilization",
		CauseOutsideTheEngine:    "raise --api-server-count",
	}},
	{"SGLang", "sglang:", "sglang", map[Cause]string{
		CauseQueueing:            "raise --max-running-requests",
		CausePrefillInterference: "lower --chunked-prefill-size, and use --enable-mixed-chunk",
		CauseKVPressure:          "raise --mem-fraction-static or --schedule-conservativeness, or use --kv-cache-dtype fp8_e4m3",
		CauseCacheMisses:         "leave out --disable-radix-cache, and raise --mem-fraction-static",
		CauseImbalance:           "try another --load-balance-method",
		CauseOutsideTheEngine:    "raise --tokenizer-worker-num",
	}},
	{"TensorRT-LLM", "trtllm_", "tensorrt_llm", map[Cause]string{
		CauseQueueing:            "raise --max_batch_size, or --max_num_tokens if prompts are long",
		CausePrefillInterference: "use --enable_chunked_prefill, and lower --max_num_tokens",
		CauseKVPressure:          "raise --free_gpu_memory_fraction, use --kv_cache_dtype fp8, or lower --max_batch_size",
		CauseCacheMisses:         "set kv_cache_config.enable_block_reuse, and raise --free_gpu_memory_fraction",
		CauseOutsideTheEngine:    "raise --num_postprocess_workers",
	}},
	{"llama.cpp", "llamacpp:", llamaOwner, map[Cause]string{
		CauseQueueing:            "raise --parallel, and --ctx-size with it",
		CausePrefillInterference: "lower --batch-size",
		CauseKVPressure:          "raise --ctx-size, or lower --parallel",
		CauseCacheMisses:         "leave out --no-cache-prompt, and raise --cache-ram or --parallel",
	}},
}

// advice adds the flags of each product that the server has shown itself to be.
func (s *ServerStats) advice(cause Cause) string {
	advice := generalAdvice[cause]
	for _, p := range products {
		named := func(series ServerSeries) bool { return strings.HasPrefix(series.Name, p.prefix) }
		if p.flags[cause] != "" && (s.Owner != "" && s.Owner == p.owner || slices.ContainsFunc(s.Metrics.Series, named)) {
			advice += " (" + p.name + ": " + p.flags[cause] + ")"
		}
	}
	return advice
}
