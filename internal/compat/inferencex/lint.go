package inferencex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const pullURL = "https://github.com/SemiAnalysisAI/InferenceX/pull/"

var (
	canonicalLink   = regexp.MustCompile(`^` + regexp.QuoteMeta(pullURL) + `\d+$`)
	placeholderLink = regexp.MustCompile(`^(` + regexp.QuoteMeta(pullURL) + `)?XXX$`)
	headerLine      = regexp.MustCompile(`^\s*(#.*|---|\[\])?\s*$`)
)

// Lint returns what is wrong in the changelog, in line order.
//
// With a base, an earlier revision, it checks only the new entries, and that the old ones
// changed in nothing but a corrected link. With a pull request's number, new entries must
// link to it and a placeholder is only a warning; if there is no base, the last entry is
// taken for the new one.
func (c *Changelog) Lint(base *Changelog, pull int) Problems {
	problems := c.lintBytes()
	checked := c.entries
	if base != nil {
		change := c.since(base)
		checked = change.added
		problems = append(problems, c.lintChange(change)...)
	}
	for i, e := range checked {
		problems = append(problems, e.problems...)
		problems = append(problems, c.lintLink(e, pull, base != nil || i == len(checked)-1)...)
		if len(e.problems) == 0 && !strings.HasPrefix(e.lines[0], "- config-keys:") {
			problems = append(problems, c.warning(e.line, `InferenceX's merge scripts need an entry to start with "- config-keys:"`))
		}
	}
	return append(problems, c.lintDuplicates(checked)...).inLineOrder()
}

// lintShape finds text that belongs to no entry.
func (c *Changelog) lintShape() Problems {
	if before, _, found := strings.Cut(strings.ReplaceAll(c.text, "\r\n", "\n"), "\r"); found {
		return Problems{c.problem(1+strings.Count(before, "\n"), "a line ends in CR alone; save the file with LF line ends")}
	}
	for i, line := range c.header {
		if !headerLine.MatchString(line) {
			return Problems{c.problem(i+1, `a changelog must be a YAML list, each entry starting with "- config-keys:" in the first column`)}
		}
	}
	return nil
}

func (c *Changelog) lintBytes() Problems {
	problems := c.lintShape()
	lineAt := func(offset int) int { return 1 + strings.Count(c.text[:offset], "\n") }
	if c.text == "" {
		return Problems{c.problem(1, "the file is empty")}
	}
	if !strings.HasSuffix(c.text, "\n") {
		problems = append(problems, c.problem(lineAt(len(c.text)), "the file must end with a newline"))
	}
	if at := strings.IndexByte(c.text, '\r'); at >= 0 {
		problems = append(problems, c.warning(lineAt(at), "InferenceX's merge scripts refuse CR characters; commit the file with LF line ends"))
	}
	if at := strings.IndexByte(c.text, '\t'); at >= 0 {
		problems = append(problems, c.warning(lineAt(at), "InferenceX's merge scripts refuse tabs"))
	}
	return problems
}

func (c *Changelog) lintChange(ch change) Problems {
	problems := ch.rewritten
	for _, e := range ch.inserted {
		problems = append(problems, c.warning(e.line, "InferenceX's merge scripts need a new entry to come after all the old ones"))
	}
	for _, e := range ch.relinked {
		if line := max(e.linkThru, e.line); !canonicalLink.MatchString(e.link) {
			problems = append(problems, c.problem(line, "an old entry's pr-link may change only to %s<number>, not to %q", pullURL, e.link))
		} else if len(ch.added) > 0 {
			problems = append(problems, c.warning(line, "InferenceX refuses a change that both corrects a link and adds entries"))
		}
	}
	return problems
}

func (c *Changelog) lintLink(e entry, pull int, isNew bool) Problems {
	want := pullURL + "<number>"
	if pull > 0 && isNew {
		want = pullURL + strconv.Itoa(pull)
	}
	switch {
	case e.link == "": // the schema has said so
		return nil
	case placeholderLink.MatchString(e.link):
		problem := c.problem(e.linkThru, "pr-link %q is a placeholder; replace it with %s", e.link, want)
		problem.Warning = pull > 0
		return Problems{problem}
	case !canonicalLink.MatchString(e.link):
		return Problems{c.problem(e.linkThru, "pr-link %q is malformed; it must be %s", e.link, want)}
	case pull > 0 && isNew && e.link != want:
		return Problems{c.problem(e.linkThru, "pr-link %q is another pull request's; it must be %s", e.link, want)}
	}
	return nil
}

// meaning is the same for entries that say the same. One that is not understood has only its text.
func (e entry) meaning() string {
	if len(e.problems) > 0 {
		return e.body() + e.link
	}
	return fmt.Sprintf("%#v %q", e.request, e.link)
}

// lintDuplicates finds the checked entries that say just what an earlier one says.
func (c *Changelog) lintDuplicates(checked []entry) Problems {
	first := map[string]int{}
	for _, e := range c.entries {
		if id := e.meaning(); first[id] == 0 {
			first[id] = e.line
		}
	}
	var problems Problems
	for _, e := range checked {
		if line := first[e.meaning()]; line > 0 && line < e.line {
			problems = append(problems, c.problem(e.line, "this entry is a duplicate of the one at line %d", line))
		}
	}
	return problems
}
