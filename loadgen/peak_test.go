package loadgen

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestPeakIsExactOverManySweeps(t *testing.T) {
	type call struct {
		at         time.Duration // when the engine hears of it
		ticket     int
		start, end time.Duration // zero for a request that enters
	}
	random := rand.New(rand.NewPCG(1, 2))
	const requests = 3 * maxPendingEdges
	var calls []call
	change := make([]int, 10*requests+1000)
	for ticket := range requests {
		start := time.Duration(10*ticket + 50 + random.IntN(10))
		end := start + 1 + time.Duration(random.IntN(100))
		if ticket == 7 {
			end = 10 * requests // one hangs for the whole run
		}
		// It enters well before its first byte, and is noticed well after its last.
		calls = append(calls, call{at: start - 50, ticket: ticket}, call{end + 50, ticket, start, end})
		change[start]++
		change[end]--
	}
	open, want := 0, 0
	for _, by := range change {
		open += by
		want = max(want, open)
	}

	var counter peakCounter
	slices.SortFunc(calls, func(a, b call) int { return cmp.Compare(a.at, b.at) })
	for _, c := range calls {
		if c.end == 0 {
			counter.begin(c.ticket, c.at)
		} else {
			counter.end(c.ticket, c.start, c.end)
		}
	}
	if got := counter.result(); got != want || cap(counter.edges) > 2*maxPendingEdges {
		t.Errorf("peak %d from %d edges in memory, want %d", got, cap(counter.edges), want)
	}
}
