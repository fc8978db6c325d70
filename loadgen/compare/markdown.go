package compare

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// These sizes, in bytes, add up to less than the 65,536 characters of a GitHub comment.
const (
	listBudget        = 3000 // for each of six
	regressionsBudget = 12000
	pointsBudget      = 30000
)

// escape keeps text from a file from becoming markup, a link or a mention.
var escape = strings.NewReplacer(
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@&#8203;", "#", "#&#8203;", "://", `\://`, "www.", `www\.`,
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
).Replace

// Markdown returns the comparison as a pull-request comment, with the verdict first.
// Tables and lists that would not fit in one are cut short, and say so.
func (c *Comparison) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "### %s\n\n", escape(c.headline()))
	if len(c.Diagnosis) > 0 {
		d := c.Diagnosis[0]
		// A file can name any cause, so only a plain name is set as code.
		cause := escape(string(d.Cause))
		if strings.Trim(string(d.Cause), "abcdefghijklmnopqrstuvwxyz_") == "" {
			cause = "`" + string(d.Cause) + "`"
		}
		fmt.Fprintf(&out, "**Likely cause:** %s (%s).\n\n**Try:** %s.\n\n", cause, escape(d.Evidence), escape(d.Advice))
	}
	if c.subject != "" {
		fmt.Fprintf(&out, "Measured: %s\n\n", escape(c.subject))
	}
	if regressions := c.regressionRows(); len(regressions) > 0 {
		out.WriteString("| Point | Figure | Old | New | Change | Interval |\n|---|---|--:|--:|--:|---|\n")
		writeWithin(&out, regressionsBudget, regressions)
	}
	lists := c.lists()
	if len(c.changed) > 0 {
		lists = slices.Insert(lists, 0, list{"Changed", display.Texts(c.changed)})
	}
	for _, l := range lists {
		fmt.Fprintf(&out, "**%s**\n\n", l.title)
		items := make([]string, len(l.items))
		for i, item := range l.items {
			items[i] = "- " + escape(item)
		}
		writeWithin(&out, listBudget, items)
	}
	if len(c.points) > 0 {
		c.writePoints(&out)
	}
	return strings.TrimSpace(out.String()) + "\n"
}

func (c *Comparison) regressionRows() (rows []string) {
	for _, p := range withGroups(c.points...) {
		for _, ch := range p.Changes {
			if isRegression(ch) {
				rows = append(rows, tableRow(escape(p.Name), ch.metric.title(), digits(ch.Old), digits(ch.New), "**"+percent(ch.Change)+"**", ch.interval()))
			}
		}
	}
	return rows
}

func (c *Comparison) writePoints(out *strings.Builder) {
	header := []string{"Point", "Runs"}
	for _, m := range c.metrics {
		header = append(header, m.title())
	}
	if slices.ContainsFunc(c.points, func(p *point) bool { return p.Acceptance.known() }) {
		header = append(header, "acceptance length")
	}
	var rows []string
	for _, p := range withGroups(c.points...) {
		cells := append([]string{escape(p.Name), p.runs()}, slices.Repeat([]string{"–"}, len(header)-2)...)
		if old, current := p.Acceptance.texts(); p.Acceptance.known() {
			cells[len(cells)-1] = old + " → " + current
		}
		for _, ch := range p.Changes {
			cells[2+slices.Index(c.metrics, ch.metric)] = ch.cell()
		}
		rows = append(rows, tableRow(cells...))
	}
	fmt.Fprintf(out, "<details><summary>All changes (%s)</summary>\n\n%s\n|%s\n",
		display.Plural(len(c.points), "point"), tableRow(header...), strings.Repeat("---|", len(header)))
	writeWithin(out, pointsBudget, rows)
	fmt.Fprintf(out, "%s Bold marks a regression.\n\n</details>\n", escape(c.legend()))
}

func (c *change) cell() string {
	change := percent(c.Change)
	switch c.Verdict {
	case regression:
		change = "**" + change + "**"
	case unclear:
		change = `\~ ` + change
	}
	return change + " <sub>" + c.interval() + "</sub>"
}

func tableRow(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |" }

// writeWithin writes as many lines as the budget allows, then a blank one.
func writeWithin(out *strings.Builder, budget int, lines []string) {
	for i, line := range lines {
		budget -= len(line) + 1
		if budget < 0 {
			fmt.Fprintf(out, "\n… and %d more, which `--format text` shows.\n", len(lines)-i)
			break
		}
		fmt.Fprintln(out, line)
	}
	fmt.Fprintln(out)
}
