package agentx

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/atomicfile"
	"github.com/goloadgen/go-loadgen/internal/replay"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// WriteArtifacts writes aiperf's four files into dir.
func (p *Point) WriteArtifacts(dir string, res *loadgen.Result) error {
	scraped := indexSeries(res)
	write := func(name string, data []byte) error { return atomicfile.Write(filepath.Join(dir, name), data) }
	writeJSON := func(name string, document object) error {
		data, err := json.MarshalIndent(document, "", "  ")
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		return write(name, append(data, '\n'))
	}
	return errors.Join(
		write("profile_export.jsonl", p.records()),
		writeJSON("profile_export_aiperf.json", p.summary(res)),
		writeJSON("server_metrics_export.json", scraped.export(res)),
		write("server_metrics_export.csv", scraped.table()),
	)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// figures are the per-request metrics. A zero is a missing value.
var figures = []struct {
	name, unit string
	of         func(*replay.Turn) float64
}{
	{"time_to_first_token", "ms", func(t *replay.Turn) float64 { return milliseconds(t.TTFT) }},
	{"request_latency", "ms", func(t *replay.Turn) float64 { return milliseconds(t.E2EL) }},
	{"inter_token_latency", "ms", func(t *replay.Turn) float64 { return milliseconds(t.TPOT) }},
	{"full_response_inter_token_latency", "ms", func(t *replay.Turn) float64 { return milliseconds(fullITL(t)) }},
	{"input_sequence_length", "tokens", func(t *replay.Turn) float64 { return float64(t.InputTokens) }},
	{"output_sequence_length", "tokens", func(t *replay.Turn) float64 { return float64(t.OutputTokens) }},
	{"usage_prompt_cache_read_tokens", "tokens", func(t *replay.Turn) float64 { return float64(t.CachedTokens) }},
}

func (p *Point) records() []byte {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for i := range p.turns {
		_ = encoder.Encode(record(&p.turns[i])) // finite numbers and strings, into memory
	}
	return lines.Bytes()
}

func record(t *replay.Turn) object {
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
	found := findings(res)
	failed := res.Failed - found.Overflows
	single := func(unit string, value any) object { return object{"unit": unit, "avg": value} }
	metadata := object{"scenario": "inferencex-agentx-mvp", "generator": "loadgen " + res.Version, "warnings": res.Warnings}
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
		metadata["submission_valid"], summary["was_cancelled"] = verdict.Valid, slices.Contains(verdict.Reasons, "run_cancelled")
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
				"unit": figure.unit, "avg": s.mean(), "std": s.deviation(), "min": s[0], "max": s[len(s)-1], "count": len(s), "sum": s.sum(),
			}, 1, 5, 10, 25, 50, 75, 90, 95, 99)
		}
	}
	return summary
}

// isoTime has the zone, and no more digits than every Python version reads.
func isoTime(t time.Time) string { return t.Format("2006-01-02T15:04:05.000000-07:00") }

func (s series) describe() (kind string, stats object) {
	switch {
	case s.histogram && s.count > 0:
		return "histogram", object{"count": s.count, "sum": s.Total, "avg": s.level()}
	case s.histogram:
		return "histogram", object{"count": 0, "sum": s.Total}
	case s.Counter:
		return "counter", object{"total": s.Total}
	}
	return "gauge", object{"avg": s.Avg, "max": s.Max}
}

func (m metrics) export(res *loadgen.Result) object {
	families := object{}
	for name, all := range m {
		var kind string
		entries := make([]object, len(all))
		for i, s := range all {
			entries[i] = object{"endpoint_url": s.URL, "labels": s.Labels}
			kind, entries[i]["stats"] = s.describe()
		}
		families[name] = object{"type": kind, "series": entries}
	}
	return object{"summary": object{"endpoints_successful": res.Server.Metrics.URLs}, "metrics": families}
}

func (m metrics) table() []byte {
	statistics := []string{"total", "count", "sum", "avg", "max"}
	rows := [][]string{append([]string{"endpoint", "type", "metric", "labels"}, statistics...)}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		for _, s := range m[name] {
			kind, stats := s.describe()
			labels, _ := json.Marshal(s.Labels) // strings always encode
			row := []string{s.URL, kind, plainCell(name), string(labels)}
			for _, statistic := range statistics {
				row = append(row, "")
				if value, ok := stats[statistic]; ok {
					row[len(row)-1] = fmt.Sprint(value)
				}
			}
			rows = append(rows, row)
		}
	}
	var text bytes.Buffer
	_ = csv.NewWriter(&text).WriteAll(rows) // into memory
	return text.Bytes()
}

// plainCell keeps a spreadsheet from taking a server's text for a formula.
func plainCell(text string) string {
	if text != "" && slices.Contains([]byte("=+-@\t\r"), text[0]) {
		return "'" + text
	}
	return text
}
