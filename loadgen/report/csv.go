package report

import (
	"bytes"
	"encoding/csv"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// A column is one that describes a run. The figures come after these.
type column struct {
	name string
	cell func(*curve, *saved.Run) string
}

var descriptions = []column{
	{"curve", func(c *curve, _ *saved.Run) string { return c.Name }},
	work("model"), label("config"), label("hardware"), label("framework"), label("precision"),
	label("topology"), label("gpus"), label("image"), work("isl"), work("osl"),
	{"concurrency", func(_ *curve, r *saved.Run) string { return nonZero(float64(r.Pace.Concurrency)) }},
	{"rate", func(_ *curve, r *saved.Run) string { return nonZero(r.Pace.Rate) }},
	{"valid", func(_ *curve, r *saved.Run) string { return strconv.FormatBool(r.Valid()) }},
	work("simulated"),
	{"invalid_reasons", func(_ *curve, r *saved.Run) string { return strings.Join(r.Invalid, "; ") }},
	{"warnings", func(_ *curve, r *saved.Run) (codes string) {
		for _, w := range r.Warnings {
			codes = saved.Words(codes, w.Code)
		}
		return codes
	}},
	{"file", func(_ *curve, r *saved.Run) string { return r.Path }},
}

func work(name string) column {
	return column{name, func(_ *curve, r *saved.Run) string { return r.Work[name] }}
}

func label(name string) column {
	return column{name, func(_ *curve, r *saved.Run) string { return r.Labels[name] }}
}

func figureColumns() []string {
	var latencies []string
	for _, latency := range saved.Latencies {
		for _, statistic := range []string{"mean", "median", "p90", "p99"} {
			latencies = append(latencies, statistic+"_"+latency+"_ms")
		}
	}
	return slices.Concat([]string{
		"completed", "failed", "duration_s", "mean_input_tokens", "mean_output_tokens",
		"output_throughput", "total_token_throughput", "output_per_gpu", "total_per_gpu", "tokens_per_user",
	}, latencies, []string{
		"mean_running", "mean_queued", "max_kv_usage", "preemptions", "cache_hit_rate", "accept_length",
		"cost_per_million_tokens", "cost_per_million_output_tokens", "replicas", "gpus_needed",
		"joules_per_total_token", "joules_per_output_token", "avg_power_w",
		"request_throughput", "request_goodput", "good_rate", "inputs_per_second", "input_throughput",
	})
}

// renderCSV returns a table with a row for each run. What is unknown is an empty cell.
func renderCSV(runs []*saved.Run) ([]byte, error) {
	var header []string
	for _, d := range descriptions {
		header = append(header, d.name)
	}
	names := figureColumns()
	rows := [][]string{append(slices.Concat(header, names), "slo", "causes", "errors")}
	judged := judge(runs)
	for _, c := range curvesOf(runs) {
		for _, r := range c.runs {
			rows = append(rows, append(rowOf(c, r, names), findingsOf(r, judged[r].verdict)...))
		}
	}
	var out bytes.Buffer
	err := csv.NewWriter(&out).WriteAll(rows)
	return out.Bytes(), err
}

func rowOf(c *curve, r *saved.Run, names []string) (row []string) {
	for _, d := range descriptions {
		row = append(row, display.Cell(d.cell(c, r)))
	}
	figures := figuresOf(r)
	for _, name := range names {
		cell := ""
		if value, ok := figures[name]; ok {
			cell = display.Decimal(value)
		}
		row = append(row, cell)
	}
	return row
}

// findingsOf returns the last cells of a row.
func findingsOf(r *saved.Run, verdict string) []string {
	var causes, errors string
	for _, d := range r.Diagnosis {
		causes = saved.Words(causes, string(d.Cause))
	}
	for _, kind := range slices.Sorted(maps.Keys(r.Errors)) {
		errors = saved.Words(errors, kind+"="+strconv.Itoa(r.Errors[kind].Count))
	}
	return []string{verdict, display.Cell(causes), display.Cell(errors)}
}

func nonZero(value float64) string { return display.OnlyIf(value != 0, display.Decimal(value)) }
