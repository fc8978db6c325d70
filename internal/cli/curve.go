package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// An outcomeLog tells how each point went. It explains a warning only the first time.
type outcomeLog struct {
	out       io.Writer
	explained map[string]bool
}

func newOutcomeLog(out io.Writer) outcomeLog { return outcomeLog{out, map[string]bool{}} }

func (l outcomeLog) print(o sweep.Outcome) {
	if res := o.Result; res != nil {
		fmt.Fprintf(l.out, "  %s requests in %s, %s failed%s\n", display.Count(res.Completed+res.Failed), display.Duration(res.Duration), display.Count(res.Failed),
			onlyIf(o.Err == nil, ", "+display.Number(res.OutputThroughput())+" output tokens/s"))
		for _, warning := range res.Warnings {
			if !l.explained[warning.Code] {
				l.explained[warning.Code] = true
				fmt.Fprintln(l.out, display.Printable("  warning: "+warning.Code+": "+warning.Message))
			}
		}
	}
	if o.Err != nil && !errors.Is(o.Err, loadgen.ErrInterrupted) {
		fmt.Fprintln(l.out, "  "+strings.ReplaceAll(display.PrintableLines(o.Err.Error()), "\n", "\n  "))
	}
}

// printCurves shows a table for each curve, with a row for each point. remark adds to a row's notes.
func printCurves(out io.Writer, outcomes []sweep.Outcome, remark func(sweep.Outcome) string) {
	for _, points := range saved.GroupBy(outcomes, func(o sweep.Outcome) string { return o.Curve }) {
		if !slices.ContainsFunc(points, func(o sweep.Outcome) bool { return !errors.Is(o.Err, sweep.ErrNotRun) }) {
			continue
		}
		slices.SortStableFunc(points, func(a, b sweep.Outcome) int { return cmp.Compare(a.Config.Concurrency, b.Config.Concurrency) })
		simulated := slices.ContainsFunc(points, func(o sweep.Outcome) bool { return o.Result != nil && o.Result.Warned("simulated") })
		fmt.Fprintf(out, "\n%s%s\n", display.Printable(points[0].Curve), onlyIf(simulated, "  [SIMULATED]"))

		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
		gpus := points[0].Config.GPUs
		fmt.Fprintf(table, "Conc\tOut tok/s\t%s\tTok/s/user\tTTFT p50\tTTFT p99\tTPOT p50\tTPOT p99\tFailed\t\n", cmp.Or(onlyIf(gpus > 0, "Total/GPU"), "Total tok/s"))
		for _, o := range points {
			notes := notesOn(o, remark(o))
			fmt.Fprintf(table, "%s\t%s\t%s\n", display.Count(o.Config.Concurrency), strings.Join(curveCells(o.Result, gpus), "\t"), onlyIf(notes != "", "  "+notes))
		}
		_ = table.Flush() // as for any other print
	}
}

// curveCells leaves out the figures of an invalid point, which must not be used.
func curveCells(res *loadgen.Result, gpus int) []string {
	cell := func(name, unit string, convert func(float64) float64) string {
		if res == nil || !res.Valid() {
			return "-"
		}
		value, ok := res.Figure(name)
		return cmp.Or(onlyIf(ok && value > 0, display.Number(convert(value))+unit), "-")
	}
	same := func(value float64) float64 { return value }
	failed := "-"
	if res != nil {
		failed = display.Count(res.Failed)
	}
	return []string{
		cell("output_throughput", "", same),
		cell("total_token_throughput", "", func(total float64) float64 { return total / float64(max(gpus, 1)) }),
		cell("median_tpot", "", func(ms float64) float64 { return 1000 / ms }),
		cell("median_ttft", " ms", same), cell("p99_ttft", " ms", same),
		cell("median_tpot", " ms", same), cell("p99_tpot", " ms", same),
		failed,
	}
}

func notesOn(o sweep.Outcome, remark string) string {
	notes := []string{remark, onlyIf(o.Repeat > 1, fmt.Sprint("repeat ", o.Repeat))}
	switch {
	case errors.Is(o.Err, sweep.ErrNotRun):
		notes = append(notes, "not run")
	case o.Result == nil:
		notes = append(notes, "could not start")
	default:
		notes = append(notes, onlyIf(!o.Result.Valid(), "INVALID"))
		for _, warning := range o.Result.Warnings {
			notes = append(notes, onlyIf(warning.Code != "simulated", display.Printable(warning.Code)))
		}
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), ", ")
}
