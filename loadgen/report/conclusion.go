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
	best     *saved.Run // nil if no point is valid and within the objective
}

type line struct{ Title, Text string }

func (c *conclusion) say(title, format string, args ...any) {
	text := []rune(fmt.Sprintf(format, args...))
	if title != "Objective" && title != "Limit" { // those start with a clause, as it was typed
		text[0] = []rune(strings.ToUpper(string(text[0])))[0]
	}
	c.Lines = append(c.Lines, line{title, strings.TrimSuffix(string(text), ".") + "."})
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
	c := new(conclusion)
	var missing *saved.Run
	c.best, missing = bestOf(runs, judged)
	shown := cmp.Or(c.best, missing, runs[0])
	switch alone, verdict := len(runs) == 1, judged[shown].verdict; {
	case !shown.Valid() && alone:
		c.Headline = fmt.Sprintf("The run at %v is invalid, so its figures must not be used", shown.Pace)
	case verdict == "" && c.best == nil:
		c.Headline = "No result is valid"
	case alone && verdict != "":
		c.Headline = fmt.Sprintf("The run at %v %s its objective", shown.Pace, verdict)
	case alone:
		c.Headline = fmt.Sprintf("%s at %v", served(shown), shown.Pace)
	case verdict == misses:
		c.Headline = fmt.Sprintf("The objective is missed even at the lowest load, %v", shown.Pace)
	case verdict == meets:
		c.Headline = fmt.Sprintf("The best point within the objective is %v", shown.Pace)
	default:
		c.Headline = fmt.Sprintf("Throughput is highest at %v", shown.Pace)
	}
	if shown.Valid() {
		c.describe(shown)
	}
	if c.best != nil && missing != nil {
		c.sayLimit(missing, judged[missing].search)
	} else if judged[shown].verdict == meets && len(runs) > 1 {
		c.say("Limit", "No point missed the objective, so the limit may be higher")
	} else if limit := judged[shown].search.Get("limited_by").Str; limit != "" {
		c.say("Limit", "%s gives way first", display.Printable(limit))
	}
	if search := judged[shown].search; search.Exists() && !search.Get("complete").Bool() {
		c.say("Doubt", "the search did not finish, so a higher load may meet the objective")
	}
	if bend := saved.FindBend(runs); bend != nil {
		c.say("Bend", "%s", bend.Evidence)
		c.sayCauses(bend.Next, bend.Diagnosis)
	} else {
		slowest := cmp.Or(missing, shown)
		c.sayCauses(slowest, slowest.Diagnosis)
	}
	if shown.Valid() {
		c.sayCosts(shown.Figures)
	}
	c.sayFaults(runs)
	return c
}

// bestOf returns the best valid run, and the first that missed the objective. With an objective,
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
				return best, repeats[i]
			}
			slices.SortFunc(repeats, func(a, b *saved.Run) int { return cmp.Compare(throughput(a), throughput(b)) })
			middle := repeats[(len(repeats)-1)/2]
			if best == nil || judged[middle].verdict == meets || throughput(middle) > throughput(best) {
				best = middle
			}
		}
		if best != nil {
			break
		}
	}
	return best, nil
}

func served(r *saved.Run) string {
	if r.Batched {
		return display.Number(r.Figures["inputs_per_second"]) + " inputs/s"
	}
	return display.Number(r.Figures["output_throughput"]) + " output tokens/s"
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

func (c *conclusion) describe(r *saved.Run) {
	figures := figuresOf(r)
	c.say("Throughput", "%s", strings.TrimSuffix(served(r)+", "+phrases(figures, display.Number, "input_throughput", "%s input tokens/s",
		"total_per_gpu", "%s tokens/s per GPU in all", "request_throughput", "%s requests/s", "request_goodput", "goodput %s requests/s"), ", "))
	if text := phrases(figures, display.Number, "p99_ttft_ms", "p99 TTFT %s ms", "p99_tpot_ms", "p99 TPOT %s ms",
		"p99_e2el_ms", "p99 E2EL %s ms", "tokens_per_user", "%s tokens/s per user", "accept_length", "acceptance length %s"); text != "" {
		c.Lines = append(c.Lines, line{"Speed", text + "."})
	}
	if len(r.SLO) > 0 {
		c.say("Objective", "%s", joinClauses(r.SLO))
	}
	for _, w := range r.Warnings {
		if w.Code != "simulated" {
			c.say("Doubt", "%s (%s)", w.Message, w.Code)
		}
	}
}

func joinClauses(clauses []loadgen.Clause) string {
	var texts []string
	for _, c := range clauses {
		texts = append(texts, c.String())
	}
	return strings.Join(texts, "; ")
}

func (c *conclusion) sayLimit(r *saved.Run, search gjson.Result) {
	why := joinClauses(slices.DeleteFunc(slices.Clone(r.SLO), func(c loadgen.Clause) bool { return c.Held || c.Reason == "the run is invalid" }))
	if limit := display.Printable(search.Get("limited_by").Str); !strings.Contains(why, limit) {
		why = strings.TrimSuffix("what gives way first is "+limit+"; "+why, "; ")
	}
	if low, high := search.Get("rate_interval.0").Float(), search.Get("rate_interval.1").Float(); low > 0 && high > 0 {
		why += fmt.Sprintf(". Allowing for chance, the true limit is between %g and %g req/s", low, high)
	}
	c.say("Limit", "At %v, %s", r.Pace, cmp.Or(why, "the run is invalid"))
}

func (c *conclusion) sayCauses(r *saved.Run, causes []loadgen.Diagnosis) {
	for _, d := range causes {
		c.say("Why", "%s at %v: %s", strings.ReplaceAll(string(d.Cause), "_", " "), r.Pace, d.Evidence)
		if d.Advice != "" {
			c.Lines = append(c.Lines, line{"Try", d.Advice})
		}
	}
}

func (c *conclusion) sayCosts(figures map[string]float64) {
	count := func(n float64) string { return display.Count(int64(n)) }
	for _, l := range []line{
		{"Cost", phrases(figures, display.Dollars, "cost_per_million_tokens", "%s for a million tokens",
			"cost_per_million_output_tokens", "or %s if only output is counted")},
		{"Replicas", phrases(figures, count, "replicas", "%s", "gpus_needed", "with %s GPUs") +
			phrases(figures, decimal, "peak", ", for a peak of %s with none to spare")},
		{"Energy", phrases(figures, display.Number, "joules_per_total_token", "%s J per token",
			"joules_per_output_token", "%s J per output token", "avg_power_w", "%s W per GPU")},
	} {
		if l.Text != "" {
			c.say(l.Title, "%s", l.Text)
		}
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
		c.say("Errors", "%s", text)
	}
	for i, r := range slices.DeleteFunc(slices.Clone(runs), (*saved.Run).Valid) {
		if i == mostListed {
			c.say("Invalid", "the table has the others")
			break
		}
		c.say("Invalid", "at %v, %s", r.Pace, strings.Join(r.Invalid, "; "))
	}
}
