package inferencex

import (
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// Aggregate derives the per-GPU row, agg_<name>.json, from the result file of one of a
// fixed-length job's points. The caller adds any power figures.
func (j Job) Aggregate(resultFile []byte) (map[string]any, error) {
	var result map[string]any
	if err := json.Unmarshal(resultFile, &result); err != nil {
		return nil, err
	}
	total, hasTotal := result["total_token_throughput"].(float64)
	output, hasOutput := result["output_throughput"].(float64)
	if !hasTotal || !hasOutput {
		return nil, fmt.Errorf("the result of %s has no throughput", j.ExpName())
	}

	row := j.deployment()
	row["conc"], row["model"] = result["max_concurrency"], result["model_id"]
	inputGPUs, outputGPUs := j.GPUs(), j.GPUs()
	if j.Multinode() && j.Decode.Count > 0 {
		inputGPUs, outputGPUs = j.Prefill.GPUs(), j.Decode.GPUs()
	}
	row["tput_per_gpu"] = total / float64(j.GPUs())
	row["input_tput_per_gpu"] = (total - output) / float64(inputGPUs)
	row["output_tput_per_gpu"] = output / float64(outputGPUs)

	for key, value := range result {
		name, isLatency := strings.CutSuffix(key, "_ms")
		ms, isNumber := value.(float64)
		if !isLatency || !isNumber {
			continue
		}
		row[name] = ms / 1000
		if strings.Contains(name, "tpot") && ms != 0 {
			row[strings.Replace(name, "tpot", "intvty", 1)] = 1000 / ms
		}
	}
	return row, nil
}

// deployment returns the part of a row that comes from the job alone.
func (j Job) deployment() map[string]any {
	row := map[string]any{
		"hw": j.Runner, "image": j.Image, "infmax_model_prefix": j.ModelPrefix, "framework": j.Framework,
		"precision": j.Precision, "spec_decoding": j.SpecDecoding, "disagg": j.Disagg,
		"recipe_fingerprint": j.Fingerprint(), "isl": j.ISL, "osl": j.OSL, "is_multinode": j.Multinode(),
	}
	if j.Router != nil {
		row["router"] = j.Router
	}
	if j.KVTransfer != "" {
		row["kv_p2p_transfer"] = j.KVTransfer
	}
	if !j.Multinode() {
		maps.Copy(row, j.columns(""))
		return row
	}
	decode := *j.Decode
	if decode.Count == 0 {
		decode.Parallelism = Parallelism{PP: 1, DCP: 1, PCP: 1, DPAttention: decode.DPAttention}
	}
	for side, worker := range map[string]*Worker{"prefill": j.Prefill, "decode": &decode} {
		maps.Copy(row, worker.columns(side+"_"))
		row[side+"_num_workers"], row["num_"+side+"_gpu"] = worker.Count, worker.GPUs()
		if worker.Hardware != "" {
			row[side+"_hw"] = worker.Hardware
		}
	}
	return row
}

func (p Parallelism) columns(prefix string) map[string]any {
	return map[string]any{
		prefix + "tp": p.TP, prefix + "pp": p.PP, prefix + "dcp_size": p.DCP, prefix + "pcp_size": p.PCP,
		prefix + "ep": p.EP, prefix + "dp_attention": strconv.FormatBool(p.DPAttention),
	}
}
