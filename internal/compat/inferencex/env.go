package inferencex

import (
	"fmt"
	"slices"
	"strings"
)

// RangeRatio is how far below ISL and OSL InferenceX draws a request's lengths.
const RangeRatio = 0.8

// Env returns the variables, as NAME=value, that InferenceX's workflows give the job's
// launch script. Where a name comes twice the last one counts.
func (j Job) Env(machine string) []string {
	vars := map[string]any{
		"MODEL": j.Model, "MODEL_PREFIX": j.ModelPrefix, "IMAGE": j.Image, "FRAMEWORK": j.Framework, "PRECISION": j.Precision,
		"RUNNER_TYPE": j.Runner, "RUNNER_NAME": machine, "EXP_NAME": j.ExpName(),
		"RECIPE_FINGERPRINT": j.Fingerprint(), "RESULT_FILENAME": j.baseName(machine),
		"ISL": j.ISL, "OSL": j.OSL, "MAX_MODEL_LEN": j.MaxModelLen(), "RANDOM_RANGE_RATIO": RangeRatio,
		"CONC": slices.Max(j.Conc), "CONC_LIST": j.ConcList(" "), "GPU_COUNT": j.GPUs(),
		"SPEC_DECODING": j.SpecDecoding, "DISAGG": j.Disagg, "IS_MULTINODE": j.Multinode(),
		"ROUTER_METADATA": j.Router.metadata(), "KV_P2P_TRANSFER": j.KVTransfer, "RUN_EVAL": false, "EVAL_ONLY": false,
		"SCENARIO_TYPE": j.Scenario, "SCENARIO_SUBDIR": "fixed_seq_len/", "IS_AGENTIC": 0,
	}
	if j.Scenario == Agentic {
		j.addAgenticVars(vars)
	}
	for name, field := range j.passed {
		vars[strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = field
	}
	var settings []string
	if j.Multinode() {
		j.Prefill.addVars(vars, "PREFILL_")
		j.Decode.addVars(vars, "DECODE_")
		settings = slices.Concat(j.Prefill.Settings, j.Decode.Settings)
	} else {
		vars["TP"], vars["PP_SIZE"], vars["DCP_SIZE"], vars["PCP_SIZE"] = j.TP, j.PP, j.DCP, j.PCP
		vars["EP_SIZE"], vars["DP_ATTENTION"] = j.EP, j.DPAttention
	}

	env := make([]string, 0, len(vars)+len(settings))
	for name, value := range vars {
		env = append(env, fmt.Sprint(name, "=", value))
	}
	slices.Sort(env)
	return append(env, slices.DeleteFunc(settings, func(s string) bool { return !strings.Contains(s, "=") })...)
}

func (j Job) addAgenticVars(vars map[string]any) {
	vars["SCENARIO_SUBDIR"], vars["IS_AGENTIC"], vars["DURATION"] = "agentic/", 1, int(AgenticDuration.Seconds())
	vars["KV_OFFLOADING"], vars["TOTAL_CPU_DRAM_GB"] = j.KVOffloading, j.DRAMGB
	vars["KV_OFFLOAD_BACKEND"], vars["KV_OFFLOAD_BACKEND_METADATA"] = "", j.KVBackend.metadata()
	if j.KVBackend != nil {
		vars["KV_OFFLOAD_BACKEND"] = j.KVBackend.Name
	}
	if j.lacksBudget() {
		vars["TOTAL_CPU_DRAM_GB"] = ""
	}
}

func (w *Worker) addVars(vars map[string]any, prefix string) {
	for name, value := range map[string]any{
		"NUM_WORKERS": w.Count, "TP": w.TP, "PP_SIZE": w.PP, "DCP_SIZE": w.DCP, "PCP_SIZE": w.PCP,
		"EP": w.EP, "DP_ATTN": w.DPAttention, "HARDWARE": w.Hardware, "GPUS": w.GPUs(),
	} {
		vars[prefix+name] = value
	}
	if w.DWDP > 0 {
		vars[prefix+"DWDP_SIZE"] = w.DWDP
	}
}

func (c *Component) metadata() string {
	if c == nil {
		return ""
	}
	return canonicalJSON(c.fields())
}
