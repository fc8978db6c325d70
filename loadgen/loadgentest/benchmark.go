package loadgentest

import (
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// reported maps figures to benchmark units. benchstat scales a unit that ends in -ns as a time.
var reported = []struct{ figure, unit string }{
	{"median_ttft", "p50-ttft-ns"},
	{"p99_ttft", "p99-ttft-ns"},
	{"median_tpot", "p50-tpot-ns"},
	{"p99_tpot", "p99-tpot-ns"},
	{"median_e2el", "p50-e2el-ns"},
	{"output_throughput", "tokens/s"},
	{"inputs_per_second", "inputs/s"},
}

// Benchmark runs the point that cfg describes once in each iteration of b, and reports the
// results as [Report] does. Use -benchtime 1x for one run in each sample.
func Benchmark(b *testing.B, cfg loadgen.Config) {
	b.Helper()
	var results []*loadgen.Result
	for b.Loop() {
		res, err := loadgen.Run(b.Context(), cfg)
		if err != nil {
			b.Fatal(err)
		}
		results = append(results, res)
	}
	Report(b, results...)
}

// Report gives the results' median and 99th percentile of TTFT and TPOT, their median E2EL and
// their output tokens a second as b's metrics, each averaged over the results. They replace
// ns/op, which would include building prompts. A figure that no result has is left out.
//
// An invalid result fails the benchmark. Warnings, such as that the server is simulated, are logged.
func Report(b *testing.B, results ...*loadgen.Result) {
	b.Helper()
	logged := map[string]bool{}
	for _, res := range results {
		if !res.Valid() {
			b.Fatalf("%v: %s", loadgen.ErrInvalid, strings.Join(res.InvalidReasons, "; "))
		}
		for _, warning := range res.Warnings {
			if !logged[warning.Code] {
				logged[warning.Code] = true
				b.Logf("%s: %s", warning.Code, warning.Message)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for _, metric := range reported {
		value, ok := mean(results, metric.figure)
		if strings.HasSuffix(metric.unit, "-ns") {
			value *= 1e6 // from milliseconds
		}
		if ok {
			b.ReportMetric(value, metric.unit)
		}
	}
}

func mean(results []*loadgen.Result, figure string) (float64, bool) {
	var sum, count float64
	for _, res := range results {
		if value, ok := res.Figure(figure); ok {
			sum += value
			count++
		}
	}
	return sum / count, count > 0
}
