// Package symptom reads what a server was doing from the times of its tokens alone: whether
// requests waited for a full batch, what stalled their streams, and whether they all ran at one pace.
package symptom

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// A Log keeps the requests that ended last: this many, and up to twice as many.
	keptRequests = 4096
	maxStalls    = 1 << 15

	// A stall is a run of gaps that are each this many times their stream's usual one.
	stallFactor = 4
	minStall    = 15 * time.Millisecond
	// Events closer than this were written together.
	sameStep = 250 * time.Microsecond
	// Stalls that start and end in the same slices of this length are one.
	grain = 4 * time.Millisecond
)

// A Request is one that was streamed to its end. Its times count from any fixed instant.
type Request struct {
	Start, First, End     time.Duration // First is when its first token came
	Input, Cached, Output int           // Cached is what the server said, or else what an ideal cache held
	Warmup                bool          // it shows what the server can do, and its own delays do not count

	usual time.Duration // the median gap between its steps
	quick time.Duration // a fifth of them are shorter
	pace  time.Duration // usual, or the mean where a busy machine has sent several steps at once
	floor time.Duration // the best TTFT that a prompt of its length got
}

func (r *Request) ttft() time.Duration { return r.First - r.Start }

// fresh returns the tokens that the server had to compute.
func (r *Request) fresh() int { return max(r.Input-r.Cached, 1) }

// A stall is a stretch in which some streams stood still.
type stall struct {
	from, to, usual time.Duration
	steps, streams  int
	lost            time.Duration // by the measured ones
	withheld        bool          // the server may have gone on generating, and sent the tokens later
}

// A Log holds the latest requests to one address, in bounded memory. It is safe for concurrent use.
type Log struct {
	mu       sync.Mutex
	requests []Request
	stalls   map[[2]time.Duration]stall
	since    time.Duration // some requests that were open before this have been forgotten
}

// Add takes a request, and the gaps between its token events.
func (l *Log) Add(r Request, events int, gaps iter.Seq[time.Duration]) {
	r.findPace(gaps, events)
	stalls := r.findStalls(gaps, events)

	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.requests) == 2*keptRequests || len(l.stalls) > maxStalls {
		half := (len(l.requests) + 1) / 2
		l.since = max(l.since, l.requests[half-1].End)
		l.requests = slices.Delete(l.requests, 0, half)
		maps.DeleteFunc(l.stalls, func(_ [2]time.Duration, s stall) bool { return s.from < l.since })
	}
	if l.stalls == nil {
		l.stalls = map[[2]time.Duration]stall{}
	}
	l.requests = append(l.requests, r)
	for _, s := range stalls {
		key := [2]time.Duration{s.from / grain, s.to / grain}
		s.streams, s.lost = l.stalls[key].streams+1, l.stalls[key].lost+s.lost
		l.stalls[key] = s
	}
}

// findPace goes by an even sample of the gaps, and leaves zeros if they are too few.
func (r *Request) findPace(gaps iter.Seq[time.Duration], events int) {
	const size, least = 32, 3
	sample, skip := make([]time.Duration, 0, size), 0
	for gap := range gaps {
		skip--
		if skip < 0 && gap >= sameStep {
			sample, skip = append(sample, gap), events/size
		}
	}
	if len(sample) >= least {
		r.usual = sortedMedian(sample)
		r.quick = sample[len(sample)/5]
		// Where most steps were stalled, the usual ones are a tight cluster of far shorter gaps.
		if r.quick >= time.Millisecond && r.quick*stallFactor <= r.usual && r.quick < sample[len(sample)/10]*5/4 {
			r.usual = r.quick
		}
		r.pace = min(r.usual, (r.End-r.First)/time.Duration(max(events-1, 1)))
	}
}

// findStalls returns none if the stream caught up afterwards, as it does after a delay on the way.
func (r *Request) findStalls(gaps iter.Seq[time.Duration], events int) (stalls []stall) {
	if r.usual == 0 {
		return nil
	}
	at, from := r.First, r.First
	var lost time.Duration
	var steps int
	finish := func() {
		if length := at - from; length >= minStall {
			s := stall{from: from, to: at, usual: r.usual, steps: steps, withheld: r.Output-events > int(length/r.usual)/2}
			lost += length - r.usual
			if !r.Warmup {
				s.lost = length - r.usual
			}
			stalls = append(stalls, s)
		}
	}
	for gap := range gaps {
		if gap < stallFactor*r.usual {
			finish()
			from, steps = at+gap, -1
		}
		at, steps = at+gap, steps+1
	}
	finish()
	if late := at - r.First - r.usual*time.Duration(events-1); late < lost/2 {
		return nil
	}
	return stalls
}

// sortedMedian returns the median. It sorts the values, of which there must be some.
func sortedMedian[T cmp.Ordered](values []T) T {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
