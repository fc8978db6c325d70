package loadgen

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// Summary returns the result as text for people: what was measured, the verdicts, and a table of
// latencies. It leaves out the warnings, and any figure that the run lacks. Its layout may change.
func (r *Result) Summary() string {
	out := new(strings.Builder)
	fmt.Fprintln(out, headline(r))
	for _, line := range verdictLines(r) {
		fmt.Fprintln(out, display.Printable(line))
	}
	fmt.Fprintln(out)
	row := func(label string, parts ...string) {
		if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
			fmt.Fprintf(out, "%-12s %s\n", label, strings.Join(parts, ", "))
		}
	}
	figure := func(name, format string) string {
		value, ok := r.Figure(name)
		if !ok || r.Completed == 0 {
			return ""
		}
		if strings.HasSuffix(name, "_rate") {
			return fmt.Sprintf(format, fmt.Sprintf("%.1f%%", 100*value))
		}
		return fmt.Sprintf(format, display.Number(value))
	}

	row("Requests", display.Count(r.Completed)+" completed in "+display.Duration(r.Duration), display.Count(r.Failed)+" failed",
		display.OnlyIf(r.Cancelled > 0, display.Count(r.Cancelled)+" cancelled"),
		display.OnlyIf(r.Dropped > 0, display.Count(r.Dropped)+" dropped (due, and never sent)"))
	for _, kind := range slices.Sorted(maps.Keys(r.Errors)) {
		row("", display.Printable(fmt.Sprintf("%s × %s: %s", display.Count(r.Errors[kind].Count), kind, r.Errors[kind].Example)))
	}
	row("Tokens", meanLengths(r), display.OnlyIf(r.OutputTokens > r.Tokens.Events, figure("tokens_per_event", "%s per event")),
		figure("accept_length", "acceptance length %s"))
	total := "Input"
	if !r.Batched() {
		total = "Total"
		row("Output", figure("output_throughput", "%s tokens/s"), perGPU(r, r.OutputThroughput()),
			figure("steady_output_throughput", "%s at steady load"))
	}
	row(total, figure("total_token_throughput", "%s tokens/s"), perGPU(r, r.TotalThroughput()),
		figure("inputs_per_second", "%s inputs/s"), figure("request_throughput", "%s requests/s"))
	row("Cost", cost(r, "cost_per_million_tokens", "tokens"), cost(r, "cost_per_million_output_tokens", "output tokens"))
	row("Energy", energy(r)...)
	row("Goodput", figure("request_goodput", "%s requests/s"), figure("good_rate", "%s of requests"))
	if hits, _ := r.Figure("cache_hit_rate"); hits > 0 || r.Tokens.IdealCached > 0 {
		row("Prefix cache", figure("cache_hit_rate", "%s of input hit"), figure("ideal_cache_hit_rate", "%s ideal"))
	}
	row("Concurrency", concurrency(r.Client))
	row("Server", serverLoad(r.Server.Metrics)...)
	printLatencies(out, r)
	printGroups(out, r)
	for _, d := range r.Diagnosis {
		fmt.Fprintf(out, "\nDiagnosis: %s\n", d)
	}
	return out.String()
}

func headline(res *Result) string {
	s := &res.Settings
	work := string(s.API)
	if classes := len(res.Groups["class"]); classes > 1 { // each may have its own API
		work = display.Count(classes) + " classes"
	}
	line := display.Printable(s.Model) + ", " + work + display.OnlyIf(s.NoStream, " without streaming") +
		display.OnlyIf(s.Rate > 0, fmt.Sprintf(", %g arrivals/s", s.Rate)) +
		display.OnlyIf(s.Concurrency > 0, ", concurrency "+display.Count(s.Concurrency)) +
		display.OnlyIf(len(s.Stages) > 1, fmt.Sprintf(", %d stages", len(s.Stages))) +
		display.OnlyIf(s.Shard.Count > 0, ", shard "+s.Shard.String())
	return line + display.OnlyIf(res.Warned("simulated"), "  [SIMULATED]") + display.OnlyIf(!res.Valid(), "  [INVALID]")
}

// verdictLines say first of all whether the server kept up, and how each clause of the SLO fared.
func verdictLines(res *Result) (lines []string) {
	for _, warning := range res.Warnings {
		if warning.Code == "overloaded" || warning.Code == "stalled" {
			finding := warning.Message[:max(strings.LastIndex(warning.Message, ": "), 0)] // the advice comes with the warnings
			lines = append(lines, strings.ToUpper(warning.Code)+": "+finding)
		}
	}
	for _, clause := range res.SLO {
		lines = append(lines, "SLO "+clause.String())
	}
	return lines
}

// feltDiffers reports whether a latency is noticeably longer as the server's user felt it.
func feltDiffers(res *Result, latency string, statistics []string) bool {
	return slices.ContainsFunc(statistics, func(statistic string) bool {
		saved, _ := res.Figure(statistic + "_" + latency)
		felt, _ := res.Figure(statistic + "_felt_" + latency)
		return felt > 1.02*saved+1
	})
}

func meanLengths(res *Result) string {
	if res.Completed == 0 {
		return ""
	}
	mean := func(tokens int64) string {
		return display.Count((tokens + int64(res.Completed)/2) / int64(res.Completed))
	}
	if res.Batched() {
		return display.OnlyIf(res.InputTokens > 0, mean(res.InputTokens)+" in per request, in batches of "+mean(res.Tokens.Inputs))
	}
	return display.OnlyIf(res.InputTokens > 0, mean(res.InputTokens)+" in and ") + mean(res.OutputTokens) + " out per request"
}

func perGPU(res *Result, total float64) string {
	if res.Settings.GPUs == 0 || res.Completed == 0 {
		return ""
	}
	return display.Number(total/float64(res.Settings.GPUs)) + " per GPU"
}

func cost(res *Result, figure, what string) string {
	dollars, ok := res.Figure(figure)
	return display.OnlyIf(ok, display.Dollars(dollars)+" per million "+what)
}

func concurrency(c ClientStats) string {
	return display.OnlyIf(c.PeakConcurrency > 0, fmt.Sprintf("mean %.1f, peak %s%s",
		c.MeanConcurrency, display.OnlyIf(c.PeakIsUpperBound, "at most "), display.Count(c.PeakConcurrency)))
}

func serverLoad(m ServerMetrics) (parts []string) {
	if m.Queued != nil {
		parts = append(parts, fmt.Sprintf("queue up to %.0f", m.Queued.Max))
	}
	if m.KVUsage != nil {
		parts = append(parts, fmt.Sprintf("KV cache up to %.0f%% full", 100*m.KVUsage.Max))
	}
	if m.Preemptions != nil {
		parts = append(parts, fmt.Sprintf("%.0f preemptions", *m.Preemptions))
	}
	return parts
}

func printLatencies(out io.Writer, res *Result) {
	if res.Completed == 0 {
		return
	}
	statistics := slices.Concat([]string{"mean", "median"}, res.percentileNames(), []string{"max"})
	fmt.Fprintf(out, "\n%-12s", "Latency, ms")
	for _, statistic := range statistics {
		fmt.Fprintf(out, " %9s", statistic)
	}
	fmt.Fprintln(out)

	printRow := func(label, latency string) {
		fmt.Fprintf(out, "%-12s", label)
		for _, statistic := range statistics {
			value, _ := res.Figure(statistic + "_" + latency)
			fmt.Fprintf(out, " %9s", display.Number(value))
		}
		fmt.Fprintln(out)
	}
	anyFelt := false
	for _, row := range []struct {
		label, name string
		shown       bool
	}{
		{"Slot wait", "slot_wait", res.SlotWait.Max() > 0},
		{"TTFT", "ttft", res.TTFT.Count() > 0},
		{"First answer", "first_answer", res.FirstAnswer.Count() > 0 && res.FirstAnswer.Sum() != res.TTFT.Sum()},
		{"TPOT", "tpot", res.TPOT.Count() > 0},
		{"Token time", "token_time", res.TokenTime.Count() > 0 && res.TokenTime.Sum() != res.TPOT.Sum()},
		{"ITL", "itl", res.ITL.Count() > 0},
		{"E2EL", "e2el", true},
	} {
		if !row.shown {
			continue
		}
		printRow(row.label, row.name)
		if feltDiffers(res, row.name, statistics) {
			printRow("  as felt", "felt_"+row.name)
			anyFelt = true
		}
	}
	if anyFelt {
		fmt.Fprintln(out, "As felt: from when each request was due, with those that never finished. SLOs judge these.")
	}
}
