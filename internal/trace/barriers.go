package trace

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

// A timeline has the turns of one agent's streams in order, to find those around an instant
// without a look at every stream.
type timeline struct {
	byStart, byEnd []*Turn
	runStart       []int // for each of byEnd, where the run of its stream's turns starts
}

func newTimeline(streams []*Stream) *timeline {
	t := new(timeline)
	for _, stream := range streams {
		t.byStart = append(t.byStart, stream.Turns...)
	}
	t.byEnd = slices.Clone(t.byStart)
	slices.SortStableFunc(t.byStart, func(a, b *Turn) int { return cmp.Compare(a.Start, b.Start) })
	slices.SortStableFunc(t.byEnd, func(a, b *Turn) int { return cmp.Compare(a.End, b.End) })
	for i, turn := range t.byEnd {
		if i > 0 && turn.Stream == t.byEnd[i-1].Stream {
			i = t.runStart[i-1]
		}
		t.runStart = append(t.runStart, i)
	}
	return t
}

// addBarriers makes each turn wait for what had ended in other streams when it was recorded.
func (t *timeline) addBarriers() {
	for _, turn := range t.byStart {
		turn.Waits = t.endedBy(turn.Start, turn.Stream)
	}
}

// endedBy returns the latest turn of each stream but one that precedes an instant. It leaves out
// those that the newest of them has waited for.
func (t *timeline) endedBy(at time.Duration, except *Stream) (ended []*Turn) {
	newest := time.Duration(-1)
	i := sort.Search(len(t.byEnd), func(i int) bool { return t.byEnd[i].End > at+timeTolerance }) - 1
	for ; i >= 0 && t.byEnd[i].End >= newest; i = t.runStart[i] - 1 {
		if stream := t.byEnd[i].Stream; stream != except {
			if latest := stream.latestBefore(at); latest != nil {
				ended, newest = append(ended, latest), max(newest, latest.Start)
			}
		}
	}
	ended = slices.DeleteFunc(ended, func(turn *Turn) bool { return turn.precedes(newest) })
	slices.SortFunc(ended, func(a, b *Turn) int { return a.Stream.number - b.Stream.number })
	return slices.Compact(ended)
}

// precedes reports whether r began before an instant, and had ended by then.
func (r *Request) precedes(at time.Duration) bool { return r.Start < at && r.End <= at+timeTolerance }

// startingFrom returns the turns, which are in order, that start at an instant or later.
func startingFrom(turns []*Turn, at time.Duration) []*Turn {
	return turns[sort.Search(len(turns), func(i int) bool { return turns[i].Start >= at }):]
}

// latestBefore returns the last turn that precedes an instant, or nil.
func (s *Stream) latestBefore(at time.Duration) *Turn {
	for _, t := range slices.Backward(s.Turns[:len(s.Turns)-len(startingFrom(s.Turns, at))]) {
		if t.precedes(at) {
			return t
		}
	}
	return nil
}

// keepInPlace holds a sub-agent's stream between the top-level requests recorded before and
// after it. The root's turns are not enough: once its context is cleared, a session goes on
// in another stream. Whatever waits for the stream began after all that it waits for.
func (t *timeline) keepInPlace(stream *Stream, agent Agent, spawn *Turn) {
	first, last := stream.Turns[0], stream.Turns[len(stream.Turns)-1]
	first.Waits = append(first.Waits, t.endedBy(min(agent.Start, agent.End-timeTolerance), nil)...)
	var soonest *Turn // to end, of those that wait: what follows it waits through its barrier
	for _, turn := range startingFrom(t.byStart, agent.End-timeTolerance) {
		if soonest != nil && soonest.precedes(turn.Start) {
			return
		}
		if turn.Position < agent.Position || spawn != nil && byStart(turn.Request, spawn.Request) <= 0 {
			continue
		}
		if turn.Stream.number > 0 { // the root has its join
			turn.Waits = append(turn.Waits, last)
		}
		if soonest == nil || turn.End < soonest.End {
			soonest = turn
		}
	}
}
