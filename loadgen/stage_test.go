package loadgen_test

import (
	"context"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// dueTimes returns when each session was due, from when the first was.
func dueTimes(records []loadgen.Record) map[int]time.Duration {
	first := slices.MinFunc(records, func(a, b loadgen.Record) int { return a.Due.Compare(b.Due) }).Due
	due := map[int]time.Duration{}
	for _, r := range records {
		due[r.Session] = r.Due.Sub(first)
	}
	return due
}

func TestRateStagesFollowTheirRampsHoweverTheyAreSharded(t *testing.T) {
	t.Parallel()
	const tenth = 100 * time.Millisecond
	cfg := loadgen.Config{URL: newStub(t, nil).URL, Workload: indexed, Burstiness: math.Inf(1), Salt: "s", Stages: []loadgen.Stage{
		{Duration: 2 * tenth, Rate: 0, To: new(400.0)}, {Duration: tenth}, {Duration: 2 * tenth, Rate: 105},
	}}
	_, records := runShards(t, cfg, 1)
	whole := dueTimes(records)
	var perTenth [5]int
	for _, due := range whole {
		perTenth[(due+time.Microsecond)/tenth]++
	}
	if want := [5]int{10, 30, 0, 11, 10}; perTenth != want {
		t.Errorf("the tenths of a second have %v arrivals, want %v", perTenth, want)
	}

	_, records = runShards(t, cfg, 3)
	shared := dueTimes(records)
	for session, due := range whole {
		first := session % 3 // each shard has a start of its own
		if got, want := shared[session]-shared[first], due-whole[first]; got != want || len(shared) != len(whole) {
			t.Errorf("session %d of %d was due at %v in its shard, want %v", session, len(shared), got, want)
		}
	}
}

func TestConcurrencyStagesResizeTheLoad(t *testing.T) {
	t.Parallel()
	const length = 500 * time.Millisecond
	server := newStub(t, takes(20*time.Millisecond))
	var origin time.Time
	var records []loadgen.Record
	runValid(t, loadgen.Config{
		URL: server.URL, Workload: indexed, Stages: []loadgen.Stage{
			{Duration: length, Concurrency: 2}, {Duration: length, Concurrency: 2, To: new(8.0)},
			{Duration: length, Concurrency: 8}, {Duration: length, Concurrency: 1}, {Duration: length, Rate: 20},
		},
		OnStart: func() { origin = time.Now() }, OnRecord: func(r loadgen.Record) { records = append(records, r) },
	})
	var most [5]int // requests open as one fell due, away from the edges of its stage
	for _, r := range records {
		if at := r.Due.Sub(origin); at%length > length/5 && at%length < length*4/5 {
			open := slices.DeleteFunc(slices.Clone(records), func(o loadgen.Record) bool { return o.Due.After(r.Due) || o.End.Before(r.Due) })
			most[at/length] = max(most[at/length], len(open))
		}
	}
	if _, peak := server.seen(); most[0] > 2 || most[1] > 7 || peak < 3 || peak > 8 || most[3] > 1 {
		t.Errorf("the stages had up to %v requests open, and the server %d", most, peak)
	}
}

func TestBadStagesAreRefused(t *testing.T) {
	for want, stages := range map[string][]loadgen.Stage{
		"needs a duration":     {{Rate: 1}},
		"both a rate and":      {{Duration: time.Second, Rate: 1, Concurrency: 1}},
		"needs a load":         {{Duration: time.Second, Rate: 1, To: new(math.NaN())}},
		`are called "2"`:       {{Name: "2", Duration: time.Second, Rate: 1}, {Duration: time.Second, Rate: 1}},
		"add up to no request": {{Duration: time.Second, Rate: 0.1}},
		"the limit is 256":     make([]loadgen.Stage, 257),
	} {
		_, err := loadgen.Describe(t.Context(), loadgen.Config{Model: "m", Workload: indexed, Stages: stages})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestASlowObserverHoldsNoRequestUp(t *testing.T) {
	const requests = 200
	var arrived atomic.Int64
	allArrived := make(chan struct{})
	server := newStub(t, func(context.Context, string) int {
		if arrived.Add(1) == requests {
			close(allArrived)
		}
		return http.StatusOK
	})
	var seen []int
	runValid(t, loadgen.Config{URL: server.URL, Workload: indexed, Requests: requests, OnRecord: func(r loadgen.Record) {
		<-allArrived
		seen = append(seen, r.Index)
	}})
	if len(seen) != requests || !slices.IsSorted(seen) {
		t.Errorf("the observer saw %v", seen)
	}
}
