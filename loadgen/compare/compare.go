// Package compare decides whether a server got slower between two sets of results.
//
// It pairs the points of the two sets, estimates the change in each figure with an interval,
// and calls a change a regression only if it is both clear of the noise and large enough to
// matter. docs/reference/compare.md gives the method and its measured error rates.
package compare

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// confidence is the chance that every interval of a comparison holds its true change.
const confidence = 0.95

// Options say what counts as a regression. The zero value is ready to use.
type Options struct {
	// Threshold is the share by which a figure must get worse. Zero means 0.05.
	// If it is negative, any loss that is clear of the noise is a regression.
	Threshold float64
	// Statistic is that of the latencies: "mean", "median" or a percentile such as "p99".
	// Empty means "mean".
	Statistic string
	// Noise is the relative standard deviation between runs, for points where no repeats
	// measure it. Zero means that it is not known.
	Noise float64
	// IgnoreLabels have no part in pairing.
	IgnoreLabels []string
	// AllowUnlike compares points even if they did different work, which is otherwise an error.
	AllowUnlike bool
}

var statisticName = regexp.MustCompile(`^(mean|median|p\d\d?(\.\d+)?)$`)

func (o Options) withDefaults() (Options, error) {
	o.Threshold = max(cmp.Or(o.Threshold, 0.05), 0)
	o.Statistic = cmp.Or(o.Statistic, "mean")
	switch {
	case !statisticName.MatchString(o.Statistic):
		return o, fmt.Errorf("Options.Statistic is %q: give mean, median or a percentile such as p99", o.Statistic)
	case math.IsNaN(o.Threshold) || math.IsInf(o.Threshold, 0):
		return o, fmt.Errorf("Options.Threshold is %v: give a share such as 0.05", o.Threshold)
	case math.IsNaN(o.Noise) || math.IsInf(o.Noise, 0) || o.Noise < 0:
		return o, fmt.Errorf("Options.Noise is %v: give a share such as 0.03", o.Noise)
	}
	return o, nil
}

// A Comparison is the outcome for two sets of results. Its methods give every figure.
type Comparison struct {
	// Passed is false if a point got slower or fell short, or a new result is invalid or missing.
	Passed bool
	// Summary gives the reason in one line.
	Summary string
	// Diagnosis has the likely causes of a failure: those that are new at the points that got
	// worse, and those of invalid new results. The commonest is first.
	Diagnosis []loadgen.Diagnosis

	threshold float64
	metrics   []metric
	subject   string // what all the points have in common
	simulated bool
	changed   []difference // labels, such as the image
	points    []*point
	invalid   []invalidRun // in the new set
	missing   []string     // points of the old set only
	added     []string     // points of the new set only
	notes     []string
}

// MarshalJSON returns the verdict, and every figure with its interval and p-value.
func (c Comparison) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Passed     bool                `json:"passed"`
		Summary    string              `json:"summary"`
		Diagnosis  []loadgen.Diagnosis `json:"diagnosis"`
		Threshold  float64             `json:"threshold"`
		Confidence float64             `json:"confidence"`
		Subject    string              `json:"subject"`
		Simulated  bool                `json:"simulated"`
		Changed    []difference        `json:"changed_labels"`
		Points     []*point            `json:"points"`
		Invalid    []invalidRun        `json:"invalid"`
		Missing    []string            `json:"missing"`
		Added      []string            `json:"added"`
		Notes      []string            `json:"notes"`
	}{
		c.Passed, c.Summary, append([]loadgen.Diagnosis{}, c.Diagnosis...), c.threshold, confidence, c.subject, c.simulated,
		c.changed, c.points, c.invalid, c.missing, c.added, c.notes,
	})
}

// Paths compares the results saved after a change with those saved before it. Each path is a file
// or a folder, as package results reads them. A regression is not an error: see Comparison.Passed.
func Paths(before, after string, opts Options) (*Comparison, error) {
	old, err := saved.Load([]string{before}, opts.Statistic)
	if err != nil {
		return nil, err
	}
	current, err := saved.Load([]string{after}, opts.Statistic)
	if err != nil {
		return nil, err
	}
	return compareRuns(old, current, opts)
}

// Results is [Paths] for results in memory. It names them by position, as in "after[2]".
func Results(before, after []*loadgen.Result, opts Options) (*Comparison, error) {
	old, err := saved.FromResults("before", before, opts.Statistic)
	if err != nil {
		return nil, err
	}
	current, err := saved.FromResults("after", after, opts.Statistic)
	if err != nil {
		return nil, err
	}
	return compareRuns(old, current, opts)
}

func compareRuns(before, after []*saved.Run, opts Options) (*Comparison, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	paired := pairUp(before, after, opts.IgnoreLabels)
	c := &Comparison{
		threshold: opts.Threshold, subject: paired.subject,
		simulated: slices.ContainsFunc(slices.Concat(before, after), func(r *saved.Run) bool { return r.Simulated }),
		changed:   changedLabels(paired.points), points: []*point{}, invalid: invalidRuns(after),
		missing: paired.missing, added: paired.added,
	}
	if err := unlikeError(paired.points); err != nil && !opts.AllowUnlike {
		return nil, err
	}
	var leftUnserved, keptWaiting int // points
	for _, p := range paired.points {
		p.before, p.after = p.before.valid(), p.after.valid()
		if len(p.before) > 0 && len(p.after) > 0 {
			p.OldFiles, p.NewFiles = p.before.files(), p.after.files()
			p.findGroups()
			p.Acceptance = acceptance{p.before.acceptLength(), p.after.acceptLength()}
			unserved := append(p.shortfalls(opts.Threshold), p.groupShortfalls(opts.Threshold)...)
			waited := p.longerWait(opts.Threshold)
			p.Shortfalls = slices.Concat(unserved, waited)
			leftUnserved += min(len(unserved), 1)
			keptWaiting += len(waited)
			c.points = append(c.points, p)
		}
	}
	if len(c.points)+len(c.invalid)+len(c.missing) == 0 {
		return nil, fmt.Errorf("there is no valid old result to compare with: %v", invalidRuns(before)[0])
	}
	c.metrics = metricsOf(opts.Statistic, withGroups(c.points...)...)
	estimate(c.points, c.metrics, opts)
	c.notes = c.allNotes(invalidRuns(before), opts)
	c.conclude(leftUnserved, keptWaiting)
	if i := slices.IndexFunc(c.points, (*point).skipsLatencies); i >= 0 && c.Passed {
		return nil, fmt.Errorf("no latency was compared at %s, since its results do not share the %s of any: "+
			"give an Options.Statistic that both have", c.points[i].Name, opts.Statistic)
	}
	c.diagnose(after)
	return c, nil
}

func unlikeError(points []*point) error {
	unlike := slices.DeleteFunc(slices.Clone(points), func(p *point) bool { return len(p.Unlike) == 0 })
	if len(unlike) == 0 {
		return nil
	}
	where := unlike[0].Name
	if len(unlike) > 1 {
		where += " and at " + display.Plural(len(unlike)-1, "other point")
	}
	return fmt.Errorf("the work was not alike at %s (%s); Options.AllowUnlike compares it anyway",
		where, join(unlike[0].Unlike))
}

// skipsLatencies reports whether both sides of a point have latencies, and none was compared.
func (p *point) skipsLatencies() bool {
	timed := func(r *saved.Run) bool {
		return slices.ContainsFunc([]string{"ttft", "tpot", "e2el"}, func(latency string) bool {
			return len(r.Percentiles[latency]) > 0 || r.Figures["mean_"+latency+"_ms"] > 0
		})
	}
	return slices.ContainsFunc(p.before, timed) && slices.ContainsFunc(p.after, timed) &&
		!slices.ContainsFunc(p.Changes, func(c *change) bool { return c.metric.latency != "" })
}

func invalidRuns(runs []*saved.Run) []invalidRun {
	invalid := []invalidRun{}
	for _, r := range runs {
		if !r.Valid() {
			invalid = append(invalid, invalidRun{r.Path, r.Invalid})
		}
	}
	return invalid
}

func (c *Comparison) conclude(leftUnserved, keptWaiting int) {
	var faults []string
	if n := c.countPoints(isRegression); n > 0 {
		faults = append(faults, fmt.Sprintf("%d of %s got slower by more than %s", n, display.Plural(len(c.points), "point"), share(c.threshold)))
		if groups := c.slowerGroups(); groups != nil {
			faults[0] += " (" + strings.Join(groups[:min(len(groups), 4)], ", ") + display.OnlyIf(len(groups) > 4, " and more") + ")"
		}
	}
	count := func(n int, noun, fault string) {
		if n > 0 {
			faults = append(faults, display.Plural(n, noun)+fault)
		}
	}
	count(leftUnserved, "point", " left more requests unserved")
	count(keptWaiting, "point", " kept requests waiting far longer")
	count(len(c.invalid), "invalid new result", "")
	count(len(c.missing), "point", " missing from the new results")
	c.Passed, c.Summary = len(faults) == 0, strings.Join(faults, "; ")
	if c.Passed {
		c.Summary = fmt.Sprintf("no clear regression of more than %s in %s", share(c.threshold), display.Plural(len(c.points), "point"))
	}
}

func isRegression(c *change) bool { return c.Verdict == regression }

// countPoints returns how many points have a change that matches, in the whole or in a group.
func (c *Comparison) countPoints(matches func(*change) bool) (n int) {
	for _, p := range c.points {
		if slices.ContainsFunc(withGroups(p), func(part *point) bool { return slices.ContainsFunc(part.Changes, matches) }) {
			n++
		}
	}
	return n
}
