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
	// A conversation whose context is cut again and again looks at so many older forks each time.
	maxWaitingForks = 256
)

// A chain is one conversation, found in a list that may interleave several.
type chain struct {
	requests []*Request
	tail     *Request // the last one with ids
	into     *chain   // what it was found to continue, if anything
	number   int      // in order of their start
	waiting  []*chain // forks of its earlier tails
}

// splitChains returns an agent's conversations in order of their start, the main one first.
func splitChains(requests []*Request) [][]*Request {
	if len(requests) == 0 {
		return [][]*Request{nil}
	}
	requests = slices.SortedFunc(slices.Values(requests), byStart)
	s := splitter{chains: []*chain{{}}, owner: map[*Request]*chain{}, forks: map[*Request][]*chain{}}
	s.tails = tails{at: map[tailKey][]*chain{}, longest: map[*branch][]reach{}}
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
			position++
			if position > known && ids[id] {
				return false
			}
		}
	}
	return true
}

type splitter struct {
	tails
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
			c = &chain{number: len(s.chains)}
			s.chains = append(s.chains, c)
			s.forks[nearest] = append(s.forks[nearest], c)
		}
	}
	c.requests, s.owner[r] = append(c.requests, r), c
	s.move(c, r)
}

func canFollow(previous, next *Request) bool {
	return previous.Model == next.Model && previous.End <= next.Start+timeTolerance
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
	// The forks that are left over may yet continue the heir.
	forks, waiting := s.forks[last], c.waiting
	var next []*chain
	for ; len(waiting) > 0 && len(next) < maxWaitingForks; waiting = waiting[1:] {
		if fork := waiting[0]; fork.into == nil && byStart(fork.requests[0], last) > 0 {
			next = append(next, fork)
		}
	}
	heir := heirOf(last, slices.Concat(forks, next))
	if heir == nil {
		return
	}
	c.waiting = c.waiting[len(c.waiting)-len(waiting)-len(next):]
	copy(c.waiting, next)
	c.waiting = append(c.waiting, forks...)
	c.requests = append(c.requests, heir.requests...)
	c.tail, heir.into = heir.tail, c
}

// heirOf returns the fork that keeps most of last's prompt, and the earliest of equals.
func heirOf(last *Request, forks []*chain) *chain {
	var heir *chain
	deepest := 0
	for _, c := range forks {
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
