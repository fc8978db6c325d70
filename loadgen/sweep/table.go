package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// Table returns the outcomes as text for people: a table for each curve, with a row for each point.
func Table(outcomes []Outcome) string { return table(outcomes, nil) }

// table starts the notes on each point with its verdict, if it has one.
func table(outcomes []Outcome, verdicts map[string]string) string {
	var text strings.Builder
	for _, points := range saved.GroupBy(outcomes, func(o Outcome) string { return o.Curve }) {
		if !slices.ContainsFunc(points, func(o Outcome) bool { return !errors.Is(o.Err, ErrNotRun) }) {
			continue
		}
		slices.SortStableFunc(points, func(a, b Outcome) int { return cmp.Compare(a.load(), b.load()) })
		total := "Total tok/s"
		if points[0].Config.GPUs > 0 {
			total = "Total/GPU"
		}
		simulated := slices.ContainsFunc(points, func(o Outcome) bool {
			return o.Result != nil && o.Result.Warned("simulated")
		})
		fmt.Fprintf(&text, "\n%s%s\n", display.Printable(points[0].Curve), display.OnlyIf(simulated, "  [SIMULATED]"))
		rows := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
		load, wait := "Conc", strings.ToUpper(points[0].firstWait())
		if points[0].byRate {
			load = "Rate\tReq/s"
		}
		fmt.Fprintf(rows, "%s\tOut tok/s\t%s\tTok/s/user\t%s p50\t%s p99\tTPOT p50\tTPOT p99\t%sFailed\t\n",
			load, total, wait, wait, display.OnlyIf(points[0].Config.GPUPrice > 0, "$/M tok\t$/M out\t"))
		for _, o := range points {
			notes := strings.TrimSuffix("  "+o.notes(verdicts[o.Name]), "  ")
			fmt.Fprintf(rows, "%s\t%s\n", strings.Join(o.cells(points[0].firstWait()), "\t"), notes)
		}
		_ = rows.Flush() // a Builder cannot fail
	}
	return text.String()
}

// firstWait names the latency until anything arrives: a reply that is not streamed has no TTFT.
func (o Outcome) firstWait() string {
	if o.Config.NoStream || o.Result != nil && o.Result.Completed > 0 && o.Result.TTFT.Count() == 0 {
		return "e2el"
	}
	return "ttft"
}

// cells leaves out the figures of an invalid point, which must not be used.
func (o Outcome) cells(wait string) []string {
	cell := func(name string, show func(float64) string) string {
		if o.Result == nil || !o.Result.Valid() {
			return "-"
		}
		value, ok := o.Result.Figure(name)
		if !ok || value <= 0 {
			return "-"
		}
		return show(value)
	}
	millis := func(ms float64) string { return display.Number(ms) + " ms" }
	cells := []string{display.Count(o.Config.Concurrency)}
	if o.byRate {
		cells = []string{decimal(o.load()), cell("request_throughput", display.Number)}
	}
	cells = append(cells, cell("output_throughput", display.Number),
		cell("total_token_throughput", func(total float64) string { return display.Number(total / float64(max(o.Config.GPUs, 1))) }),
		cell("median_tpot", func(ms float64) string { return display.Number(1000 / ms) }),
		cell("median_"+wait, millis), cell("p99_"+wait, millis),
		cell("median_tpot", millis), cell("p99_tpot", millis))
	if o.Config.GPUPrice > 0 {
		cells = append(cells, cell("cost_per_million_tokens", display.Dollars), cell("cost_per_million_output_tokens", display.Dollars))
	}
	if o.Result == nil {
		return append(cells, "-")
	}
	return append(cells, display.Count(o.Result.Failed))
}

func (o Outcome) notes(verdict string) string {
	var notes []string
	if verdict != "" {
		notes = append(notes, verdict)
	}
	if o.repeat > 0 {
		notes = append(notes, fmt.Sprint("repeat ", o.repeat))
	}
	switch {
	case errors.Is(o.Err, ErrOverloaded):
		notes = append(notes, o.Err.Error())
	case errors.Is(o.Err, ErrNotRun):
		notes = append(notes, "not run")
	case o.Result == nil:
		notes = append(notes, "could not start")
	case !o.Result.Valid():
		notes = append(notes, "INVALID")
	}
	if o.Result != nil {
		for _, warning := range o.Result.Warnings {
			if warning.Code != "simulated" {
				notes = append(notes, display.Printable(warning.Code))
			}
		}
	}
	return strings.Join(notes, ", ")
}
