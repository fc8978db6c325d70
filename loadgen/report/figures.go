package report

import (
	"cmp"
	"maps"
	"math"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// figuresOf returns every number that a report shows of a run. What is unknown is absent.
func figuresOf(r *saved.Run) map[string]float64 {
	figures := maps.Clone(r.Figures)
	set := func(name string, value float64) {
		if !math.IsNaN(value) && !math.IsInf(value, 0) {
			figures[name] = value
		}
	}
	for name, value := range map[string]float64{
		"tokens_per_user":    saved.TokensPerUser(cmp.Or(r.Figures["median_tpot_ms"], r.Figures["mean_tpot_ms"]), r.Warned),
		"total_per_gpu":      r.Figures["total_token_throughput"] / float64(r.GPUs),
		"output_per_gpu":     r.Figures["output_throughput"] / float64(r.GPUs),
		"cancelled":          float64(r.Cancelled),
		"dropped":            float64(r.Dropped),
		"duration_s":         r.Duration.Seconds(),
		"mean_input_tokens":  r.Input.Mean,
		"mean_output_tokens": r.Output.Mean,
	} {
		if value > 0 {
			set(name, value)
		}
	}
	if r.Source != saved.Row {
		set("completed", float64(r.Completed))
		set("failed", float64(r.Failed))
	}
	if r.Batched {
		set("input_throughput", r.Figures["total_token_throughput"])
	}
	for name, gauge := range map[string]*loadgen.Gauge{"running": r.Server.Running, "queued": r.Server.Queued, "kv_usage": r.Server.KVUsage} {
		if gauge != nil {
			set("mean_"+name, gauge.Mean)
			set("max_"+name, gauge.Max)
		}
	}
	set("preemptions", orNaN(r.Server.Preemptions))
	return figures
}
