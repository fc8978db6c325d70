package inferencex

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Fix fills in links from the git history and drops duplicates, so that Sorted gives the mended
// file. It returns what that changes and the problems that are left, by the lines of the original.
func (c *Changelog) Fix(ctx context.Context) (changes, left Problems, err error) {
	if c.text == "" || len(c.lintShape()) > 0 {
		return nil, nil, c.lintBytes().err()
	}
	var kept []entry
	first := map[string]int{}
	for _, e := range c.entries {
		if unfilledLink.MatchString(e.link) {
			link, err := c.linkFromHistory(ctx, e)
			if err == nil {
				e, err = c.withLink(e, link)
			}
			if err != nil {
				left = append(left, c.warning(e.line, "cannot fill in pr-link: "+err.Error()))
			} else {
				changes = append(changes, c.problem(e.line, "set pr-link to %s", link))
			}
		}
		at, seen := first[e.meaning()]
		if seen && kept[at].absorb(e) {
			changes = append(changes, c.problem(e.line, "dropped a duplicate of the entry at line %d", kept[at].line))
			continue
		}
		first[e.meaning()], kept = len(kept), append(kept, e)
	}
	c.entries = kept
	if !slices.IsSortedFunc(kept, byPull) {
		changes = append(changes, c.problem(0, "sorted by pull request; InferenceX's gate rejects a reordering"))
	}
	for _, e := range kept {
		left = slices.Concat(left, e.problems, c.lintLink(e, 0, false))
	}
	return changes, append(left, c.lintDuplicates(kept)...).inLineOrder(), ctx.Err()
}

// absorb takes over the comments above a duplicate. It refuses one with a comment of its own inside.
func (e *entry) absorb(duplicate entry) bool {
	text := strings.Join(e.lines, "")
	for _, line := range duplicate.lines {
		if strings.Contains(line, "#") && !strings.Contains(text, strings.TrimSpace(line)) {
			return false
		}
	}
	if !slices.Equal(e.comments, duplicate.comments) {
		e.comments = slices.Concat(e.comments, duplicate.comments)
	}
	return true
}

var (
	// unfilledLink is nothing, or a word such as XXX or TBD where the number belongs.
	unfilledLink = regexp.MustCompile(`^(\S+/pull/)?[^\d/]*$`)
	emptyLink    = regexp.MustCompile(`pr-link:([ \t]+(""|''|~|null))?`)
	pullInTitle  = regexp.MustCompile(`\(#(\d+)\)|^Merge pull request #(\d+)`)
	// loggedChange is a commit's title and the file's objects before and after it.
	loggedChange = regexp.MustCompile(`(?m)^\x00(.*)\n+:\d+ \d+ (\w+) (\w+) `)
)

// withLink edits only the link's own text, and reads the entry again to confirm that.
func (c *Changelog) withLink(e entry, link string) (entry, error) {
	edited := e
	edited.lines = slices.Clone(e.lines)
	if e.linkFrom == 0 {
		last := &edited.lines[len(e.lines)-1]
		*last = strings.TrimRight(*last, "\r\n") + c.newline()
		edited.lines = append(edited.lines, strings.Repeat(" ", e.indent)+"pr-link: "+link+c.newline())
	} else if at := e.linkThru - e.line; e.link != "" && at < len(e.lines) {
		edited.lines[at] = strings.Replace(e.lines[at], e.link, link, 1)
	} else if at := e.linkFrom - e.line; at < len(e.lines) { // YAML counts some rare characters as line ends
		edited.lines[at] = emptyLink.ReplaceAllString(e.lines[at], "pr-link: "+link)
	}
	if edited.parse(c.file); edited.link != link || edited.body() != e.body() {
		return e, fmt.Errorf("it is %s, but the entry is written in a way that must be edited by hand", link)
	}
	return edited, nil
}

// linkFromHistory returns the link of the pull request that added the entry. Blame would
// name whichever last moved or edited it.
func (c *Changelog) linkFromHistory(ctx context.Context, e entry) (string, error) {
	path, err := filepath.EvalSymlinks(c.file)
	if err != nil {
		return "", err
	}
	longest := slices.MaxFunc(strings.Split(e.body(), "\n"), func(a, b string) int { return len(a) - len(b) })
	log, err := git(ctx, path, "log", "--first-parent", "-m", "--follow", "--raw", "--no-abbrev", "--format=%x00%s",
		"-S"+longest, "--", filepath.Base(path))
	if err != nil {
		return "", err
	}
	var links []string
	for _, commit := range loggedChange.FindAllStringSubmatch(string(log), -1) {
		before, _ := blob(ctx, path, commit[2]) // a new file has none
		after, _ := blob(ctx, path, commit[3])
		added := parseChangelog(path, string(after)).since(parseChangelog(path, string(before))).added
		if !slices.ContainsFunc(added, func(a entry) bool { return a.body() == e.body() && !c.hasLinked(a) }) {
			continue
		}
		named := pullInTitle.FindAllStringSubmatch(commit[1], -1)
		if named == nil {
			return "", fmt.Errorf("the commit that added the entry, %.80q, names no pull request", commit[1])
		}
		for _, number := range named {
			links = append(links, pullURL+number[1]+number[2])
		}
		for _, other := range added { // an import, or the start of a shallow clone, adds the entries of many
			if other.pull() != noPull {
				links = append(links, fmt.Sprint(pullURL, other.pull()))
			}
		}
	}
	links = slices.Compact(slices.Sorted(slices.Values(links)))
	if len(links) != 1 {
		return "", fmt.Errorf("the history names %d pull requests that may have added the entry", len(links))
	}
	return links[0], nil
}

// hasLinked reports whether the changelog still has this entry, with a number in its link.
func (c *Changelog) hasLinked(e entry) bool {
	same := func(other entry) bool { return other.link == e.link && other.body() == e.body() }
	return e.pull() != noPull && slices.ContainsFunc(c.entries, same)
}
