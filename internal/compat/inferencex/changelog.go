package inferencex

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// A Changelog is perf-changelog.yaml. Each entry is parsed alone, so one that is broken
// hides nothing about the others, and each keeps its bytes.
type Changelog struct {
	file    string
	text    string
	header  []string // the lines before the first entry
	entries []entry
	footer  []string // the comments after the last
}

type entry struct {
	line     int
	comments []string // the comment lines above it
	lines    []string // with their line ends
	problems Problems // against the schema

	request
	link               string
	linkFrom, linkThru int // the lines of pr-link in the file; 0 when there is none
	indent             int // of its fields
}

// A request is what an entry asks for.
type request struct {
	Keys, Description, Scenarios []string
	EvalsOnly, AllEvals, NoEvals bool
	AppendOnly                   bool
	EvalMinPrefillEP             int
}

// ReadChangelog fails only if the file cannot be read. Lint finds what is wrong in it.
func ReadChangelog(path string) (*Changelog, error) {
	text, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	return parseChangelog(path, string(text)), nil
}

var entryStart = regexp.MustCompile(`^-(\s|$)`)

func parseChangelog(file, text string) *Changelog {
	c := &Changelog{file: file, text: text}
	var between []string // blank lines and comments, until it is known what follows them
	number := 0
	for line := range strings.Lines(text) {
		number++
		switch starts := entryStart.MatchString(line); {
		case starts:
			c.entries = append(c.entries, entry{line: number, comments: withoutBlanks(between), lines: []string{line}})
			between = nil
		case len(c.entries) == 0:
			c.header = append(c.header, line)
		case isBlank(line) || line[0] == '#':
			between = append(between, line)
		default:
			last := &c.entries[len(c.entries)-1]
			last.lines = append(append(last.lines, between...), line)
			between = nil
		}
	}
	c.footer = withoutBlanks(between)
	for i := range c.entries {
		c.entries[i].parse(file)
	}
	return c
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func withoutBlanks(lines []string) []string { return slices.DeleteFunc(lines, isBlank) }

func (e *entry) parse(file string) {
	r := &reader{file: file, offset: e.line - 1}
	root, _ := r.parse([]byte(strings.Join(e.lines, "")))
	for _, item := range (value{r, "the changelog", root}).list() {
		item.name = "this entry"
		e.read(item.mapping())
	}
	e.problems = r.problems
}

func (e *entry) read(m *mapping) {
	e.request = request{
		Keys:        each(m.required("config-keys").filledList(), value.text),
		Description: each(m.required("description").filledList(), value.text),
		Scenarios: each(m.optional("scenario-type").filledList(), func(v value) string {
			return v.oneOf(FixedLength, Agentic, video)
		}),
		EvalsOnly:        m.defaulted("evals-only").flag(),
		AllEvals:         m.defaulted("all-evals").flag(),
		NoEvals:          m.defaulted("no-evals").flag(),
		AppendOnly:       m.defaulted("append-only").flag(),
		EvalMinPrefillEP: m.optional("eval-min-prefill-ep").count(),
	}
	link := m.required("pr-link")
	e.link = link.text()
	for _, key := range m.keys {
		e.indent = key.Column - 1
		if key.Value == link.name {
			e.linkFrom, e.linkThru = m.r.offset+key.Line, m.r.offset+link.node.Line
		}
	}
	if (e.AppendOnly || e.NoEvals) && (e.EvalsOnly || e.AllEvals || e.EvalMinPrefillEP > 0) {
		m.fail("cannot have append-only or no-evals together with evals-only, all-evals or eval-min-prefill-ep")
	}
	m.refuseOthers()
}

// body returns the entry's text without its link, whatever ends its lines.
func (e entry) body() string {
	var body strings.Builder
	for i, line := range e.lines {
		if number := e.line + i; !isBlank(line) && (number < e.linkFrom || number > e.linkThru) {
			body.WriteString(strings.TrimRight(line, "\r\n") + "\n")
		}
	}
	return body.String()
}

var pullNumber = regexp.MustCompile(`/pull/(\d+)`)

// noPull sorts after every number.
const noPull = math.MaxInt

// pull returns the number in the entry's link, even in a malformed one, or noPull.
func (e entry) pull() int {
	match := pullNumber.FindStringSubmatch(e.link)
	if match == nil {
		return noPull
	}
	number, _ := strconv.Atoi(match[1]) // one that is too large reads as noPull
	return number
}

func byPull(a, b entry) int { return cmp.Compare(a.pull(), b.pull()) }

func (c *Changelog) newline() string {
	if strings.Contains(c.text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// Sorted returns the file with its entries in order of pull request, each with its bytes
// and the comments above it. Ties keep their order, and entries with no number come last.
func (c *Changelog) Sorted() string {
	newline := c.newline()
	var blocks []string
	for _, e := range slices.SortedStableFunc(slices.Values(c.entries), byPull) {
		block := strings.Join(slices.Concat(e.comments, e.lines), "")
		if !strings.HasSuffix(block, "\n") {
			block += newline
		}
		blocks = append(blocks, block)
	}
	if len(c.footer) > 0 {
		blocks = append(blocks, strings.Join(c.footer, ""))
	}
	return strings.Join(c.header, "") + strings.Join(blocks, newline)
}
