package loadgen

import (
	"iter"
	"math"
	"sync"
	"time"
)

// maxBacklog bounds the work and the memory that counting an absurd rate's arrivals takes.
const maxBacklog = 1 << 20

// A backlog reads the schedule beside the dispatcher, which cannot while it waits for a slot.
type backlog struct {
	next func() (time.Duration, bool)
	read int
	due  time.Duration // of the last one read
}

// size returns how many sessions are due so long into the run, beyond those started.
func (b *backlog) size(elapsed time.Duration, started int) int {
	for b.due <= elapsed && b.read <= started+maxBacklog {
		due, ok := b.next()
		if !ok {
			due = math.MaxInt64
		}
		b.due, b.read = due, b.read+1
	}
	return max(b.read-1-started, 0)
}

// arrivals yields the due times of this shard's measured sessions. It is called before the dispatcher starts.
func (e *engine) arrivals() iter.Seq[time.Duration] {
	whole := phase{end: math.MaxInt}
	if e.sessions() > 0 {
		whole.end = e.Shard.share(e.sessions())
	}
	if e.plan.OwnWarmup {
		whole.first = e.streams()
	}
	if e.plan.Arrival != nil {
		e.plan.Arrival, whole.arrival = splitSchedule(e.plan.Arrival)
	}
	return func(yield func(time.Duration) bool) {
		all := func(p phase, offset time.Duration) bool {
			for n := p.first; n < p.end && p.arrival != nil; n++ {
				if !yield(offset + p.arrival(e.Shard.nth(n))) {
					return false
				}
			}
			return true
		}
		if e.Rate > 0 {
			whole.arrival = e.schedule(false)
		}
		more, offset, first := all(whole, 0), time.Duration(0), 0
		for i := 0; i < len(e.Stages) && more; i++ {
			if p := (phase{first: first, end: whole.end}); e.Stages[i].hasRate() {
				e.scheduleStage(&p, i)
				more, first = all(p, offset), p.end
			}
			offset += e.Stages[i].Duration
		}
	}
}

// splitSchedule lets two goroutines read a workload's schedule, which is still asked once for each session, in order.
func splitSchedule(arrival schedule) (one, other schedule) {
	var mu sync.Mutex
	readOnce := map[int]time.Duration{}
	reader := func() schedule {
		last, due := -1, time.Duration(0)
		return func(index int) time.Duration {
			mu.Lock()
			defer mu.Unlock()
			if kept, ok := readOnce[index]; index != last && ok {
				due = kept
				delete(readOnce, index)
			} else if index != last {
				due = arrival(index)
				readOnce[index] = due
			}
			last = index
			return due
		}
	}
	return reader(), reader()
}
