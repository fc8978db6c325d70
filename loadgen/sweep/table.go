package sweep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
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
		simulated := slices.ContainsFunc(points, func(o Outcome) bool {
			return o.Result != nil && o.Result.Warned("simulated")
		})
		fmt.Fprintf(&text, "\n%s%s\n", display.Printable(points[0].Curve), display.OnlyIf(simulated, "  [SIMULATED]"))
		rows := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
		heading, columns := "Conc", columnsOf(points)
		if points[0].byRate {
			heading = "Rate"
		}
		for _, c := range columns {
			heading += "\t" + c.heading
		}
		fmt.Fprintf(rows, "%s\tFailed\t\n", heading)
		for _, o := range points {
			notes := strings.TrimSuffix("  "+o.notes(verdicts[o.Name]), "  ")
			fmt.Fprintf(rows, "%s\t%s\n", strings.Join(o.cells(columns), "\t"), notes)
		}
		_ = rows.Flush() // a Builder cannot fail
		text.WriteString(conclusion(points))
	}
	return text.String()
}

// conclusion says where a curve bends and why, or else what held back its heaviest point.
func conclusion(points []Outcome) (text string) {
	var results []*loadgen.Result
	for _, o := range points {
		if o.Result != nil && o.Result.Valid() {
			results = append(results, o.Result)
		}
	}
	runs, err := saved.FromResults("point", results)
	if err != nil { // there are none
		return ""
	}
	last := runs[len(runs)-1]
	at, causes := last.Pace, last.Diagnosis
	if bend := saved.FindBend(runs); bend != nil {
		text = fmt.Sprintf("\nThe curve bends after %v%s\n", bend.Last.Pace, display.Indented("Seen: "+bend.Evidence))
		if len(bend.Diagnosis) > 0 {
			at, causes = bend.Next.Pace, bend.Diagnosis
		}
	}
	if len(causes) > 0 {
		text += fmt.Sprintf("\nDiagnosis at %v: %s\n", at, causes[0])
	}
	return text
}

// A column shows one figure of each point.
type column struct {
	heading, figure string
	show            func(float64) string
}

// columnsOf leaves out what a curve cannot have: a batch has no output, and a reply that is not
// streamed has no TTFT.
func columnsOf(points []Outcome) (columns []column) {
	cfg := points[0].Config
	some := func(has func(*loadgen.Result) bool) bool {
		return slices.ContainsFunc(points, func(o Outcome) bool { return o.Result != nil && has(o.Result) })
	}
	batched := protocol.Batched(string(cfg.API)) || some((*loadgen.Result).Batched)
	whole := batched || cfg.NoStream || some(func(r *loadgen.Result) bool { return r.Completed > 0 && r.TTFT.Count() == 0 })
	add := func(when bool, heading, figure string, show func(float64) string) {
		if when {
			columns = append(columns, column{heading, figure, show})
		}
	}
	total, wait := "Total", "ttft"
	if batched {
		total = "In"
	}
	if whole {
		wait = "e2el"
	}
	millis := func(ms float64) string { return display.Number(ms) + " ms" }
	add(points[0].byRate, "Req/s", "request_throughput", display.Number)
	add(batched, "Inputs/s", "inputs_per_second", display.Number)
	add(!batched, "Out tok/s", "output_throughput", display.Number)
	add(cfg.GPUs == 0, total+" tok/s", "total_token_throughput", display.Number)
	add(cfg.GPUs > 0, total+"/GPU", "total_token_throughput", func(all float64) string { return display.Number(all / float64(cfg.GPUs)) })
	add(!whole, "Tok/s/user", "tokens_per_user", display.Number)
	add(true, strings.ToUpper(wait)+" p50", "median_"+wait, millis)
	add(true, strings.ToUpper(wait)+" p99", "p99_"+wait, millis)
	add(!whole, "TPOT p50", "median_tpot", millis)
	add(!whole, "TPOT p99", "p99_tpot", millis)
	add(some(func(r *loadgen.Result) bool { return figure(r, "accept_length") > 0 }), "Accept len", "accept_length", display.Number)
	add(cfg.GPUPrice > 0, "$/M tok", "cost_per_million_tokens", display.Dollars)
	add(cfg.GPUPrice > 0 && !batched, "$/M out", "cost_per_million_output_tokens", display.Dollars)
	metered := cfg.PowerLog != "" || len(cfg.PowerURLs) > 0 || some(func(r *loadgen.Result) bool { return r.Power != nil })
	add(metered, "W/GPU", "avg_power_w", display.Number)
	add(metered, "J/tok", "joules_per_total_token", display.Joules)
	add(metered && !batched, "J/out", "joules_per_output_token", display.Joules)
	return columns
}

// figure returns 0 for one that the run lacks.
func figure(res *loadgen.Result, name string) float64 {
	if name == "tokens_per_user" {
		return saved.TokensPerUser(figure(res, "median_tpot"), res.Warned)
	}
	value, _ := res.Figure(name)
	return value
}

// cells leaves out the figures of an invalid point, which must not be used.
func (o Outcome) cells(columns []column) []string {
	cells := []string{display.Count(o.Config.Concurrency)}
	if o.byRate {
		cells[0] = display.Decimal(o.load())
	}
	for _, c := range columns {
		cell := "-"
		if o.Result != nil && o.Result.Valid() {
			if value := figure(o.Result, c.figure); value > 0 {
				cell = c.show(value)
			}
		}
		cells = append(cells, cell)
	}
	if o.Result == nil {
		return append(cells, "-")
	}
	return append(cells, display.Count(o.Result.Failed))
}

func (o Outcome) notes(verdict string) string {
	var notes []string
	if verdict == "" && o.Result != nil && o.Result.Valid() && len(o.Result.SLO) > 0 {
		verdict = "meets"
		if slices.ContainsFunc(o.Result.SLO, func(c loadgen.Clause) bool { return !c.Held }) {
			verdict = "misses"
		}
	}
	if verdict != "" {
		notes = append(notes, verdict)
	}
	if o.repeat > 0 {
		notes = append(notes, fmt.Sprint("repeat ", o.repeat))
	}
	switch {
	case errors.Is(o.Err, errOverloaded):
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
		if power := o.Result.Power; power != nil && len(power.Reasons) > 0 {
			notes = append(notes, "no energy: "+display.Printable(power.Reasons[0]))
		}
	}
	return strings.Join(notes, ", ")
}

// tokensPerSecond gives the throughput that a run is known by, with its kind of token.
func tokensPerSecond(res *loadgen.Result) string {
	if res.Batched() {
		return display.Number(res.TotalThroughput()) + " input tokens"
	}
	return display.Number(res.OutputThroughput()) + " output tokens"
}
