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
)

// A page is what the template and the scripts get. assets/types.d.ts describes its JSON.
type page struct {
	Title     string `json:"-"`
	Subtitle  string `json:"-"`
	Version   string `json:"-"`
	Simulated int    `json:"-"`
	Invalid   int    `json:"-"`

	Curves []*curve `json:"curves"`
	Points []point  `json:"points"`
}

type point struct {
	Curve       int    `json:"curve"`
	Pace        string `json:"pace"`
	Concurrency brief  `json:"concurrency"` // the limit, or in an open loop the mean
	GPUs        int    `json:"gpus"`
	File        string `json:"file"`

	Invalid   []string          `json:"invalid,omitempty"`
	Warnings  []loadgen.Warning `json:"warnings,omitempty"`
	Simulated bool              `json:"simulated,omitzero"`

	Labels      map[string]string    `json:"labels"`
	Work        map[string]string    `json:"work"`
	Figures     map[string]brief     `json:"figures"`
	Percentiles map[string][][]brief `json:"percentiles"`
	// Timeline and Server are columns of equal length. The one named "seconds" is the time.
	Timeline map[string][]brief `json:"timeline"`
	Server   map[string][]brief `json:"server"`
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
	for i, c := range p.Curves {
		for _, r := range c.runs {
			p.Points = append(p.Points, newPoint(i, r))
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
	parts := []string{stack, work, display.Plural(len(runs), "result") + " on " + display.Plural(len(p.Curves), "curve"), dates(runs)}
	p.Title = cmp.Or(model, "LLM serving benchmark")
	p.Subtitle = strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
	return p
}

func workOf(r *saved.Run) string {
	if in, out, ok := strings.Cut(r.Shape(), "/"); ok {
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
		Figures: map[string]brief{}, Percentiles: map[string][][]brief{}, Timeline: timelineOf(r), Server: serverOf(r),
	}
	if r.Pace.Rate > 0 || r.Pace.Concurrency == 0 {
		p.Concurrency = brief(r.MeanConcurrency())
	}
	for name, value := range figuresOf(r) {
		p.Figures[name] = brief(value)
	}
	for name, trace := range r.Percentiles {
		for _, at := range trace {
			p.Percentiles[name] = append(p.Percentiles[name], []brief{brief(at.Millis), brief(at.Percent)})
		}
	}
	return p
}

// timelineOf gives no rates for the first and last bucket, which the run covers only in part.
func timelineOf(r *saved.Run) map[string][]brief {
	columns, t := map[string][]brief{}, &r.Timeline
	meanMillis := func(sum time.Duration, n int) float64 { return sum.Seconds() * 1000 / float64(n) }
	for i, b := range t.Buckets {
		from := t.Start.Sub(r.Start) + time.Duration(i)*t.Width
		width := t.Width.Seconds()
		if from < 0 || from+t.Width > r.Duration {
			width = math.NaN()
		}
		addRow(columns, map[string]float64{
			"seconds": min(max(from+t.Width/2, 0), r.Duration).Seconds(),
			"tokens":  float64(b.OutputTokens) / width, "open": b.Busy.Seconds() / width,
			"ttft": meanMillis(b.TTFTSum, b.TTFTCount), "tpot": meanMillis(b.TPOTSum, b.TPOTCount),
		})
	}
	return columns
}

func serverOf(r *saved.Run) map[string][]brief {
	const mostSamples = 128
	columns, samples := map[string][]brief{}, r.Server.Samples
	for i := 0; i < len(samples); i += (len(samples) + mostSamples - 1) / mostSamples {
		s := samples[i]
		if at := time.UnixMilli(s.UnixMilli).Sub(r.Start); at >= 0 {
			addRow(columns, map[string]float64{
				"seconds": at.Seconds(), "running": orNaN(s.Running), "queued": orNaN(s.Queued), "kv": 100 * orNaN(s.KVUsage),
			})
		}
	}
	return columns
}

func addRow(columns map[string][]brief, row map[string]float64) {
	for name, value := range row {
		columns[name] = append(columns[name], brief(value))
	}
}

func orNaN(value *float64) float64 {
	if value == nil {
		return math.NaN()
	}
	return *value
}
