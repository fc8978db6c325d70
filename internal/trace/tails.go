package trace

import (
	"cmp"
	"slices"
)

// tails finds chains by their last prompts, in time that does not grow with their number.
type tails struct {
	at map[tailKey][]*chain // oldest first
	// longest has, for each branch, the prompts that no other both follows as far along it and
	// beats in length. They are in order of how far they follow it.
	longest map[*branch][]reach
}

type tailKey struct {
	blocks Blocks
	model  string
}

type reach struct {
	to, length int
	chain      *chain
}

func (r reach) beats(other reach) bool {
	return cmp.Or(r.length-other.length, other.chain.number-r.chain.number) >= 0
}

func findReach(reaches []reach, to int) int {
	i, _ := slices.BinarySearchFunc(reaches, to, func(r reach, to int) int { return r.to - to })
	return i
}

// search returns the longest chain that r extends, and the tail with which it shares most.
// Of equals, those are the oldest and the longest.
func (t *tails) search(r *Request) (extended *chain, nearest *Request) {
	shared := r.Blocks
	for shared.tip != nil && len(t.longest[shared.tip]) == 0 {
		shared = shared.stem()
	}
	if shared.tip == nil {
		return nil, nil
	}
	reaches := t.longest[shared.tip]
	shared.n = min(shared.n, reaches[len(reaches)-1].to)
	nearest = reaches[findReach(reaches, shared.n)].chain.tail
	for ; shared.tip != nil; shared = shared.prefix(shared.n - 1) {
		for _, c := range t.at[tailKey{shared, r.Model}] {
			if canFollow(c.tail, r) {
				return c, nearest
			}
		}
	}
	return nil, nearest
}

// move makes r the tail of a chain, whose tail so far is a prefix of it.
func (t *tails) move(c *chain, r *Request) {
	byNumber := func(a, b *chain) int { return a.number - b.number }
	if c.tail != nil {
		old := tailKey{c.tail.Blocks, c.tail.Model}
		t.at[old] = slices.DeleteFunc(t.at[old], func(other *chain) bool { return other == c })
	}
	key := tailKey{r.Blocks, r.Model}
	place, _ := slices.BinarySearchFunc(t.at[key], c, byNumber)
	c.tail, t.at[key] = r, slices.Insert(t.at[key], place, c)
	for b := r.Blocks; b.tip != nil; b = b.stem() {
		reaches, next := t.longest[b.tip], reach{b.n, r.Blocks.Len(), c}
		if i := findReach(reaches, b.n); i < len(reaches) && reaches[i].beats(next) {
			continue
		}
		end := findReach(reaches, b.n+1)
		start := end
		for start > 0 && next.beats(reaches[start-1]) {
			start--
		}
		t.longest[b.tip] = slices.Replace(reaches, start, end, next)
	}
}
