package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A conclusion is what one curve shows, in sentences.
type conclusion struct {
	Name, Headline string
	Lines          []line

	workload string
	causes   []loadgen.Cause // those that it has named
	best     *saved.Run      // nil if no point is valid and within the SLO
}

type line struct{ Title, Text string }

// say adds a line, unless there is nothing to say.
func (c *conclusion) say(title, text string) {
	if text != "" {
		c.Lines = append(c.Lines, line{title, text})
	}
}

// conclusionsOf ranks the curves of each workload by their best points.
func conclusionsOf(curves []*curve, judged map[*saved.Run]judgement) (all []*conclusion) {
	for _, c := range curves {
		found := conclude(c.runs, judged)
		found.workload = c.Workload
		if len(curves) > 1 {
			found.Name = saved.Words(c.Name, c.Workload)
		}
		all = append(all, found)
	}
	perGPU := func(c *conclusion) float64 {
		if c.best == nil {
			return 0
		}
		return throughput(c.best) / float64(max(c.best.GPUs, 1))
	}
	slices.SortStableFunc(all, func(a, b *conclusion) int {
		return cmp.Or(cmp.Compare(natural(a.workload), natural(b.workload)), cmp.Compare(perGPU(b), perGPU(a)))
	})
	return all
}

func throughput(r *saved.Run) float64 {
	return cmp.Or(r.Figures["total_token_throughput"], r.Figures["output_throughput"])
}

func conclude(runs []*saved.Run, judged map[*saved.Run]judgement) *conclusion {
	best, missing := bestOf(runs, judged)
	shown := cmp.Or(best, missing, runs[0])
	c := &conclusion{Headline: headline(shown, judged[shown].verdict, runs), best: best}
	figures := figuresOf(shown)
	if !shown.Valid() {
		clear(figures)
	}
	c.say("Throughput", phrases(figures, display.Number, "output_throughput", "%s output tokens/s", "inputs_per_second", "%s inputs/s",
		"input_throughput", "%s input tokens/s", "total_per_gpu", "%s total tokens/s per GPU",
		"request_throughput", "%s requests/s", "request_goodput", "goodput %s requests/s"))
	c.say("Speed", phrases(figures, display.Number, "p99_ttft_ms", "p99 TTFT %s ms", "p99_tpot_ms", "p99 TPOT %s ms",
		"p99_e2el_ms", "p99 E2EL %s ms", "tokens_per_user", "%s tokens/s per user", "accept_length", "acceptance length %s"))
	if shown.Valid() && len(shown.SLO) > 0 {
		c.say("SLO", joinClauses(shown.SLO)+" (requests are timed from when they were due)")
	}
	if len(runs) > 1 && judged[shown].verdict != "" {
		c.say("Limit", limit(missing, judged[shown].search))
	}
	if bend := saved.FindBend(runs); bend != nil {
		c.say("Bend", bend.Evidence)
		c.sayCauses(bend.Next, bend.Diagnosis)
	}
	strained := cmp.Or(missing, shown)
	c.sayCauses(strained, strained.Diagnosis)
	c.sayCosts(figures)
	c.sayFaults(runs)
	c.sayDoubts(shown, missing, judged[shown])
	return c
}

func headline(r *saved.Run, verdict string, all []*saved.Run) string {
	switch alone := len(all) == 1; {
	case alone && !r.Valid():
		return "The run is invalid, so its figures must not be used"
	case alone && verdict != "":
		return "The run " + verdict + " its SLO"
	case alone && r.Batched:
		return "The server took in " + display.Number(r.Figures["inputs_per_second"]) + " inputs/s"
	case alone:
		return "The server gave " + display.Number(r.Figures["output_throughput"]) + " output tokens/s"
	case verdict == meets:
		return "The best point within the SLO is " + r.Pace.String()
	case verdict == misses && r.Pace != all[0].Pace:
		return "No point meets the SLO, up to " + r.Pace.String()
	case verdict == misses:
		return "The SLO is missed even at the lowest load, " + r.Pace.String()
	case r.Valid():
		return "Throughput is highest at " + r.Pace.String()
	}
	return "No result is valid"
}

// bestOf returns the best valid run, and the first that was too much for the SLO. With an SLO,
// the best is at the highest load below that. Of repeats it is the middle one, not the luckiest.
func bestOf(runs []*saved.Run, judged map[*saved.Run]judgement) (best, missing *saved.Run) {
	for _, counts := range []func(*saved.Run) bool{
		func(r *saved.Run) bool { return judged[r].search.Exists() },
		func(r *saved.Run) bool { return judged[r].verdict != "" },
		(*saved.Run).Valid,
	} {
		counted := slices.DeleteFunc(slices.Clone(runs), func(r *saved.Run) bool { return !counts(r) })
		for _, repeats := range saved.GroupBy(counted, func(r *saved.Run) saved.Pace { return r.Pace }) {
			if i := slices.IndexFunc(repeats, func(r *saved.Run) bool { return judged[r].verdict == misses }); i >= 0 {
				if missing = repeats[i]; best == nil && tooLight(missing) {
					continue
				}
				return best, missing
			}
			missing = nil
			slices.SortFunc(repeats, func(a, b *saved.Run) int { return cmp.Compare(throughput(a), throughput(b)) })
			middle := repeats[(len(repeats)-1)/2]
			if best == nil || judged[middle].verdict == meets || throughput(middle) > throughput(best) {
				best = middle
			}
		}
		if best != nil || missing != nil {
			break
		}
	}
	return best, missing
}

// phrases words those figures that are known. Its arguments are a figure's name and its format, in turn.
func phrases(figures map[string]float64, show func(float64) string, wanted ...string) string {
	var all []string
	for pair := range slices.Chunk(wanted, 2) {
		if value, ok := figures[pair[0]]; ok {
			all = append(all, fmt.Sprintf(pair[1], show(value)))
		}
	}
	return strings.Join(all, ", ")
}

func joinClauses(clauses []loadgen.Clause) string { return strings.Join(display.Texts(clauses), "; ") }

// limit says what gave way at the first point that missed the SLO.
func limit(r *saved.Run, search gjson.Result) string {
	if r == nil {
		return "no higher load missed the SLO, so the limit may be higher"
	}
	why := "the run is invalid"
	if r.Valid() {
		why = joinClauses(slices.DeleteFunc(slices.Clone(r.SLO), func(c loadgen.Clause) bool { return c.Held }))
	}
	if first := display.Printable(search.Get("limited_by").Str); !strings.Contains(why, first) {
		why = strings.TrimSuffix(first+"; "+why, "; ")
	}
	if low, high := search.Get("rate_interval.0").Float(), search.Get("rate_interval.1").Float(); low > 0 && high > 0 {
		why += fmt.Sprintf("; allowing for chance, the true limit is between %g and %g %s", low, high, r.Pace.RateUnit())
	}
	return fmt.Sprintf("at %v, %s", r.Pace, why)
}

func (c *conclusion) sayCauses(r *saved.Run, causes []loadgen.Diagnosis) {
	for _, d := range causes {
		if !slices.Contains(c.causes, d.Cause) {
			c.causes = append(c.causes, d.Cause)
			c.say("Why", fmt.Sprintf("%s at %v: %s", d.Cause, r.Pace, d.Evidence))
			c.say("Try", d.Advice)
		}
	}
}

func (c *conclusion) sayCosts(figures map[string]float64) {
	c.say("Cost", phrases(figures, display.Dollars, "cost_per_million_tokens", "%s for a million tokens",
		"cost_per_million_output_tokens", "or %s if only output is counted"))
	c.say("Replicas", phrases(figures, display.Decimal, "replicas", "%s", "gpus_needed", "or %s GPUs", "peak", "for a peak of %s with none to spare"))
	c.say("Energy", phrases(figures, display.Number, "joules_per_total_token", "%s J per token",
		"joules_per_output_token", "%s J per output token", "avg_power_w", "%s W per GPU"))
}

func (c *conclusion) sayDoubts(shown, missing *saved.Run, judged judgement) {
	if judged.search.Exists() && !judged.search.Get("complete").Bool() {
		c.say("Doubt", "the search did not finish, so a higher load may meet the SLO")
	}
	c.say("Doubt", display.OnlyIf(judged.unclear, "the run was too short for a clear verdict"))
	if missing != nil && missing.Warned("client_bound") && !shown.Warned("client_bound") {
		c.say("Doubt", fmt.Sprintf("the client was a limit at %v, so the server's may be higher", missing.Pace))
	}
	for _, clause := range shown.SLO { // the warning may be of an earlier SLO
		c.say("Doubt", display.OnlyIf(clause.Doubt != "", saved.Words(clause.Class, clause.Figure, clause.Doubt)))
	}
	for _, w := range shown.Warnings {
		c.say("Doubt", display.OnlyIf(w.Code != "simulated" && w.Code != "few_samples", w.Code+": "+w.Message))
	}
}

func (c *conclusion) sayFaults(runs []*saved.Run) {
	const mostListed = 3
	failed, byKind := 0, map[string]int{}
	for _, r := range runs {
		failed += r.Failed
		for kind, seen := range r.Errors {
			byKind[kind] += seen.Count
		}
	}
	if failed > 0 {
		text := display.Plural(failed, "request") + " failed" + display.OnlyIf(len(runs) > 1, " in all")
		for _, kind := range slices.Sorted(maps.Keys(byKind)) {
			text += fmt.Sprintf("; %s: %d", kind, byKind[kind])
		}
		c.say("Errors", text)
	}
	for i, r := range slices.DeleteFunc(slices.Clone(runs), (*saved.Run).Valid) {
		if i == mostListed {
			c.say("Invalid", "the table has the others")
			break
		}
		c.say("Invalid", fmt.Sprintf("at %v, %s", r.Pace, strings.Join(r.Invalid, "; ")))
	}
}
