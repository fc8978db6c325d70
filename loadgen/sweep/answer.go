package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// An Answer is what a search found. Its JSON is search.json.
type Answer struct {
	Format    int        `json:"format"`
	SLO       string     `json:"objective"`
	Range     [2]float64 `json:"range"`
	Tolerance float64    `json:"tolerance"`
	// Complete is false if the search stopped early, so that the best is only a lower bound.
	Complete bool `json:"complete"`

	// Best is nil if no point met the SLO, and LowestFailing if none was too much load.
	// A search by rate leaves both nil, and sets the next two in the same way.
	Best              *int     `json:"best_concurrency"`
	LowestFailing     *int     `json:"lowest_failing_concurrency"`
	BestRate          *float64 `json:"best_rate"`
	LowestFailingRate *float64 `json:"lowest_failing_rate"`
	// RateInterval is where the true limit most likely lies. An end is nil if no rate met the
	// SLO, or none clearly missed it.
	RateInterval [2]*float64 `json:"rate_interval,omitzero"`
	// LimitedBy is what gave way at the lowest point that failed: a clause, "a growing backlog",
	// "an unsteady backlog", "failed requests", "an invalid run" or "too short a run".
	LimitedBy string `json:"limited_by,omitzero"`

	// These are for the best point. Each is zero without the settings that it needs. Replicas
	// carry Config.Peak, if each is like the server and takes an even share.
	Peak                       float64 `json:"peak,omitzero"`
	Replicas                   int64   `json:"replicas,omitzero"`
	GPUsNeeded                 int64   `json:"gpus_needed,omitzero"`
	CostPerMillionTokens       float64 `json:"cost_per_million_tokens,omitzero"`
	CostPerMillionOutputTokens float64 `json:"cost_per_million_output_tokens,omitzero"`
	WattsPerGPU                float64 `json:"avg_power_w,omitzero"`
	JoulesPerToken             float64 `json:"joules_per_total_token,omitzero"`
	JoulesPerOutputToken       float64 `json:"joules_per_output_token,omitzero"`

	Simulated bool    `json:"simulated"`
	Trials    []Trial `json:"points"` // in the order tried
	// ColdStart says that the points' figures include the opening burst of requests.
	ColdStart bool `json:"cold_start,omitzero"`
}

// A Trial is one point of a search.
type Trial struct {
	Outcome     `json:"-"`
	Concurrency int     `json:"concurrency"` // in a search by rate, the limit on it, or 0
	Rate        float64 `json:"rate,omitzero"`
	Met         bool    `json:"meets"`
	// Unclear marks a rate whose run was too short to be sure of the verdict.
	Unclear bool   `json:"unclear,omitzero"`
	File    string `json:"file"`

	verdict verdict
}

// replicas returns how many carry a peak if each takes the point's load.
func (p Point) replicas(peak float64) int64 {
	const roundingError = 1e-12 // 2.1 / 0.7 is just above 3
	return int64(math.Ceil(peak / p.load() * (1 - roundingError)))
}

// add takes a trial, in place of any earlier one at its load, and works the answer out again.
func (a *Answer) add(o Outcome, v verdict) {
	trials := slices.DeleteFunc(a.Trials, func(t Trial) bool { return t.Name == o.Name })
	trials = append(trials, Trial{o, o.Config.Concurrency, o.Config.Rate, v.met, o.byRate && !v.clear, o.Name + ".json", v})
	*a = Answer{
		Format: a.Format, SLO: a.SLO, Range: a.Range, Tolerance: a.Tolerance, Peak: a.Peak, Trials: trials,
		Simulated: a.Simulated || o.Result.Warned("simulated"),
		ColdStart: a.ColdStart || !o.byRate && (o.Config.Warmup == 0 || o.Config.DrainWarmup),
	}
	if best, found := a.nearest(true); found {
		a.Best, a.BestRate = best.loadByKind()
		a.Replicas = best.replicas(a.Peak)
		a.GPUsNeeded = a.Replicas * int64(best.Config.GPUs)
		a.CostPerMillionTokens, _ = best.Result.Figure("cost_per_million_tokens")
		a.CostPerMillionOutputTokens, _ = best.Result.Figure("cost_per_million_output_tokens")
		a.WattsPerGPU, _ = best.Result.Figure("avg_power_w")
		a.JoulesPerToken, _ = best.Result.Figure("joules_per_total_token")
		a.JoulesPerOutputToken, _ = best.Result.Figure("joules_per_output_token")
	}
	if failing, found := a.nearest(false); found {
		a.LowestFailing, a.LowestFailingRate = failing.loadByKind()
		a.LimitedBy = failing.verdict.limit
	}
	if light, _ := a.byLoad(); light.verdict.light && a.Best == nil && a.BestRate == nil {
		a.LimitedBy = light.verdict.limit
	}
	a.RateInterval = a.rateInterval()
}

func (t Trial) loadByKind() (concurrency *int, rate *float64) {
	if t.byRate {
		return nil, &t.Rate
	}
	return &t.Concurrency, nil
}

// rateInterval widens each pass and each clear miss by the luck that a run of its length may have had.
func (a *Answer) rateInterval() (ends [2]*float64) {
	best, _ := a.nearest(true)
	_, trials := a.byLoad()
	for _, t := range trials {
		luck := 1 + rateNoise/math.Sqrt(float64(max(t.Result.Completed, 1)))
		switch low, high := display.ThreeDigits(t.Rate/luck), display.ThreeDigits(t.Rate*luck); {
		case !t.byRate:
		case t.Met && t.Rate <= best.Rate && (ends[0] == nil || low > *ends[0]):
			ends[0] = &low
		case !t.Met && !t.Unclear && (ends[1] == nil || high < *ends[1]):
			ends[1] = &high
		}
	}
	return ends
}

// byLoad returns the trials in order, less the first few if they were too light for the SLO, and the last of those.
func (a *Answer) byLoad() (light Trial, rest []Trial) {
	rest = slices.SortedFunc(slices.Values(a.Trials), func(a, b Trial) int { return cmp.Compare(a.load(), b.load()) })
	for len(rest) > 0 && rest[0].verdict.light {
		light, rest = rest[0], rest[1:]
	}
	return light, rest
}

// nearest returns the lowest point that was too much for the SLO, or the highest below it that met it.
func (a *Answer) nearest(met bool) (Trial, bool) {
	_, sorted := a.byLoad()
	at := slices.IndexFunc(sorted, func(t Trial) bool { return !t.Met })
	if at < 0 {
		at = len(sorted)
	}
	if met {
		at--
	}
	if at < 0 || at == len(sorted) {
		return Trial{}, false
	}
	return sorted[at], true
}

// Text returns the answer for people: a table of the points, the clauses at the lowest point that
// failed, and, once the search is complete, its conclusions in sentences.
func (a *Answer) Text() string {
	var outcomes []Outcome
	verdicts := map[string]string{}
	for _, t := range a.Trials {
		outcomes = append(outcomes, t.Outcome)
		verdicts[t.Name] = "misses"
		if t.Met {
			verdicts[t.Name] = "meets"
		}
		verdicts[t.Name] += display.OnlyIf(t.Unclear, " (unclear)")
		if t.Met && a.Peak > 0 {
			verdicts[t.Name] += ", " + display.Plural(int(t.replicas(a.Peak)), "replica")
		}
	}
	var text strings.Builder
	text.WriteString(table(outcomes, verdicts))
	if t, found := a.nearest(false); found && t.Result != nil {
		fmt.Fprintf(&text, "\nAt %s, with %d failed:\n", t.loadName(), t.Result.Failed)
		for _, clause := range saved.Clauses(t.Result, a.SLO) {
			fmt.Fprintln(&text, " ", display.Printable(clause.String()))
		}
		if t.Unclear {
			fmt.Fprintln(&text, "  A run of that length could not make it clear, so it counts as a miss.")
		}
	}
	if best, found := a.nearest(true); found && a.Complete {
		fmt.Fprintf(&text, "\n%s\n", display.PrintableLines(strings.Join(a.conclusions(best), "\n")))
	}
	return text.String()
}

func (a *Answer) conclusions(best Trial) (lines []string) {
	say := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	failing, bounded := a.nearest(false)
	unit := "streams"
	switch {
	case best.byRate:
		unit = "arrivals a second"
		say("One replica sustains %s %s (%s requests and %s a second).", display.Decimal(best.Rate), unit,
			display.Number(best.Result.RequestThroughput()), tokensPerSecond(best.Result))
		say("%s", a.certainty(bounded))
		if best.Unclear {
			say("The verdict at %s is unclear, so a longer run may miss there.", best.loadName())
		}
	case bounded:
		missed := display.OnlyIf(strings.Contains(a.SLO, a.LimitedBy), a.SLO) // its clauses may all have held
		say("Best concurrency: %d (%d does not meet %s)", best.Concurrency, failing.Concurrency, cmp.Or(missed, "the SLO"))
	default:
		say("Best concurrency: %d, the top of the range; the limit may be higher", best.Concurrency)
	}
	if doubts := doubtsOf(saved.Clauses(best.Result, a.SLO)); doubts != "" {
		say("That is weak evidence: %s.", doubts)
	}
	if bounded && a.LimitedBy != "" {
		say("What limits it first, at %s, is %s.", failing.loadName(), a.LimitedBy)
	}
	if a.Replicas > 0 {
		say("A peak of %s %s needs %s%s, with none to spare.", display.Decimal(a.Peak), unit, display.Plural(int(a.Replicas), "replica"),
			display.OnlyIf(a.GPUsNeeded > 0, ", or "+display.Plural(int(a.GPUsNeeded), "GPU")))
	}
	if a.CostPerMillionTokens > 0 {
		say("At that load and %s a GPU-hour, a million tokens cost %s%s.",
			display.Dollars(best.Result.Settings.GPUPrice), display.Dollars(a.CostPerMillionTokens), display.OnlyIf(
				a.CostPerMillionOutputTokens > 0, ", or "+display.Dollars(a.CostPerMillionOutputTokens)+" if only output is counted"))
	}
	if a.JoulesPerToken > 0 {
		say("At that load a GPU draws %s W, and a token takes %s J%s.", display.Number(a.WattsPerGPU), display.Joules(a.JoulesPerToken),
			display.OnlyIf(a.JoulesPerOutputToken > 0, ", or "+display.Joules(a.JoulesPerOutputToken)+" J if only output is counted"))
	} else if power := best.Result.Power; power != nil && len(power.Notes) > 0 {
		say("There is no figure for energy: %s.", display.Printable(power.Notes[0]))
	}
	if a.Simulated && (best.byRate || a.JoulesPerToken > 0 || a.Replicas > 0 || a.CostPerMillionTokens > 0) {
		say("The server was simulated, so this says nothing of any GPU.")
	}
	return lines
}

// certainty needs a best rate.
func (a *Answer) certainty(bounded bool) string {
	low, high := a.RateInterval[0], a.RateInterval[1]
	switch {
	case !bounded:
		return "That is the top of the range, so the limit may be higher."
	case high == nil:
		return fmt.Sprintf("Allowing for chance, the true limit is at least %s; no rate clearly missed.", display.Decimal(*low))
	}
	return fmt.Sprintf("Allowing for chance, the true limit is between %s and %s.", display.Decimal(*low), display.Decimal(*high))
}

func forClass(c loadgen.Clause) string { return display.OnlyIf(c.Class != "", " for class "+c.Class) }

// doubtsOf words the clauses that have too few samples, if any do.
func doubtsOf(clauses []loadgen.Clause) string {
	var doubts []string
	for _, c := range clauses {
		if c.Doubt != "" {
			doubts = append(doubts, c.Figure+forClass(c)+" "+c.Doubt)
		}
	}
	return strings.Join(doubts, "; ")
}
