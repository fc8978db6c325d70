package compare

import (
	"math"
	"slices"
)

// A metric is one of the figures that are compared.
type metric struct {
	latency   string // such as "ttft"; empty for throughput
	statistic string
}

var totalThroughput = metric{"", "total"}

func metricsOf(statistic string) []metric {
	return []metric{{"", "mean"}, {"ttft", statistic}, {"tpot", statistic}, {"e2el", statistic}}
}

// withEdited adds the figures that changed at a point where their mean stayed exactly the same.
// No measurement does that, so someone is testing the gate, and must not be told of no change.
func withEdited(metrics []metric, points []*Point) []metric {
	for _, mean := range metricsOf("mean") {
		steady := slices.DeleteFunc(slices.Clone(points), func(p *Point) bool { return !p.kept(mean) })
		for _, m := range mean.companions() {
			if !slices.Contains(metrics, m) && slices.ContainsFunc(steady, func(p *Point) bool { return p.moved(m) }) {
				metrics = append(metrics, m)
			}
		}
	}
	return metrics
}

// companions returns the other figures that files commonly have of what m measures.
func (m metric) companions() []metric {
	if m.latency == "" {
		return []metric{totalThroughput}
	}
	return []metric{{m.latency, "median"}, {m.latency, "p90"}, {m.latency, "p99"}, {m.latency, "p99.9"}}
}

// A figure that one side lacks has a distance of NaN, and is neither kept nor moved.
func (p *Point) kept(m metric) bool  { return p.distance(m) < 1e-12 }
func (p *Point) moved(m metric) bool { return p.distance(m) > 0.01 }

func (p *Point) distance(m metric) float64 {
	return math.Abs(sampleOf(p.after, m).mean() - sampleOf(p.before, m).mean())
}

// figure returns the metric's key in a result file.
func (m metric) figure() string {
	switch {
	case m == totalThroughput:
		return "total_token_throughput"
	case m.latency == "":
		return "output_throughput"
	}
	return m.statistic + "_" + m.latency + "_ms"
}

// loss returns a relative change with the sign that makes worse positive.
func (m metric) loss(change float64) float64 {
	if m.latency == "" {
		return -change
	}
	return change
}
