package compare

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// Text returns the comparison for a terminal. The verdict is its last line.
func (c *Comparison) Text() string {
	var out strings.Builder
	if c.subject != "" {
		fmt.Fprintln(&out, c.subject)
	}
	for _, d := range c.changed {
		fmt.Fprintln(&out, d)
	}
	if len(c.points) > 0 {
		fmt.Fprintf(&out, "\n%s\n%s\n", c.table(), c.legend())
	}
	for _, l := range c.lists() {
		fmt.Fprintf(&out, "\n%s:\n  %s\n", l.title, strings.Join(l.items, "\n  "))
	}
	for _, d := range c.Diagnosis {
		fmt.Fprintf(&out, "\nLikely cause: %s\n", d)
	}
	fmt.Fprintf(&out, "\n%s\n", c.headline())
	return strings.TrimLeft(out.String(), "\n")
}

func (c *Comparison) table() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	row := func(name, old, current, change, interval, verdict string) {
		fmt.Fprintf(table, "%s\t%9s\t%9s\t%7s\t%s\t%s\n", name, old, current, change, interval, verdict)
	}
	row("", "old", "new", "change", "interval", "")
	for _, p := range withGroups(c.points...) {
		fmt.Fprintf(table, "%s (%s)\t\t\t\t\t\n", p.Name, p.runs())
		for _, ch := range p.Changes {
			row("  "+ch.metric.title(), digits(ch.Old), digits(ch.New), percent(ch.Change), ch.interval(), ch.reading())
		}
		if old, current := p.Acceptance.texts(); p.Acceptance.known() {
			row("  acceptance length", old, current, "", "", "")
		}
	}
	_ = table.Flush() // a strings.Builder does not fail
	lines := strings.Split(out.String(), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n")
}

func (c *Comparison) headline() string {
	if c.Passed {
		return "Passed: " + c.Summary
	}
	return "Failed: " + c.Summary
}

func (c *Comparison) legend() string {
	return fmt.Sprintf("The intervals hold together with %s confidence. ~ marks a change that is within the noise.", share(confidence))
}

type list struct {
	title string
	items []string
}

// lists returns what there is to say besides the figures.
func (c *Comparison) lists() (lists []list) {
	for _, l := range []list{
		{"Fell short", c.shortfalls()}, {"Invalid new results", display.Texts(c.invalid)},
		{"Missing from the new results", c.missing}, {"Only in the new results", c.added}, {"Notes", c.notes},
	} {
		if len(l.items) > 0 {
			lists = append(lists, l)
		}
	}
	return lists
}

func (c *Comparison) shortfalls() (lines []string) {
	for _, p := range c.points {
		if len(p.Shortfalls) > 0 {
			lines = append(lines, p.Name+": "+strings.Join(p.Shortfalls, "; "))
		}
	}
	return lines
}

func (p *point) runs() string { return fmt.Sprintf("n=%d+%d", len(p.OldFiles), len(p.NewFiles)) }

func (m metric) title() string {
	if m.latency == "" {
		return map[metric]string{throughput: "output tokens/s", inputRate: "inputs/s", inputTokenRate: "input tokens/s"}[m]
	}
	return m.statistic + " " + strings.ToUpper(m.latency) + " ms"
}

func (c *change) interval() string {
	text := percent(c.Low) + " to " + percent(c.High)
	if c.Basis == assumed {
		text += " (assumed)"
	}
	if c.OldWithFreeze > 0 {
		text += " (old is " + digits(c.OldWithFreeze) + " with its freeze)"
	}
	return text
}

func (c *change) reading() string {
	return map[verdict]string{regression: "REGRESSION", worse: "worse, within the threshold", better: "better", unclear: "~"}[c.Verdict]
}

// digits shows four significant digits, and more rather than an exponent.
func digits(value float64) string {
	return strconv.FormatFloat(value, 'f', min(max(3-int(math.Floor(math.Log10(value))), 0), 6), 64)
}

func percent(change float64) string {
	switch {
	case change >= 1000:
		return ">1000×"
	case change >= 9:
		return fmt.Sprintf("%.0f×", change+1)
	}
	return fmt.Sprintf("%+.1f%%", 100*change)
}

func share(fraction float64) string { return fmt.Sprintf("%.4g%%", 100*fraction) }

func join(differences []difference) string { return strings.Join(display.Texts(differences), "; ") }
