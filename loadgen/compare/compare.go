// Package compare decides whether a server got slower between two sets of results.
//
// It pairs the points of the two sets, estimates the change in each figure with an interval,
// and calls a change a regression only if it is both clear of the noise and large enough to
// matter. docs/compare.md gives the method and its measured error rates.
package compare

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen/results"
)

// confidence is the chance that every interval of a comparison holds its true change.
const confidence = 0.95

// Options say what counts as a regression.
type Options struct {
	// Threshold is the share by which a figure must get worse, such as 0.05.
	Threshold float64
	// Statistic is that of the latencies: "mean", "median" or a percentile such as "p99".
	Statistic string
	// Noise is the relative standard deviation between runs, for points where no repeats
	// measure it. Zero means that it is not known.
	Noise float64
	// IgnoreLabels have no part in pairing.
	IgnoreLabels []string
	// AllowUnlike compares points even if they did different work.
	AllowUnlike bool
}

// ErrUnlike is wrapped by the error for points that did different work.
var ErrUnlike = errors.New("the work was not alike")

// A Comparison is the outcome for two sets of results.
type Comparison struct {
	Passed     bool    `json:"passed"`
	Summary    string  `json:"summary"`
	Threshold  float64 `json:"threshold"`
	Confidence float64 `json:"confidence"` // of all the intervals together
	Subject    string  `json:"subject"`    // what all the points have in common
	Simulated  bool    `json:"simulated"`

	Changed []Difference `json:"changed_labels"` // such as the image
	Points  []*Point     `json:"points"`
	Invalid []InvalidRun `json:"invalid"` // in the new set
	Missing []string     `json:"missing"` // points of the old set only
	Added   []string     `json:"added"`   // points of the new set only
	Notes   []string     `json:"notes"`

	metrics []metric
}

// A Point is a workload, load and topology that has valid runs in both sets.
type Point struct {
	Name     string       `json:"name"`
	OldFiles []string     `json:"old_files"`
	NewFiles []string     `json:"new_files"`
	Unlike   []Difference `json:"unlike,omitempty"`
	Changes  []*Change    `json:"changes"`
	// Shortfalls are faults of the new runs that no figure shows. Each fails the comparison.
	Shortfalls []string `json:"shortfalls,omitempty"`

	before, after group
	// frozen maps each run that froze to the steadiest other run of the point.
	frozen map[*results.Run]*results.Run
}

// A Change is what happened to one figure of a point.
type Change struct {
	Figure string `json:"figure"`
	// Old and New are geometric means over the runs.
	Old float64 `json:"old"`
	New float64 `json:"new"`
	// OldWithFreeze is the old figure as measured, where a freeze in it would have hidden a loss.
	// Old is then an estimate without that freeze.
	OldWithFreeze float64 `json:"old_with_freeze,omitzero"`
	// Change is New/Old - 1, and Low and High are the ends of its interval.
	Change float64 `json:"change"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	// P is the p-value for no change, corrected for the number of comparisons.
	P       float64 `json:"p"`
	Basis   Basis   `json:"basis"`
	Verdict Verdict `json:"verdict"`

	metric metric
	noise  variance // of log(New/Old)
}

// A Basis is where an interval's width comes from.
type Basis string

// The bases, from the best to the worst.
const (
	Repeats  Basis = "repeats"  // the variation between runs
	Timeline Basis = "timeline" // the variation within runs
	Assumed  Basis = "assumed"  // nothing in the files measures it
)

// A Verdict is the reading of a change.
type Verdict string

// Only Regression fails a comparison.
const (
	Regression Verdict = "regression" // for the worse, clear of the noise and beyond the threshold
	Worse      Verdict = "worse"      // clear of the noise, but within the threshold
	Better     Verdict = "better"
	Unclear    Verdict = "unclear" // the interval includes no change
)

// A Difference is a setting or a label that is not the same in the two sets.
type Difference struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

func (d Difference) String() string { return fmt.Sprintf("%s: %s → %s", d.Name, d.Old, d.New) }

// An InvalidRun is a result whose figures were left out.
type InvalidRun struct {
	File    string   `json:"file"`
	Reasons []string `json:"reasons"`
}

func (r InvalidRun) String() string { return r.File + ": " + strings.Join(r.Reasons, "; ") }

// Compare compares the runs made after a change with those made before it. It returns an
// error if they cannot be compared; a regression is not an error.
func Compare(before, after []*results.Run, opts Options) (*Comparison, error) {
	paired := pairUp(before, after, opts.IgnoreLabels)
	c := &Comparison{
		Threshold: opts.Threshold, Confidence: confidence, Subject: paired.subject,
		Simulated: slices.ContainsFunc(slices.Concat(before, after), func(r *results.Run) bool { return r.Simulated }),
		Changed:   changedLabels(paired.points), Points: []*Point{}, Invalid: invalidRuns(after),
		Missing: paired.missing, Added: paired.added,
	}
	if err := unlikeError(paired.points); err != nil && !opts.AllowUnlike {
		return nil, err
	}
	for _, p := range paired.points {
		if p.before, p.after = p.before.valid(), p.after.valid(); len(p.before) > 0 && len(p.after) > 0 {
			p.OldFiles, p.NewFiles = p.before.files(), p.after.files()
			p.Shortfalls = p.shortfalls(opts.Threshold)
			c.Points = append(c.Points, p)
		}
	}
	if len(c.Points)+len(c.Invalid)+len(c.Missing) == 0 {
		return nil, fmt.Errorf("there is no valid old result to compare with: %v", invalidRuns(before)[0])
	}
	c.metrics = metricsOf(opts.Statistic)
	estimate(c.Points, c.metrics, opts)
	c.Notes = c.notes(invalidRuns(before), opts)
	c.conclude()
	return c, nil
}

func unlikeError(points []*Point) error {
	unlike := slices.DeleteFunc(slices.Clone(points), func(p *Point) bool { return len(p.Unlike) == 0 })
	if len(unlike) == 0 {
		return nil
	}
	where := unlike[0].Name
	if len(unlike) > 1 {
		where += " and at " + display.Plural(len(unlike)-1, "other point")
	}
	return fmt.Errorf("%w at %s (%s)", ErrUnlike, where, join(unlike[0].Unlike))
}

func invalidRuns(runs []*results.Run) []InvalidRun {
	invalid := []InvalidRun{}
	for _, r := range runs {
		if !r.Valid() {
			invalid = append(invalid, InvalidRun{r.Path, r.Invalid})
		}
	}
	return invalid
}

func (c *Comparison) conclude() {
	var faults []string
	if n := c.countPoints(isRegression); n > 0 {
		faults = append(faults, fmt.Sprintf("%d of %s got slower by more than %s", n, display.Plural(len(c.Points), "point"), share(c.Threshold)))
	}
	if n := len(c.shortfalls()); n > 0 {
		faults = append(faults, display.Plural(n, "point")+" left more requests unserved")
	}
	if n := len(c.Invalid); n > 0 {
		faults = append(faults, display.Plural(n, "invalid new result"))
	}
	if n := len(c.Missing); n > 0 {
		faults = append(faults, display.Plural(n, "point")+" missing from the new results")
	}
	c.Passed, c.Summary = len(faults) == 0, strings.Join(faults, "; ")
	if c.Passed {
		c.Summary = fmt.Sprintf("no clear regression of more than %s in %s", share(c.Threshold), display.Plural(len(c.Points), "point"))
	}
}

func isRegression(c *Change) bool { return c.Verdict == Regression }

// countPoints returns how many points have a change that matches.
func (c *Comparison) countPoints(matches func(*Change) bool) (n int) {
	for _, p := range c.Points {
		if slices.ContainsFunc(p.Changes, matches) {
			n++
		}
	}
	return n
}
