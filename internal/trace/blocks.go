package trace

import (
	"iter"
	"slices"
)

// Blocks is the list of block ids of one prompt. The zero value is empty.
//
// A prompt mostly repeats an earlier one, so the lists of a trace are paths in one prefix
// tree, and memory grows with the new ids alone. Only lists of one trace can be compared.
type Blocks struct {
	tip *branch
	n   int
}

// A branch continues the first `from` ids of the path through its parent.
type branch struct {
	parent   *branch
	from, to int
	runs     []run
}

// A run is n consecutive ids. Recorders number blocks as they first see them, so runs are long.
type run struct {
	first uint64
	n     int
}

// Len returns the number of ids.
func (b Blocks) Len() int { return b.n }

// All yields the ids in order.
func (b Blocks) All() iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var path []Blocks
		for ; b.tip != nil; b = b.stem() {
			path = append(path, b)
		}
		for _, part := range slices.Backward(path) {
			left := part.n - part.tip.from
			for _, r := range part.tip.runs {
				for i := range min(r.n, left) {
					if !yield(r.first + uint64(i)) {
						return
					}
				}
				left -= r.n
				if left <= 0 {
					break
				}
			}
		}
	}
}

// stem returns the ids before the last branch.
func (b Blocks) stem() Blocks { return Blocks{b.tip.parent, b.tip.from} }

// prefix returns the first n ids, or all if there are fewer.
func (b Blocks) prefix(n int) Blocks {
	for b.tip != nil && b.tip.from >= n {
		b = b.stem()
	}
	return Blocks{b.tip, min(b.n, n)}
}

// common returns the length of the longest common prefix.
func (b Blocks) common(other Blocks) int {
	for b.tip != other.tip {
		switch {
		case b.tip == nil || other.tip == nil:
			return 0
		case b.tip.from >= other.tip.from:
			b = b.stem()
		default:
			other = other.stem()
		}
	}
	return min(b.n, other.n)
}

// A prefixTree finds the branch that goes on from a path with a given id.
type prefixTree map[fork]*branch

type fork struct {
	path Blocks
	id   uint64
}

// add returns the path for a list of ids, growing the tree if need be. It overwrites ids.
func (t prefixTree) add(ids []run) Blocks {
	var path Blocks
	for len(ids) > 0 {
		next := t[fork{path, ids[0].first}]
		if next == nil {
			return t.grow(path, ids)
		}
		var matched int
		matched, ids = match(next.runs, ids)
		path = Blocks{next, path.n + matched}
	}
	return path
}

func (t prefixTree) grow(path Blocks, ids []run) Blocks {
	tip := path.tip
	if tip == nil || path.n < tip.to {
		tip = &branch{parent: path.tip, from: path.n, to: path.n}
		t[fork{path, ids[0].first}] = tip
	}
	for _, r := range ids {
		tip.runs = appendRun(tip.runs, r)
		tip.to += r.n
	}
	return Blocks{tip, tip.to}
}

// appendRun joins r to the last run where it can, so that equal lists have equal runs.
func appendRun(runs []run, r run) []run {
	if last := len(runs) - 1; last >= 0 && runs[last].first+uint64(runs[last].n) == r.first {
		runs[last].n += r.n
		return runs
	}
	return append(runs, r)
}

// match returns how many leading ids are as in known, and the ids after those.
func match(known, ids []run) (matched int, rest []run) {
	for _, r := range known {
		if len(ids) == 0 || ids[0].first != r.first {
			break
		}
		matched += min(r.n, ids[0].n)
		if ids[0].n > r.n {
			ids[0] = run{r.first + uint64(r.n), ids[0].n - r.n}
			break
		}
		short := ids[0].n < r.n
		ids = ids[1:]
		if short {
			break
		}
	}
	return matched, ids
}

// A Cache is a prefix cache that never evicts. It keeps a value for each prompt.
type Cache[V any] struct {
	held map[*branch]held[V]
}

type held[V any] struct {
	to    int
	value V
}

// Lookup returns how many leading blocks the cache holds, and the value of a prompt that had them.
func (c *Cache[V]) Lookup(b Blocks) (hits int, value V) {
	for ; b.tip != nil; b = b.stem() {
		if h, ok := c.held[b.tip]; ok {
			return min(h.to, b.n), h.value
		}
	}
	return 0, value
}

// Add puts a prompt in the cache.
func (c *Cache[V]) Add(b Blocks, value V) {
	if c.held == nil {
		c.held = map[*branch]held[V]{}
	}
	for ; b.tip != nil && c.held[b.tip].to < b.n; b = b.stem() {
		c.held[b.tip] = held[V]{b.n, value}
	}
}
