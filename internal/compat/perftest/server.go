package perftest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// StartLimit returns how long the server has to become healthy.
func (t Test) StartLimit() time.Duration {
	switch {
	case t.Model == "kimi_k3" || strings.HasPrefix(t.Model, "qwen3.8_") && strings.HasSuffix(t.Model, "_mtp"):
		return 90 * time.Minute
	case strings.HasPrefix(t.Model, "nemotron_3"):
		return time.Hour
	case t.Model == miniMax:
		return 30 * time.Minute
	}
	return 10 * time.Minute
}

// AllowsEOS reports whether replies may end early, as they do under speculative decoding.
func (t Test) AllowsEOS() bool {
	return t.Model == "deepseek_v4_pro_base_fp8" || strings.HasSuffix(t.Model, "_mtp") || strings.Contains(t.Model, "_eagle3")
}

// UsesArticles reports whether the harness sends CNN/DailyMail's text in place of random ids.
func (t Test) UsesArticles() bool { return strings.HasPrefix(t.Model, "nemotron_3") && t.AllowsEOS() }

// UsesChat reports whether the harness calls the chat API.
func (t Test) UsesChat() bool { return strings.HasPrefix(t.Model, "nemotron_3_nano_omni") }

const miniMax = "minimax_m3_fp4"

// Env returns the variables, as NAME=value, for one server that takes tests of one deployment.
// SERVER_CONFIG is the content of trtllm-serve's --config file.
func Env(tests []Test) (env []string) {
	t, isl, osl, longest, concurrency := tests[0], 0, 0, 0, 0
	for _, test := range tests {
		for _, run := range test.Runs {
			isl, osl, longest = max(isl, run.ISL), max(osl, run.OSL), max(longest, run.ISL+run.OSL)
		}
		concurrency = max(concurrency, test.Concurrency)
	}
	const contextMargin = 256
	batch, tokens, length := number(t.labels["maxbs"], 512), number(t.labels["maxnt"], 2048), longest+contextMargin
	share, _ := strconv.ParseFloat(cmp.Or(t.labels["kv_frac"], "0.9"), 64)
	dtype, backend := t.labels["kv_cache_dtype"], t.labels["moe"]
	type object = map[string]any
	cache := object{}
	config := object{
		"max_batch_size": batch, "max_num_tokens": tokens,
		"tensor_parallel_size": t.TP, "pipeline_parallel_size": t.PP,
		"print_iter_log": true, "cuda_graph_config": object{"enable_padding": true}, "kv_cache_config": cache,
	}
	if t.Model == miniMax { // other models' own settings change too often to keep here
		share, dtype, backend = 0.6, cmp.Or(dtype, "fp8"), cmp.Or(backend, "CUTLASS")
		length, cache["enable_block_reuse"] = max(4096, (longest+1023)/1024*1024), false
		maps.Copy(config, object{
			"enable_attention_dp": true, "trust_remote_code": true, "max_seq_len": length,
			"enable_chunked_prefill":  isl > tokens,
			"sparse_attention_config": object{"algorithm": "minimax_m3", "implementation": "msa"},
		})
	}
	cache["free_gpu_memory_fraction"], cache["dtype"] = share, cmp.Or(dtype, "auto")
	if backend != "" {
		config["moe_config"] = object{"backend": backend}
	}
	if t.labels["ep"] != "" {
		config["moe_expert_parallel_size"] = t.EP
	}
	encoded, _ := json.Marshal(config) // JSON is YAML, and these values always encode
	for name, value := range (object{
		"TEST_ID": t.ID, "MODEL_NAME": t.Model, "PRECISION": t.DType, "SERVER_CONFIG": string(encoded),
		"TP": t.TP, "PP_SIZE": t.PP, "EP_SIZE": t.EP, "GPU_COUNT": t.GPUs(), "MOE_BACKEND": backend,
		"MAX_BATCH_SIZE": batch, "MAX_NUM_TOKENS": tokens, "KV_FRACTION": share, "KV_CACHE_DTYPE": cache["dtype"],
		"ISL": isl, "OSL": osl, "CONC": concurrency, "MAX_MODEL_LEN": length, "PRESETS": t.labels["cfg"],
	}) {
		env = append(env, fmt.Sprint(name, "=", value))
	}
	slices.Sort(env)
	return env
}
