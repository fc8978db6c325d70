package compare

import (
	"cmp"
	"slices"
)

// A metric is one of the figures that are compared.
type metric struct {
	latency   string // such as "ttft"; empty for throughput
	statistic string
	rate      string // a throughput's figure, if it is not of the output
}

var (
	inputRate      = metric{"", "mean", "inputs_per_second"}
	inputTokenRate = metric{"", "mean", "total_token_throughput"} // where all tokens are input
)

// metricsOf returns the metrics that some of the points should have.
func metricsOf(statistic string, points ...*point) (metrics []metric) {
	some := func(batched bool) bool {
		return slices.ContainsFunc(points, func(p *point) bool { return p.after[0].Batched == batched })
	}
	if some(false) {
		metrics = []metric{throughput, {"ttft", statistic, ""}, {"tpot", statistic, ""}}
	}
	if some(true) {
		metrics = append(metrics, inputRate, inputTokenRate)
	}
	return append(metrics, metric{"e2el", statistic, ""})
}

// figure returns the metric's key in a result file.
func (m metric) figure() string {
	if m.latency == "" {
		return cmp.Or(m.rate, "output_throughput")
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
