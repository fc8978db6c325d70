package agentx

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// unknown is a figure that the server did not give. It stays unknown through arithmetic,
// and is written as null.
var unknown = math.NaN()

// firstKnown returns the first value that is known.
func firstKnown(values ...float64) float64 {
	if i := slices.IndexFunc(values, func(v float64) bool { return !math.IsNaN(v) }); i >= 0 {
		return values[i]
	}
	return unknown
}

func ratio(part, whole float64) float64 {
	if whole > 0 {
		return part / whole
	}
	return unknown
}

// fraction reads a gauge that some servers give in percent.
func fraction(value float64) float64 {
	if value > 1.5 {
		return value / 100
	}
	return value
}

// metrics are a run's scraped series under aiperf's names: a counter has no _total, and a
// histogram is one series, whose Total is its sum.
type metrics map[string][]series

type series struct {
	loadgen.ServerSeries
	count *loadgen.ServerSeries // a histogram's; else nil
}

func indexSeries(res *loadgen.Result) metrics {
	counts := map[string][]loadgen.ServerSeries{}
	all := res.Server.Metrics.Series
	for _, s := range all {
		if family, ok := strings.CutSuffix(s.Name, "_count"); ok && s.Counter {
			counts[family] = append(counts[family], s)
		}
	}
	m := metrics{}
	for _, s := range all {
		family, isSum := strings.CutSuffix(s.Name, "_sum")
		twin := slices.IndexFunc(counts[family], func(c loadgen.ServerSeries) bool { return c.URL == s.URL && maps.Equal(c.Labels, s.Labels) })
		switch {
		case !s.Counter:
			m[s.Name] = append(m[s.Name], series{ServerSeries: s})
		case isSum && twin >= 0:
			m[family] = append(m[family], series{s, &counts[family][twin]})
		case !strings.HasSuffix(s.Name, "_count"):
			name := strings.TrimSuffix(s.Name, "_total")
			m[name] = append(m[name], series{ServerSeries: s})
		}
	}
	return m
}

func (m metrics) hasPrefix(prefix string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(m)), func(name string) bool { return strings.HasPrefix(name, prefix) })
}

// where returns the series that keep says yes to.
func (m metrics) where(keep func(series) bool) metrics {
	kept := metrics{}
	for name, all := range m {
		for _, s := range all {
			if keep(s) {
				kept[name] = append(kept[name], s)
			}
		}
	}
	return kept
}

// fold reduces one value from each series of some names, or is unknown if there are none.
func (m metrics) fold(names []string, value func(series) float64, reduce func([]float64) float64) float64 {
	var values []float64
	for _, name := range names {
		for _, s := range m[name] {
			values = append(values, value(s))
		}
	}
	if values == nil {
		return unknown
	}
	return reduce(values)
}

// amount is a counter's growth, a histogram's sum or a gauge's peak.
func (s series) amount() float64 {
	if s.Counter {
		return s.Total
	}
	return s.Max
}

// level is a gauge's or a histogram's mean.
func (s series) level() float64 {
	switch {
	case s.count != nil && s.count.Total > 0:
		return s.Total / s.count.Total
	case s.Counter:
		return s.Total
	}
	return s.Avg
}

func (m metrics) sum(names ...string) float64  { return m.fold(names, series.amount, numpy.Sum) }
func (m metrics) peak(names ...string) float64 { return m.fold(names, series.amount, slices.Max) }
func (m metrics) mean(names ...string) float64 { return m.fold(names, series.level, numpy.Mean) }

// A breakdown is a metric's sums by the value of one label.
type breakdown map[string]float64

func (m metrics) by(name, label string) breakdown {
	sums := breakdown{}
	for _, s := range m[name] {
		if value, ok := s.Labels[label]; ok {
			sums[value] += s.amount()
		}
	}
	return sums
}

func (b breakdown) get(key string) float64 {
	if value, ok := b[key]; ok {
		return value
	}
	return unknown
}

func (b breakdown) total() float64 {
	if len(b) == 0 {
		return unknown
	}
	return numpy.Sum(slices.Collect(maps.Values(b)))
}
