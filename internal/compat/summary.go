package compat

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A summaryText is the clients' printed summary. Harnesses parse it, so every label is the original's.
type summaryText struct{ strings.Builder }

func (t *summaryText) count(label string, n int64) { fmt.Fprintf(t, "%-40s %-10d\n", label, n) }

func (t *summaryText) value(label string, v float64) { fmt.Fprintf(t, "%-40s %-10.2f\n", label, v) }

func (t *summaryText) rule(title, fill string) {
	spare := max(50-len(title), 0)
	fmt.Fprintln(t, strings.Repeat(fill, spare/2)+title+strings.Repeat(fill, spare-spare/2))
}

// statisticLabel turns "mean" into "Mean" and "p99" into "P99".
func statisticLabel(statistic string) string {
	if statistic == "std" {
		return "Std Dev"
	}
	return strings.ToUpper(statistic[:1]) + statistic[1:]
}

// Summary returns what the original prints on standard output at the end of a run.
func (r *Report) Summary() string {
	var t summaryText
	switch r.benchmark.Client {
	case InferenceX:
		r.inferenceXSummary(&t)
	case TRTLLM:
		r.trtllmSummary(&t)
	case VLLM:
		r.vllmSummary(&t)
	}
	t.rule("", "=")
	return t.String()
}

const summaryTitle = " Serving Benchmark Result "

func (r *Report) inferenceXSummary(t *summaryText) {
	t.rule(summaryTitle, "=")
	t.count("Successful requests:", int64(r.Result.Completed))
	r.printTotals(t)
	t.value("Total Token throughput (tok/s):", r.Result.TotalThroughput())
	r.printLatencies(t)
}

func (r *Report) trtllmSummary(t *summaryText) {
	fmt.Fprintln(t, "Total failed requests:", r.unsuccessful())
	t.rule(summaryTitle, "=")
	t.count("Total requests:", int64(len(r.samples)))
	t.count("Successful requests:", int64(r.Result.Completed))
	t.count("Failed requests:", int64(r.unsuccessful()))
	r.printTotals(t)
	t.value("Total Token throughput (tok/s):", r.Result.TotalThroughput())
	t.value("User throughput (tok/s):", r.userThroughput())
	if r.unsuccessful() > 0 {
		t.rule("!FAILED REQUESTS!", "=")
		fmt.Fprintln(t, "Total failed requests:", r.unsuccessful())
		t.rule("!CHECK LOG FOR ERRORS!", "=")
	}
	if lengths := r.acceptLengths(); describe(lengths, "mean") > 0 {
		const name = "Avg Decoded Tokens per Iter"
		t.rule(name, "-")
		for _, statistic := range slices.Insert(r.statistics(), 3, "min", "max") {
			t.value(statisticLabel(statistic)+" "+name+":", describe(lengths, statistic))
		}
	}
	r.printLatencies(t)
	if r.joules > 0 && r.Result.Duration > 0 {
		t.rule("Energy Metrics", "-")
		t.value("Total Energy (J):", r.joules)
		t.value("Output Tokens per Joule:", float64(r.Result.OutputTokens)/r.joules)
		t.value("Average GPU Power (W):", r.joules/r.Result.Duration.Seconds())
	}
}

func (r *Report) vllmSummary(t *summaryText) {
	b := r.benchmark
	t.rule(summaryTitle, "=")
	t.count("Successful requests:", int64(r.Result.Completed))
	t.count("Failed requests:", int64(r.unsuccessful()))
	if b.Concurrency > 0 {
		t.count("Maximum request concurrency:", int64(b.Concurrency))
	}
	if !math.IsInf(b.Rate, 1) {
		t.value("Request rate configured (RPS):", b.Rate)
	}
	r.printTotals(t)
	t.value("Peak output token throughput (tok/s):", r.peakTokens())
	t.value("Peak concurrent requests:", float64(r.Result.Client.PeakConcurrency))
	t.value("Total token throughput (tok/s):", r.Result.TotalThroughput())
	r.printLatencies(t)

	if s := r.speculation; s.happened() {
		t.rule("Speculative Decoding", "-")
		t.value("Acceptance rate (%):", s.acceptPercent())
		t.value("Acceptance length:", s.acceptLength())
		t.count("Drafts:", int64(s.drafts))
		t.count("Draft tokens:", int64(s.draftTokens))
		t.count("Accepted tokens:", int64(s.accepted))
		t.count("Verified tokens:", int64(s.verified))
		for i, rate := range s.ratesByPosition() {
			if i == 0 {
				fmt.Fprintln(t, "Per-position acceptance (%):")
			}
			t.value(fmt.Sprintf("  Position %d:", i), 100*rate)
		}
	}
}

func (r *Report) printTotals(t *summaryText) {
	res := r.Result
	t.value("Benchmark duration (s):", res.Duration.Seconds())
	t.count("Total input tokens:", res.InputTokens)
	t.count("Total generated tokens:", res.OutputTokens)
	t.value("Request throughput (req/s):", res.RequestThroughput())
	if goodput, ok := res.Figure("request_goodput"); ok {
		t.value("Request goodput (req/s):", goodput)
	}
	t.value("Output token throughput (tok/s):", res.OutputThroughput())
}

func (r *Report) printLatencies(t *summaryText) {
	for _, l := range r.reported() {
		t.rule(l.title, "-")
		for _, statistic := range r.statistics() {
			if statistic != "std" || r.benchmark.Client == TRTLLM {
				t.value(fmt.Sprintf("%s %s (ms):", statisticLabel(statistic), l.label), r.printedFigure(statistic, l))
			}
		}
	}
}

// printedFigure gives the originals' placeholders where there is nothing to measure, because
// their parsers need a number on every line. No placeholder reaches the result file.
// It is 0, except that TensorRT-LLM's client takes a whole reply's TTFT to be minus one second.
func (r *Report) printedFigure(statistic string, l latency) float64 {
	const noTTFT = -time.Second
	switch whole := r.Result.Settings.NoStream; {
	case whole && l.name == "ttft":
		return describe(r.collect(func(int, loadgen.Record) float64 { return millis(noTTFT) }), statistic)
	case whole && l.name == "tpot":
		var tpots []float64
		for _, record := range r.records {
			if succeeded(record) && record.OutputTokens > 1 {
				tpots = append(tpots, millis(record.E2EL-noTTFT)/float64(record.OutputTokens-1))
			}
		}
		return describe(tpots, statistic)
	}
	value, _ := r.figure(statistic, l)
	return value
}
