package trace

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A first request with a reply this short, such as a title, may stand apart from the rest.
	preambleTokens = 64
	// After this long, a prompt that keeps under half of a conversation starts a new one.
	compactionGap = time.Hour
)

// A chain is one conversation, found in a list that may interleave several.
type chain struct {
	requests []*Request
	tail     *Request // the last one with ids
	into     *chain   // what it was found to continue, if anything
}

// splitChains returns an agent's conversations in order of their start, the main one first.
func splitChains(requests []*Request) [][]*Request {
	if len(requests) == 0 {
		return [][]*Request{nil}
	}
	requests = slices.SortedFunc(slices.Values(requests), byStart)
	s := splitter{chains: []*chain{{}}, owner: map[*Request]*chain{}, forks: map[*Request][]*chain{}}
	if isPreamble(requests[0], requests[1:]) {
		s.chains[0].requests, requests = []*Request{requests[0]}, requests[1:]
	}
	for _, r := range requests {
		s.place(r)
	}
	for _, r := range requests {
		s.spliceAfter(r)
	}
	var chains [][]*Request
	for _, c := range s.chains {
		if c.into == nil {
			chains = append(chains, slices.SortedFunc(slices.Values(c.requests), byStart))
		}
	}
	return chains
}

func byStart(a, b *Request) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Position, b.Position))
}

// isPreamble reports whether first is a side request that must not found the main chain.
func isPreamble(first *Request, rest []*Request) bool {
	if len(rest) == 0 || slices.ContainsFunc(rest, func(r *Request) bool { return r.Blocks.common(first.Blocks) > 0 }) {
		return false
	}
	if first.Out <= preambleTokens {
		return true
	}
	ids := map[uint64]bool{}
	for id := range first.Blocks.All() {
		ids[id] = true
	}
	var seen Cache[struct{}]
	for _, r := range rest {
		known, _ := seen.Lookup(r.Blocks)
		seen.Add(r.Blocks, struct{}{})
		position := 0
		for id := range r.Blocks.All() {
			if position++; position > known && ids[id] {
				return false
			}
		}
	}
	return true
}

type splitter struct {
	chains []*chain // oldest first
	owner  map[*Request]*chain
	forks  map[*Request][]*chain // chains that began with a part of this request's prompt
}

// place adds r to the chain that it extends, or founds a chain with it.
func (s *splitter) place(r *Request) {
	c := s.chains[0]
	if r.Blocks.Len() == 0 {
		c.requests = append(c.requests, r)
		return
	}
	if c.tail != nil {
		var nearest *Request
		c, nearest = s.search(r)
		if c == nil {
			c = new(chain)
			s.chains = append(s.chains, c)
			s.forks[nearest] = append(s.forks[nearest], c)
		}
	}
	c.requests, c.tail, s.owner[r] = append(c.requests, r), r, c
}

// search returns the longest chain that r extends, and the tail with which it shares most.
func (s *splitter) search(r *Request) (extended *chain, nearest *Request) {
	deepest := 0
	for _, c := range s.chains {
		length, shared := c.tail.Blocks.Len(), c.tail.Blocks.common(r.Blocks)
		if shared == length && canFollow(c.tail, r) && (extended == nil || length > extended.tail.Blocks.Len()) {
			extended = c
		}
		if shared > deepest || shared == deepest && shared > 0 && length > nearest.Blocks.Len() {
			deepest, nearest = shared, c.tail
		}
	}
	return extended, nearest
}

func canFollow(previous, next *Request) bool {
	return previous.Model == next.Model && previous.End <= next.Start+slack
}

// spliceAfter handles a chain that ended at last: a fork of it was then no second agent,
// but the same one going on after its context was cut.
func (s *splitter) spliceAfter(last *Request) {
	c := s.owner[last]
	for c != nil && c.into != nil {
		c = c.into
	}
	if c == nil || c.tail != last {
		return
	}
	heir := s.heir(last)
	if heir == nil {
		return
	}
	c.requests, c.tail, heir.into = append(c.requests, heir.requests...), heir.tail, c
	for _, other := range s.forks[last] {
		if other.into == nil && other.requests[0].Blocks.common(c.tail.Blocks) > 0 {
			s.forks[c.tail] = append(s.forks[c.tail], other)
		}
	}
}

// heir returns the fork that keeps most of last's prompt, and the earliest of equals.
func (s *splitter) heir(last *Request) *chain {
	var heir *chain
	deepest := 0
	for _, c := range s.forks[last] {
		first := c.requests[0]
		kept := first.Blocks.common(last.Blocks)
		stale := first.Start-last.End > compactionGap && 2*kept < last.Blocks.Len()
		if c.into != nil || stale || !canFollow(last, first) || byStart(first, last) <= 0 {
			continue
		}
		if kept > deepest || kept == deepest && byStart(first, heir.requests[0]) < 0 {
			heir, deepest = c, kept
		}
	}
	return heir
}
