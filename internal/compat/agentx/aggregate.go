package agentx

import (
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// Aggregate returns the row that InferenceX's processor makes of an agentic point, ready
// for json.Marshal. It has no power figures, and none from the server's log.
func (p *Point) Aggregate(job inferencex.Job, res *loadgen.Result) map[string]any {
	row, accounting := job.AgenticRow(), p.accounting()
	row["conc"], row["request_accounting"] = res.Settings.Concurrency, accounting
	row["num_requests_total"], row["num_requests_successful"] = accounting["records_total"], accounting["records_profiled"]
	if dataset := p.dataset(res); dataset != nil {
		row["dataset"] = dataset
	}
	row["request_metrics"] = p.requestMetrics(res, job.GPUs())

	server := summarize(indexSeries(res), job.Framework, res)
	row["server_metrics"], row["kv_cache_pool_tokens"] = server.object(), server.kv["gpu_total_tokens"]
	var warnings []string
	if len(server.metrics) == 0 {
		warnings = append(warnings, "server_metrics_export.json missing or empty")
	}
	for _, warning := range res.Warnings {
		warnings = append(warnings, warning.Code+": "+warning.Message)
	}
	if warnings != nil {
		row["warnings"] = warnings
	}
	rounded(row)
	return row
}

func (p *Point) accounting() object {
	var profiled, warmup, failed int
	kinds := map[loadgen.ErrorKind]int{}
	for _, turn := range p.turns {
		if turn.Warmup {
			warmup++
		} else if turn.OK() {
			profiled++
		}
		if !turn.OK() {
			failed++
			kinds[turn.Error]++
		}
	}
	return object{
		"records_total": len(p.turns), "records_profiled": profiled, "records_dropped_total": len(p.turns) - profiled,
		"records_warmup_dropped": warmup, "records_error_dropped": failed, "error_categories": kinds,
	}
}

func (p *Point) requestMetrics(res *loadgen.Result, gpus int) object {
	seconds := func(of func(*player.Turn) time.Duration) sample {
		return positive(p.each(func(t *player.Turn) float64 { return of(t).Seconds() }))
	}
	tokens := func(of func(*player.Turn) int) sample {
		return sorted(p.each(func(t *player.Turn) float64 { return float64(of(t)) }))
	}
	itl, full := seconds(func(t *player.Turn) time.Duration { return t.TPOT }), seconds(fullITL)
	input := tokens(func(t *player.Turn) int { return t.InputTokens })
	output := tokens(func(t *player.Turn) int { return t.OutputTokens })
	perToken := positive(p.each(func(t *player.Turn) float64 { return t.E2EL.Seconds() / float64(max(t.OutputTokens, 1)) }))
	starts := sorted(p.each(func(t *player.Turn) float64 { return t.Start.Sub(res.Start).Seconds() }))
	ends := sorted(p.each(func(t *player.Turn) float64 { return t.End.Sub(res.Start).Seconds() }))
	found := trace.ParseFindings(res.Findings)

	return object{
		"qps": completionRates(ends),
		"latency": object{
			"ttft": seconds(func(t *player.Turn) time.Duration { return t.TTFT }).stats(),
			"e2el": seconds(func(t *player.Turn) time.Duration { return t.E2EL }).stats(),
			"itl":  itl.stats(), "tpot": itl.stats(), "intvty": itl.rates(),
			"full_response_itl": full.stats(), "full_response_intvty": full.rates(),
			"e2e_norm_intvty": perToken.rates(),
		},
		"tokens": object{
			"input": input.stats(), "output_actual": output.stats(),
			"output_expected": tokens(func(t *player.Turn) int { return t.WantOutput }).stats(),
		},
		"throughput": throughput(starts, ends, numpy.Sum(input), numpy.Sum(output), float64(gpus)),
		"cache":      object{"theoretical_cache_hit_rate": ratio(float64(found.HitBlocks), float64(found.Blocks))},
	}
}

// completionRates counts the requests that ended in each whole second from the first.
func completionRates(ends sample) object {
	if len(ends) < 2 || ends[0] == ends[len(ends)-1] {
		return object{}
	}
	span := ends[len(ends)-1] - ends[0]
	counts := make([]float64, int(span))
	for _, end := range ends {
		if window := int(end - ends[0]); window < len(counts) {
			counts[window]++
		}
	}
	stats := sorted(counts).stats()
	if len(counts) == 0 {
		stats["mean"] = float64(len(ends)) / span
	}
	stats["window_seconds"], stats["samples"] = 1, len(counts)
	return stats
}

func throughput(starts, ends sample, input, output, gpus float64) object {
	if len(ends) == 0 {
		return object{}
	}
	duration := slices.Max(ends) - starts[0]
	figures, perGPU := object{"duration_seconds": duration}, object{}
	for name, tokens := range map[string]float64{"input": input, "output": output, "total": input + output} {
		figures[name], perGPU[name+"_tput_tps"] = object{"tokens_per_second": tokens / duration}, tokens/duration/gpus
	}
	figures["per_gpu"] = perGPU
	return figures
}
