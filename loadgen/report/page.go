package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/system/version"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/compare"
)

// A page is what the template and the scripts get. assets/types.d.ts describes its JSON.
type page struct {
	Title     string `json:"-"`
	Subtitle  string `json:"-"`
	Version   string `json:"-"`
	Simulated int    `json:"-"`
	Invalid   int    `json:"-"`
	// The first few conclusions are shown, and the others folded away.
	Conclusions, Others []*conclusion `json:"-"`

	// A page of two paths has their comparison, or the reason why there is none.
	Comparison  *compare.Comparison `json:"comparison,omitempty"`
	NotCompared string              `json:"-"`

	Curves []*curve `json:"curves"`
	Points []point  `json:"points"`
}

type point struct {
	Curve       int    `json:"curve"`
	Pace        string `json:"pace"`
	Concurrency brief  `json:"concurrency"` // the limit, or in an open loop the mean
	Rate        brief  `json:"rate"`
	GPUs        int    `json:"gpus"`
	File        string `json:"file"`

	Invalid   []string          `json:"invalid,omitempty"`
	Warnings  []loadgen.Warning `json:"warnings,omitempty"`
	Simulated bool              `json:"simulated,omitzero"`

	Best      bool                          `json:"best,omitzero"` // of its curve
	Verdict   string                        `json:"verdict,omitzero"`
	Clauses   []loadgen.Clause              `json:"clauses,omitempty"`
	Diagnosis []loadgen.Diagnosis           `json:"diagnosis,omitempty"`
	Errors    map[string]loadgen.ErrorCount `json:"errors,omitempty"`
	Stages    []loadgen.Stage               `json:"stages,omitempty"`
	Groups    []group                       `json:"groups,omitempty"`

	Labels      map[string]string    `json:"labels"`
	Work        map[string]string    `json:"work"`
	Figures     map[string]brief     `json:"figures"`
	Percentiles map[string][][]brief `json:"percentiles"`
	// Timeline and Server are columns of equal length. The one named "seconds" is the time.
	Timeline map[string][]brief `json:"timeline"`
	Server   map[string][]brief `json:"server"`
	// Traces has seconds and milliseconds, under names such as "p99_ttft".
	Traces map[string][][]brief `json:"traces"`
}

type group struct {
	Kind    string           `json:"kind"`
	Name    string           `json:"name"`
	Figures map[string]brief `json:"figures"`
}

// A brief is a number that is saved to five digits. NaN stands for a missing one.
type brief float64

func (b brief) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(b)) || math.IsInf(float64(b), 0) {
		return []byte("null"), nil
	}
	if math.Abs(float64(b)) >= 1e4 {
		return strconv.AppendFloat(nil, float64(b), 'f', 0, 64), nil
	}
	return strconv.AppendFloat(nil, float64(b), 'g', 5, 64), nil
}

func newPage(runs []*saved.Run) *page {
	p := &page{Curves: curvesOf(runs), Version: version.String()}
	const mostShown = 4
	judged := judge(runs)
	conclusions := conclusionsOf(p.Curves, judged)
	p.Conclusions, p.Others = conclusions[:min(len(conclusions), mostShown)], conclusions[min(len(conclusions), mostShown):]
	for i, c := range p.Curves {
		for _, r := range c.runs {
			point := newPoint(i, r)
			point.Verdict, point.Best = judged[r].verdict, slices.ContainsFunc(conclusions, func(c *conclusion) bool { return c.best == r })
			p.Points = append(p.Points, point)
			if r.Simulated {
				p.Simulated++
			}
			if !r.Valid() {
				p.Invalid++
			}
		}
	}
	_, model := saved.Distinguish(runs, (*saved.Run).Model)
	_, stack := saved.Distinguish(runs, (*saved.Run).Stack)
	_, work := saved.Distinguish(runs, workOf)
	count := display.Plural(len(runs), "result") + " on " + display.Plural(len(p.Curves), "curve")
	if len(runs) == 1 {
		count = runs[0].Pace.String()
	}
	parts := []string{stack, work, count, dates(runs)}
	p.Title = cmp.Or(model, "LLM serving benchmark")
	p.Subtitle = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
	return p
}

// addComparison gives the verdicts of `loadgen compare`, as it stands with no flags.
func (p *page) addComparison(before, after string) {
	var err error
	p.Comparison, err = compare.Paths(before, after, compare.Options{})
	if err != nil {
		p.NotCompared, _, _ = strings.Cut(err.Error(), "; Options.")
	}
}

func workOf(r *saved.Run) string {
	if in, out, ok := strings.Cut(r.Shape(), "/"); ok && r.Shape() != r.Work["name"] {
		return in + " tokens in, " + out + " out"
	}
	return r.Shape()
}

func dates(runs []*saved.Run) string {
	var days []string
	for _, r := range runs {
		if !r.Start.IsZero() {
			days = append(days, r.Start.UTC().Format(time.DateOnly))
		}
	}
	if len(days) == 0 {
		return ""
	}
	if first, last := slices.Min(days), slices.Max(days); first != last {
		return first + " to " + last
	}
	return days[0]
}

func newPoint(curve int, r *saved.Run) point {
	p := point{
		Curve: curve, Pace: r.Pace.String(), Concurrency: brief(r.Pace.Concurrency), GPUs: r.GPUs, File: r.Path,
		Invalid: r.Invalid, Warnings: r.Warnings, Simulated: r.Simulated, Labels: r.Labels, Work: r.Work,
		Rate: brief(r.Pace.Rate), Clauses: r.SLO, Diagnosis: r.Diagnosis, Errors: r.Errors, Stages: r.Stages,
		Figures: briefFigures(r), Percentiles: map[string][][]brief{}, Timeline: timelineOf(r), Server: serverOf(r), Traces: tracesOf(r),
	}
	if r.Pace.Rate > 0 || r.Pace.Concurrency == 0 {
		p.Concurrency = brief(r.MeanConcurrency())
	}
	for _, g := range r.Groups {
		p.Groups = append(p.Groups, group{g.Kind, g.Name, briefFigures(g.Run)})
	}
	for name, trace := range r.Percentiles {
		for _, at := range trace {
			p.Percentiles[name] = append(p.Percentiles[name], []brief{brief(at.Millis), brief(at.Percent)})
		}
	}
	return p
}

func briefFigures(r *saved.Run) map[string]brief {
	figures := map[string]brief{}
	for name, value := range figuresOf(r) {
		figures[name] = brief(value)
	}
	return figures
}
