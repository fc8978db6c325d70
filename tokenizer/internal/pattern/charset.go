package pattern

import (
	"cmp"
	"slices"
	"sort"
	"unicode"
)

// A span is the code points from lo to hi, both included.
type span struct{ lo, hi rune }

// A charset is a list of spans in order, no two of which touch.
type charset []span

func single(r rune) charset { return charset{{r, r}} }

func fromTable(table *unicode.RangeTable) charset {
	var spans []span
	add := func(lo, hi, stride rune) {
		if stride == 1 {
			spans = append(spans, span{lo, hi})
			return
		}
		for r := lo; r <= hi; r += stride {
			spans = append(spans, span{r, r})
		}
	}
	for _, r := range table.R16 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	for _, r := range table.R32 {
		add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
	}
	return union(spans)
}

// union joins sets. Unlike the other operations, it takes spans in any order.
func union(sets ...charset) charset {
	spans := slices.Concat(sets...)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	joined := spans[:0]
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.lo <= joined[last].hi+1 {
			joined[last].hi = max(joined[last].hi, s.hi)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func (c charset) complement() charset {
	var gaps charset
	next := rune(0)
	for _, s := range c {
		if s.lo > next {
			gaps = append(gaps, span{next, s.lo - 1})
		}
		next = s.hi + 1
	}
	if next <= unicode.MaxRune {
		gaps = append(gaps, span{next, unicode.MaxRune})
	}
	return gaps
}

func (c charset) intersect(other charset) charset {
	return union(c.complement(), other.complement()).complement()
}

func (c charset) contains(r rune) bool {
	i := sort.Search(len(c), func(i int) bool { return c[i].hi >= r })
	return i < len(c) && c[i].lo <= r
}

// bounds returns the set as package regexp/syntax holds a class.
func (c charset) bounds() []rune {
	bounds := make([]rune, 0, 2*len(c))
	for _, s := range c {
		bounds = append(bounds, s.lo, s.hi)
	}
	return bounds
}
