package compare

// A metric is one of the figures that are compared.
type metric struct {
	latency   string // such as "ttft"; empty for throughput
	statistic string
}

func metricsOf(statistic string) []metric {
	return []metric{throughput, {"ttft", statistic}, {"tpot", statistic}, {"e2el", statistic}}
}

// figure returns the metric's key in a result file.
func (m metric) figure() string {
	if m.latency == "" {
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
