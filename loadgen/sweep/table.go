package sweep

import (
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

// Text returns the answer for people: a table of the points, the clauses at the lowest point that
// failed, and the best concurrency once that is known.
func (a *Answer) Text() string {
	var outcomes []Outcome
	verdicts := map[string]string{}
	for _, t := range a.Trials {
		outcomes = append(outcomes, t.Outcome)
		verdicts[t.Name] = "misses"
		if t.Met {
			verdicts[t.Name] = "meets"
		}
	}
	var text strings.Builder
	text.WriteString(table(outcomes, verdicts))
	if t, found := a.limiting(); found && t.Result != nil {
		clauses, _ := t.Result.Check(a.Objective) // Search has checked it
		fmt.Fprintf(&text, "\nAt concurrency %d, with %d failed:\n", t.Concurrency, t.Result.Failed)
		for _, clause := range clauses {
			fmt.Fprintln(&text, " ", display.Printable(clause.String()))
		}
	}
	switch {
	case !a.Complete || a.Best == nil:
	case a.LowestFailing == nil:
		fmt.Fprintf(&text, "\nBest concurrency: %d, the top of the range; the limit may be higher\n", *a.Best)
	default:
		objective := display.Printable(a.Objective)
		fmt.Fprintf(&text, "\nBest concurrency: %d (%d does not meet %s)\n", *a.Best, *a.LowestFailing, objective)
	}
	return text.String()
}

// table starts the notes on each point with its verdict, if it has one.
func table(outcomes []Outcome, verdicts map[string]string) string {
	var text strings.Builder
	for _, points := range saved.GroupBy(outcomes, func(o Outcome) string { return o.Curve }) {
		if !slices.ContainsFunc(points, func(o Outcome) bool { return !errors.Is(o.Err, ErrNotRun) }) {
			continue
		}
		slices.SortStableFunc(points, func(a, b Outcome) int { return a.Config.Concurrency - b.Config.Concurrency })
		total := "Total tok/s"
		if points[0].Config.GPUs > 0 {
			total = "Total/GPU"
		}
		simulated := slices.ContainsFunc(points, func(o Outcome) bool {
			return o.Result != nil && o.Result.Warned("simulated")
		})
		fmt.Fprintf(&text, "\n%s%s\n", display.Printable(points[0].Curve), display.OnlyIf(simulated, "  [SIMULATED]"))
		rows := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprintf(rows, "Conc\tOut tok/s\t%s\tTok/s/user\tTTFT p50\tTTFT p99\tTPOT p50\tTPOT p99\tFailed\t\n", total)
		for _, o := range points {
			notes := strings.TrimSuffix("  "+o.notes(verdicts[o.Name]), "  ")
			fmt.Fprintf(rows, "%s\t%s\t%s\n", display.Count(o.Config.Concurrency), strings.Join(o.cells(), "\t"), notes)
		}
		_ = rows.Flush() // a Builder cannot fail
	}
	return text.String()
}

// cells leaves out the figures of an invalid point, which must not be used.
func (o Outcome) cells() []string {
	cell := func(name, unit string, convert func(float64) float64) string {
		if o.Result == nil || !o.Result.Valid() {
			return "-"
		}
		value, ok := o.Result.Figure(name)
		if !ok || value <= 0 {
			return "-"
		}
		return display.Number(convert(value)) + unit
	}
	same := func(value float64) float64 { return value }
	failed := "-"
	if o.Result != nil {
		failed = display.Count(o.Result.Failed)
	}
	return []string{
		cell("output_throughput", "", same),
		cell("total_token_throughput", "", func(total float64) float64 { return total / float64(max(o.Config.GPUs, 1)) }),
		cell("median_tpot", "", func(ms float64) float64 { return 1000 / ms }),
		cell("median_ttft", " ms", same), cell("p99_ttft", " ms", same),
		cell("median_tpot", " ms", same), cell("p99_tpot", " ms", same),
		failed,
	}
}

func (o Outcome) notes(verdict string) string {
	notes := strings.Fields(verdict)
	if o.repeat > 0 {
		notes = append(notes, fmt.Sprint("repeat ", o.repeat))
	}
	switch {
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
