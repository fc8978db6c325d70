package inferencex

import (
	"fmt"
	"slices"
)

// A change is how a changelog differs from an earlier revision of itself.
type change struct {
	added     []entry
	inserted  []entry  // those of added that stand before an old entry
	relinked  []entry  // old entries with another link
	rewritten Problems // old entries that were edited, moved or deleted
}

func (c *Changelog) since(base *Changelog) change {
	var ch change
	places := c.locate(base)
	isOld := make([]bool, len(c.entries))
	for _, place := range places {
		if place >= 0 {
			isOld[place] = true
		}
	}

	previous, reordered := -1, false
	for i, place := range places {
		old, next := base.entries[i], previous+1
		switch {
		case place >= 0:
			if place < previous && !reordered {
				reordered = true
				ch.rewritten = append(ch.rewritten, c.problem(c.entries[place].line, "old entries were reordered: this one was at line %d of %s", old.line, base.file))
			}
			if c.entries[place].link != old.link {
				ch.relinked = append(ch.relinked, c.entries[place])
			}
			previous = place
		case next < len(c.entries) && !isOld[next]:
			isOld[next], previous = true, next
			ch.rewritten = append(ch.rewritten, c.problem(c.entries[next].line, "an old entry was changed; only its pr-link may be (it was at line %d of %s)", old.line, base.file))
		default:
			ch.rewritten = append(ch.rewritten, c.problem(c.lineOf(next), "an old entry was deleted: the one at line %d of %s, with the link %q", old.line, base.file, old.link))
		}
	}

	for i, e := range c.entries {
		if !isOld[i] {
			ch.added = append(ch.added, e)
			if slices.Contains(isOld[i:], true) {
				ch.inserted = append(ch.inserted, e)
			}
		}
	}
	return ch
}

// locate returns the index in c of each entry of base, or -1. Entries that differ only in
// their links are told apart by them first.
func (c *Changelog) locate(base *Changelog) []int {
	places := slices.Repeat([]int{-1}, len(base.entries))
	taken := make([]bool, len(c.entries))
	withLink := func(e entry) string { return e.body() + e.link }
	for _, identity := range []func(entry) string{withLink, entry.body} {
		free := map[string][]int{}
		for i, e := range c.entries {
			if id := identity(e); !taken[i] {
				free[id] = append(free[id], i)
			}
		}
		for i, e := range base.entries {
			if id := identity(e); places[i] < 0 && len(free[id]) > 0 {
				places[i], free[id] = free[id][0], free[id][1:]
				taken[places[i]] = true
			}
		}
	}
	return places
}

// lineOf returns where an entry starts, or where the last one does if there are fewer.
func (c *Changelog) lineOf(index int) int {
	if len(c.entries) == 0 {
		return 1
	}
	return c.entries[min(index, len(c.entries)-1)].line
}

func (c *Changelog) problem(line int, format string, args ...any) Problem {
	return Problem{File: c.file, Line: line, Message: fmt.Sprintf(format, args...)}
}

func (c *Changelog) warning(line int, message string) Problem {
	return Problem{File: c.file, Line: line, Message: message, Warning: true}
}
