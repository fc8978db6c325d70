package compare

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// blindSpots says what each kind of file leaves out.
var blindSpots = map[saved.Source]string{
	saved.Serving: "benchmark_serving.py files do not record the lengths asked for, the range ratio, the chat template, " +
		"whether the server was real or, except in a name of InferenceX's, the topology, so those were not checked.",
	saved.Row: "InferenceX rows do not record failures, actual lengths, the API, the range ratio, the chat template " +
		"or whether the server was real, so those were not checked.",
	saved.Agentic: "InferenceX agentic aggregates do not record the replay's settings or whether the server was real, " +
		"so those were not checked.",
}

// notes returns the doubts that a reader should keep in mind.
func (c *Comparison) allNotes(oldInvalid []invalidRun, opts Options) []string {
	notes := []string{}
	if c.simulated {
		notes = append(notes, "Simulated: these figures come from loadgen's simulator, not from a real server.")
	}
	notes = append(notes, c.basisNotes(opts.Noise)...)
	unsettled := func(ch *change) bool { return ch.Verdict == unclear && ch.metric.loss(ch.Change) > c.threshold }
	if n := c.countPoints(unsettled); n > 0 && c.countPoints(isRegression) == 0 {
		notes = append(notes, fmt.Sprintf("At %s a figure looks worse by more than %s, but is within the noise. More repeats would settle it.",
			display.Plural(n, "point"), share(c.threshold)))
	}
	counts := map[string]int{}
	for _, p := range c.points {
		for _, doubt := range slices.Compact(slices.Sorted(slices.Values(p.doubts(opts)))) {
			counts[doubt]++
		}
	}
	for _, doubt := range slices.Sorted(maps.Keys(counts)) {
		notes = append(notes, fmt.Sprintf("At %s, %s.", display.Plural(counts[doubt], "point"), doubt))
	}
	for _, source := range slices.Sorted(maps.Keys(blindSpots)) {
		if slices.ContainsFunc(c.points, func(p *point) bool { return p.before[0].Source == source || p.after[0].Source == source }) {
			notes = append(notes, blindSpots[source])
		}
	}
	for _, run := range oldInvalid {
		notes = append(notes, fmt.Sprintf("An invalid old result was left out: %v.", run))
	}
	return notes
}

func (c *Comparison) basisNotes(runNoise float64) (notes []string) {
	count := func(b basis) int { return c.countPoints(func(ch *change) bool { return ch.Basis == b }) }
	if n := count(fromTimeline); n > 0 && runNoise == 0 {
		notes = append(notes, fmt.Sprintf("Too few repeats at %s: intervals come from the variation over each run's timeline. "+
			"Run-to-run noise is unknown, and may be larger. Repeat the runs to measure it.", display.Plural(n, "point")))
	} else if n > 0 {
		notes = append(notes, fmt.Sprintf("Too few repeats at %s: intervals come from the variation over each run's timeline, "+
			"and from the run-to-run noise of %s that was given.", display.Plural(n, "point"), share(runNoise)))
	}
	if n := count(assumed); n > 0 {
		notes = append(notes, fmt.Sprintf("Too few repeats and no timeline to go by at %s: run-to-run noise is unknown. "+
			"The intervals marked \"assumed\" take it to be %s. Repeat the runs to measure it.", display.Plural(n, "point"), share(cmp.Or(runNoise, defaultNoise))))
	}
	return notes
}

// doubts returns what is amiss with one point, as clauses.
func (p *point) doubts(opts Options) (doubts []string) {
	if len(p.Unlike) > 0 {
		doubts = append(doubts, "the work was not alike ("+join(p.Unlike)+")")
	}
	for _, m := range metricsOf(opts.Statistic, p) {
		if !slices.ContainsFunc(p.Changes, func(c *change) bool { return c.metric == m }) {
			doubts = append(doubts, m.figure()+" is not in both results, and was not compared")
		}
	}
	const unevenRuns = 2
	if ratio := float64(p.before[0].Completed) / float64(p.after[0].Completed); p.before[0].Completed > 0 &&
		p.after[0].Completed > 0 && max(ratio, 1/ratio) >= unevenRuns {
		doubts = append(doubts, "one side completed at least twice as many requests, so ramping up and down weighs differently")
	}
	for side, g := range map[string]group{"old": p.before, "new": p.after} {
		for _, r := range g {
			if r.Labels["image"] != g[0].Labels["image"] {
				doubts = append(doubts, side+" results from different images were taken as repeats")
			}
			if p.frozen[r] != nil {
				doubts = append(doubts, "the server froze in the "+side+" results, which was not taken for noise")
			}
			if r.Failed > 0 {
				doubts = append(doubts, "some "+side+" requests failed, and are in no figure")
			}
			for _, w := range r.Warnings {
				if w.Code != "simulated" && w.Code != saved.Failures {
					doubts = append(doubts, "the "+side+" results have the warning "+w.Code)
				}
			}
		}
	}
	return doubts
}
