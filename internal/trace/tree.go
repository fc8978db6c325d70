package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"
)

// A Tree is a trace made ready to play: a root conversation, and those that it spawns.
// Its turns never wait for each other in a circle.
type Tree struct {
	*Trace
	Streams []*Stream // the root first, which alone may have no turns
	Turns   []*Turn   // of all streams, in recorded order
}

// A Stream is one conversation. Each of its turns waits for the one before.
type Stream struct {
	ID    string
	Turns []*Turn
	// Spawn is the root's turn that starts this stream. Nil means the start of the play.
	Spawn *Turn
	// Overlaps says that the stream starts when Spawn is sent, not when it is answered.
	Overlaps bool

	number       int // among its agent's
	systemBlocks int
}

// A Turn is a request with its place in a tree.
type Turn struct {
	*Request
	Stream *Stream
	Index  int // in the stream
	Order  int // in the tree
	// Delay runs from the reply to the turn before, or from the stream's start.
	Delay time.Duration
	// Waits are the turns of other streams that must have ended first. The delay runs meanwhile.
	Waits []*Turn
	// Hits is how many leading blocks an earlier turn had too.
	Hits int

	last *segment
}

// Rules choose between being true to the recording and doing as AgentX's own client does.
type Rules int

const (
	// Recorded plays every request, keeps each sub-agent in its place among all top-level
	// requests, and keeps every recorded prefix shared once a chat template has been applied.
	Recorded Rules = iota
	// AgentX drops a sub-agent that comes before the root's first turn, and divides each
	// stream into messages by itself.
	AgentX
)

// Tree works out the trace's streams. Under AgentX's rules it may have no turns.
func (t *Trace) Tree(rules Rules) *Tree {
	tree := &Tree{Trace: t}
	top, topLevel := tree.addAgent(t.Main, t.ID, "::")
	root := top[0]
	var children, chains []child
	for _, stream := range top[1:] {
		chains = append(chains, chainChild(root, stream))
	}
	// Positions need not rise with time, but the least of those from each turn on does.
	leastFrom := append(make([]int, len(root.Turns)), math.MaxInt)
	for i, turn := range slices.Backward(root.Turns) {
		leastFrom[i] = min(turn.Position, leastFrom[i+1])
	}
	for _, agent := range t.Subagents {
		spawn := lastTurn(root, func(i int) bool { return leastFrom[i] > agent.Position })
		if spawn == nil && rules == AgentX {
			continue
		}
		join := joinTurn(root, spawn, agent.End, func(turn *Turn) bool { return turn.Position > agent.Position })
		streams, _ := tree.addAgent(agent, t.ID+"::sa:"+agent.ID, ":")
		for _, stream := range streams {
			children = append(children, child{stream, link{spawn, join}, agent.Start})
			if rules == Recorded {
				topLevel.keepInPlace(stream, agent, spawn)
			}
		}
	}
	slices.SortStableFunc(tree.Turns, func(a, b *Turn) int { return cmp.Compare(a.Start, b.Start) })
	for i, turn := range tree.Turns {
		turn.Order = i
	}
	if len(root.Turns) > 0 {
		root.Turns[0].Delay = root.Turns[0].Start - tree.Turns[0].Start
	}
	tree.attach(children)
	tree.attach(chains)
	tree.layOut(rules)
	return tree
}

// addAgent adds a stream for each of the agent's conversations, and returns them.
func (t *Tree) addAgent(agent Agent, id, separator string) ([]*Stream, *timeline) {
	var streams []*Stream
	system := ceilDiv(agent.SystemTokens, t.BlockSize)
	chains := splitChains(agent.Requests)
	opening := firstBlocks(chains[0])
	for i, requests := range chains {
		stream := &Stream{ID: id, number: i, systemBlocks: system}
		if i > 0 {
			stream.ID = fmt.Sprintf("%s%sfa:%03d", id, separator, i-1)
			if requests[0].Blocks.common(opening) < system {
				stream.systemBlocks = 0
			}
		}
		for k, r := range requests {
			turn := &Turn{Request: r, Stream: stream, Index: k}
			if k > 0 {
				turn.Delay = max(r.Start-requests[k-1].End, 0)
			}
			stream.Turns = append(stream.Turns, turn)
		}
		streams = append(streams, stream)
		t.Turns = append(t.Turns, stream.Turns...)
	}
	line := newTimeline(streams)
	line.addBarriers()
	t.Streams = append(t.Streams, streams...)
	return streams, line
}

// firstBlocks returns the ids that a conversation opens with, passing over a preamble.
func firstBlocks(requests []*Request) Blocks {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool { return r.Blocks.Len() == 0 })
	switch {
	case len(requests) == 0:
		return Blocks{}
	case len(requests) > 1 && requests[0].Blocks.common(requests[1].Blocks) == 0:
		return requests[1].Blocks
	}
	return requests[0].Blocks
}

// A child is a stream that the root spawns, and may later wait for.
type child struct {
	stream *Stream
	link
	start time.Duration
}

type link struct{ spawn, join *Turn }

func chainChild(root, stream *Stream) child {
	first, last := stream.Turns[0], stream.Turns[len(stream.Turns)-1]
	end := slices.MaxFunc(stream.Turns, func(a, b *Turn) int { return cmp.Compare(a.End, b.End) }).End
	spawn := lastTurn(root, func(i int) bool { return byStart(root.Turns[i].Request, first.Request) >= 0 })
	join := joinTurn(root, spawn, end, func(turn *Turn) bool { return byStart(turn.Request, last.Request) > 0 })
	return child{stream, link{spawn, join}, first.Start}
}

// lastTurn returns the root's turn before the first for which after holds, or nil. Once it
// holds, it must hold for the rest.
func lastTurn(root *Stream, after func(index int) bool) *Turn {
	if i := sort.Search(len(root.Turns), after); i > 0 {
		return root.Turns[i-1]
	}
	return nil
}

// joinTurn returns the root's first turn after spawn that was recorded once a child had ended.
func joinTurn(root *Stream, spawn *Turn, end time.Duration, after func(*Turn) bool) *Turn {
	for _, turn := range startingFrom(root.Turns, end-timeTolerance) {
		if (spawn == nil || turn.Index > spawn.Index) && after(turn) {
			return turn
		}
	}
	return nil
}

// attach ties children to the root. Those with the same spawn and join start together,
// keeping their recorded distances.
func (t *Tree) attach(children []child) {
	starts := map[link]time.Duration{}
	for _, c := range children {
		if start, ok := starts[c.link]; !ok || c.start < start {
			starts[c.link] = c.start
		}
	}
	for _, c := range children {
		origin, turns := starts[c.link], c.stream.Turns
		switch {
		case c.spawn == nil:
			origin = t.Turns[0].Start
		case origin < c.spawn.End && c.spawn.End > c.spawn.Start:
			origin, c.stream.Overlaps = c.spawn.Start, true
		}
		c.stream.Spawn, turns[0].Delay = c.spawn, max(turns[0].Start-origin, 0)
		if c.join != nil {
			c.join.Waits = append(c.join.Waits, turns[len(turns)-1])
		}
	}
}
