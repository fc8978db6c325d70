package live

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	barWidth   = 16
	chartStart = 21 // the columns of a figure's name and value
	peakWidth  = 16
)

var (
	levels = []rune(" ▁▂▃▄▅▆▇█")
	plot   = ansi.Style{}.ForegroundColor(ansi.Cyan)
	alarm  = ansi.Style{}.ForegroundColor(ansi.Red)
)

// A figure is a value whose history is drawn.
type figure struct {
	name  string
	value func(loadgen.Progress) float64
	text  func(float64) string
}

var (
	throughput = figure{"Tokens/s", func(p loadgen.Progress) float64 { return p.TokensPerSecond }, count}
	ttft       = figure{"TTFT", func(p loadgen.Progress) float64 { return float64(p.RecentTTFT) }, latency}
	tpot       = figure{"TPOT", func(p loadgen.Progress) float64 { return float64(p.RecentTPOT) }, latency}
	e2el       = figure{"E2EL", func(p loadgen.Progress) float64 { return float64(p.RecentE2EL) }, latency}
)

func count(value float64) string { return display.Count(int64(math.Round(value))) }

func latency(value float64) string {
	if value == 0 {
		return "-"
	}
	return display.Duration(time.Duration(value))
}

// frame lays out the view, whose present is the end of history. Each line starts with what matters most.
func frame(history []loadgen.Progress, width int) []string {
	p := history[len(history)-1]
	figures := []figure{throughput, ttft, tpot}
	if slices.ContainsFunc(history, func(p loadgen.Progress) bool { return p.RecentE2EL > 0 }) {
		figures = []figure{throughput, e2el}
	}
	lines := []string{display.OnlyIf(p.Left > 0 && width >= 3*barWidth, bar(p)) + status(p)}
	for _, f := range figures {
		lines = append(lines, f.chart(history, width))
	}
	lines = append(lines, "Requests  "+ended(p), "Now       "+underWay(p))
	if text := server(p); text != "" {
		lines = append(lines, "Server    "+text)
	}
	failures := errorsOf(p)
	for _, kind := range slices.Sorted(maps.Keys(failures)) {
		seen := failures[kind]
		lines = append(lines, fmt.Sprintf("%s    %s %s: %s", alarm.Styled("Failed"), display.Count(seen.Count), kind, display.Printable(seen.Example)))
	}
	return lines
}

// chart draws a second in each column, from zero to the highest value that is shown.
func (f figure) chart(history []loadgen.Progress, width int) string {
	line := fmt.Sprintf("%-8s %10s", f.name, f.text(f.value(history[len(history)-1])))
	columns := min(width-chartStart-peakWidth, maxHistory)
	if columns <= 0 {
		return line
	}
	history = history[max(len(history)-columns, 0):]
	peak := f.value(slices.MaxFunc(history, func(a, b loadgen.Progress) int { return cmp.Compare(f.value(a), f.value(b)) }))
	var cells []rune
	for _, p := range history {
		cells = append(cells, levels[int(math.Ceil(f.value(p)/cmp.Or(peak, 1)*float64(len(levels)-1)))])
	}
	return fmt.Sprintf("%s  %s  max %s", line, plot.Styled(fmt.Sprintf("%-*s", columns, string(cells))), f.text(peak))
}

func bar(p loadgen.Progress) string {
	filled := int(barWidth * p.Elapsed.Seconds() / max(p.Elapsed.Seconds()+p.Left.Seconds(), 1))
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + "     "
}

// logLine is the view in one line.
func logLine(p loadgen.Progress) string {
	latencies := join(", ", "TTFT "+latency(ttft.value(p)), "TPOT "+latency(tpot.value(p)))
	if p.RecentE2EL > 0 {
		latencies = "E2EL " + latency(e2el.value(p))
	}
	var kinds []string
	for kind, seen := range errorsOf(p) {
		kinds = append(kinds, display.Count(seen.Count)+" "+string(kind))
	}
	slices.Sort(kinds)
	return join("; ", status(p), ended(p)+display.OnlyIf(kinds != nil, " ("+join(", ", kinds...)+")"),
		count(p.TokensPerSecond)+" tok/s, "+latencies, underWay(p), display.OnlyIf(server(p) != "", "server: "+server(p)))
}

func status(p loadgen.Progress) string {
	switch {
	case p.Measuring:
		return join(", ", p.Elapsed.Round(time.Second).String()+" in", display.OnlyIf(p.Left > 0, p.Left.Round(time.Second).String()+" left"),
			display.OnlyIf(p.Stage != "", "stage "+display.Printable(p.Stage)))
	case p.Open == 0:
		return "waiting to start"
	}
	return "warming up"
}

func ended(p loadgen.Progress) string {
	if !p.Measuring {
		return display.Count(p.Warmed) + " of warm-up done"
	}
	done := display.Count(p.Completed)
	if total := cmp.Or(p.Requests, p.Sessions); total >= p.Completed+p.Failed+p.Open && total > 0 {
		done += "/" + display.Count(total)
	}
	return done + " done, " + display.Count(p.Failed) + " failed"
}

func underWay(p loadgen.Progress) string {
	return fmt.Sprintf("%s open (%s with no token yet), %s waiting to be sent",
		display.Count(p.Open), display.Count(p.Unanswered), display.Count(p.Waiting))
}

func server(p loadgen.Progress) string {
	part := func(format string, value *float64, scale float64) string {
		if value == nil {
			return ""
		}
		return fmt.Sprintf(format, count(*value*scale))
	}
	return join(", ", part("%s running", p.Server.Running, 1), part("%s queued", p.Server.Queued, 1), part("KV cache %s%% full", p.Server.KVUsage, 100))
}

func errorsOf(p loadgen.Progress) map[loadgen.ErrorKind]loadgen.ErrorCount {
	if p.Errors == nil {
		return nil
	}
	return *p.Errors
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}
