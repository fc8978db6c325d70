package report

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/saved"
)

func tracesOf(r *saved.Run) map[string][][]brief {
	traces := map[string][][]brief{}
	for _, latency := range []string{"ttft", "tpot", "e2el"} {
		for statistic, q := range map[string]float64{"median": 0.5, "p90": 0.9, "p99": 0.99} {
			name := statistic + "_" + latency
			for at, took := range r.Timeline.Quantiles(latency, q) {
				seconds := min(max(at.Sub(r.Start), 0), r.Duration).Seconds()
				traces[name] = append(traces[name], []brief{brief(seconds), brief(took.Seconds() * 1000)})
			}
		}
	}
	return traces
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
			"completed": float64(b.Completed) / width, "failed": float64(b.Failed) / t.Width.Seconds(),
		})
	}
	maps.DeleteFunc(columns, func(_ string, column []brief) bool {
		return !slices.ContainsFunc(column, func(value brief) bool { return value > 0 })
	})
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
