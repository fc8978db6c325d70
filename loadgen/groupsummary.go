package loadgen

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// groupColumns show latencies as felt, which is how SLOs judge them.
var groupColumns = []struct{ heading, figure string }{
	{"req/s", "request_throughput"}, {"inputs/s", "inputs_per_second"}, {"out tok/s", "output_throughput"},
	{"TTFT p50", "median_felt_ttft"}, {"TTFT p99", "p99_felt_ttft"}, {"TPOT p99", "p99_felt_tpot"},
	{"E2EL p99", "p99_felt_e2el"}, {"cached", "cache_hit_rate"},
}

// printGroups prints a table for each kind of group.
func printGroups(out io.Writer, res *Result) {
	for _, kind := range slices.Sorted(maps.Keys(res.Groups)) {
		names := res.GroupNames(kind)
		if kind == "stage" { // a run may end before its last stages
			names = slices.DeleteFunc(names, func(name string) bool { return res.Groups[kind][name].due() == 0 })
		}
		if len(names) < 2 {
			continue
		}
		rows := [][]string{{"By " + display.Printable(kind), "done", "not done"}}
		for _, name := range names {
			group := res.Groups[kind][name]
			rows = append(rows, []string{display.Printable(name), display.Count(group.Completed), display.Count(group.due() - group.Completed)})
		}
		for _, column := range groupColumns {
			cells := []string{column.heading}
			for _, name := range names {
				cells = append(cells, groupCell(res.Groups[kind][name], column.figure))
			}
			if slices.ContainsFunc(cells[1:], func(cell string) bool { return strings.Trim(cell, "-0.%") != "" }) {
				for i, cell := range cells {
					rows[i] = append(rows[i], cell)
				}
			}
		}
		fmt.Fprintln(out)
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		for _, row := range rows {
			fmt.Fprintln(table, strings.Join(row, "\t"))
		}
		_ = table.Flush() // the summary is written to memory
	}
}

func groupCell(group *Result, figure string) string {
	value, ok := group.Figure(figure)
	switch {
	case !ok:
		return "-"
	case strings.HasSuffix(figure, "_rate"):
		return fmt.Sprintf("%.0f%%", 100*value)
	}
	return display.Number(value)
}
