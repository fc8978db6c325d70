package inferencex

import "strconv"

// AgenticRow returns the part of an agentic point's aggregate that comes from the job alone.
func (j Job) AgenticRow() map[string]any {
	row := j.deployment()
	delete(row, "isl")
	delete(row, "osl")
	row["model"], row["scenario_type"] = j.Model, Agentic
	row["kv_offloading"], row["kv_offload_backend"], row["allocated_cpu_dram_gb"] = j.KVOffloading, j.KVBackend, j.DRAMGB
	if j.lacksBudget() {
		row["allocated_cpu_dram_gb"] = nil
	}
	if j.Multinode() {
		row["tp"], row["ep"] = j.Prefill.TP, j.Prefill.EP
		if j.Decode.Count > 0 {
			row["tp"], row["ep"] = j.Prefill.TP+j.Decode.TP, max(j.Prefill.EP, j.Decode.EP)
		}
		row["dp_attention"] = strconv.FormatBool(j.Prefill.DPAttention || j.Decode.DPAttention)
	}
	return row
}
