package agentx

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// WriteArtifacts writes aiperf's four files into dir.
func (p *Point) WriteArtifacts(dir string, res *loadgen.Result) error {
	scraped := indexSeries(res)
	write := func(name string, content func(*bufio.Writer) error) error {
		return files.WriteStream(filepath.Join(dir, name), func(file io.Writer) error {
			w := bufio.NewWriter(file)
			if err := content(w); err != nil {
				return err
			}
			return w.Flush()
		})
	}
	return errors.Join(
		write("profile_export.jsonl", p.writeRecords),
		write("profile_export_aiperf.json", func(w *bufio.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "  ")
			return encoder.Encode(p.summary(res))
		}),
		write("server_metrics_export.json", scraped.writeJSON),
		write("server_metrics_export.csv", scraped.writeCSV),
	)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// figures are the per-request metrics. A zero is a missing value.
var figures = []struct {
	name, unit string
	of         func(*player.Turn) float64
}{
	{"time_to_first_token", "ms", func(t *player.Turn) float64 { return milliseconds(t.TTFT) }},
	{"request_latency", "ms", func(t *player.Turn) float64 { return milliseconds(t.E2EL) }},
	{"inter_token_latency", "ms", func(t *player.Turn) float64 { return milliseconds(t.TPOT) }},
	{"full_response_inter_token_latency", "ms", func(t *player.Turn) float64 { return milliseconds(fullITL(t)) }},
	{"input_sequence_length", "tokens", func(t *player.Turn) float64 { return float64(t.InputTokens) }},
	{"output_sequence_length", "tokens", func(t *player.Turn) float64 { return float64(t.OutputTokens) }},
	{"usage_prompt_cache_read_tokens", "tokens", func(t *player.Turn) float64 { return float64(t.CachedTokens) }},
}

func (p *Point) writeRecords(w *bufio.Writer) error {
	encoder := json.NewEncoder(w)
	for i := range p.turns {
		if err := encoder.Encode(record(&p.turns[i])); err != nil {
			return err
		}
	}
	return nil
}

func record(t *player.Turn) object {
	metadata := object{
		"benchmark_phase": "profiling", "request_start_ns": t.Start.UnixNano(), "request_end_ns": replyEnd(t).UnixNano(),
		"conversation_id": t.Stream, "turn_index": t.Index, "x_correlation_id": t.Correlation,
		"session_num": t.Record.Index, "agent_depth": 0, "was_cancelled": false,
	}
	if t.Warmup {
		metadata["benchmark_phase"] = "warmup"
	}
	if t.Parent != "" {
		metadata["agent_depth"], metadata["parent_correlation_id"] = 1, t.Parent
	}
	values := object{}
	if !t.OK() {
		failure := object{"type": t.Error, "code": nil, "message": t.Message}
		if t.Status != 0 {
			failure["code"] = t.Status
		}
		return object{"metadata": metadata, "metrics": values, "error": failure}
	}
	for _, figure := range figures {
		if value := figure.of(t); value > 0 {
			values[figure.name] = object{"value": value, "unit": figure.unit}
		}
	}
	return object{"metadata": metadata, "metrics": values, "error": nil}
}

func (p *Point) summary(res *loadgen.Result) object {
	found := trace.ParseFindings(res.Findings)
	failed := res.Failed - found.Overflows
	single := func(unit string, value any) object { return object{"unit": unit, "avg": value} }
	metadata := object{"scenario": p.Scenario, "generator": "loadgen " + res.Version, "warnings": res.Warnings}
	summary := object{
		"request_count": single("requests", res.Completed), "error_request_count": single("requests", failed),
		"completed_request_count": single("requests", res.Completed+failed), "context_overflow_count": single("requests", found.Overflows),
		"benchmark_duration": single("sec", res.Duration.Seconds()), "request_throughput": single("requests/sec", res.RequestThroughput()),
		"output_token_throughput": single("tokens/sec", res.OutputThroughput()), "total_token_throughput": single("tokens/sec", res.TotalThroughput()),
		"metadata": metadata, "input_config": res.Settings,
	}
	if !res.Start.IsZero() {
		summary["start_time"], summary["end_time"] = isoTime(res.Start), isoTime(res.Start.Add(res.Duration))
	}
	if dataset := p.dataset(res); dataset != nil {
		metadata["dataset"] = dataset
	}
	if verdict := found.Submission; verdict != nil {
		metadata["submission_valid"], summary["was_cancelled"] = verdict.Valid, slices.Contains(verdict.Reasons, trace.RunCancelled)
		if !verdict.Valid {
			metadata["submission_invalid_reasons"] = verdict.Reasons
		}
	}
	if found.Blocks > 0 {
		summary["theoretical_prefix_cache_hit"] = object{
			"unit": "%", "avg": 100 * float64(found.HitBlocks) / float64(found.Blocks), "sum": found.HitBlocks, "count": found.Blocks,
		}
	}
	for _, figure := range figures {
		if s := positive(p.each(figure.of)); len(s) > 0 {
			summary[figure.name] = s.addPercentiles(object{
				"unit": figure.unit, "avg": numpy.Mean(s), "std": numpy.Std(s), "min": s[0], "max": s[len(s)-1], "count": len(s), "sum": numpy.Sum(s),
			}, 1, 5, 10, 25, 50, 75, 90, 95, 99)
		}
	}
	return summary
}

// isoTime has the zone, and no more digits than every Python version reads.
func isoTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.000000-07:00") }
