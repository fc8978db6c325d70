package loadgen

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// A modelServer turns arrivals into records without a clock, so that hundreds of runs take a moment.
type modelServer struct {
	name     string
	capacity float64 // requests a second
	serve    func(random *rand.Rand, arrivals []time.Duration) []modelReply
}

// A modelReply's times count from the start of the run.
type modelReply struct {
	first, last time.Duration
	tokens      int
}

// slotServer serves so many requests at once, first come first served.
func slotServer(name string, slots int, prefill, step time.Duration, length func(*rand.Rand) int, meanLength float64) modelServer {
	capacity := float64(slots) / (prefill.Seconds() + meanLength*step.Seconds())
	return modelServer{name, capacity, func(random *rand.Rand, arrivals []time.Duration) (replies []modelReply) {
		free := make([]time.Duration, slots)
		for _, at := range arrivals {
			slot, tokens := slices.Index(free, slices.Min(free)), length(random)
			first := max(at, free[slot]) + prefill
			free[slot] = first + time.Duration(tokens)*step
			replies = append(replies, modelReply{first, free[slot], tokens})
		}
		return replies
	}}
}

// batchServer admits every request at once, and each makes every step longer.
func batchServer() modelServer {
	const tokens, step, perStream, prefill = 50, 4 * time.Millisecond, 500 * time.Microsecond, 15 * time.Millisecond
	capacity := 1 / (prefill + tokens*perStream).Seconds()
	return modelServer{"a batch with no limit", capacity, func(_ *rand.Rand, arrivals []time.Duration) []modelReply {
		replies := make([]modelReply, len(arrivals))
		var now time.Duration
		for oldest, next := 0, 0; oldest < len(arrivals); {
			if oldest == next {
				now = max(now, arrivals[next])
			}
			began := now
			for ; next < len(arrivals) && arrivals[next] <= began; next++ {
				now += prefill
			}
			now += step + time.Duration(next-oldest)*perStream
			for i := oldest; i < next; i++ {
				r := &replies[i]
				if r.tokens == 0 {
					r.first = now
				}
				r.last, r.tokens = now, r.tokens+1
				if r.tokens == tokens {
					oldest++
				}
			}
		}
		return replies
	}}
}

func modelServers() []modelServer {
	fixed := func(*rand.Rand) int { return 20 }
	varied := func(random *rand.Rand) int { return 2 + int(98.5*random.ExpFloat64()) }
	return []modelServer{
		slotServer("2 slots", 2, 40*time.Millisecond, 2*time.Millisecond, fixed, 20),
		slotServer("32 slots, varied lengths", 32, 100*time.Millisecond, 10*time.Millisecond, varied, 100),
		batchServer(),
	}
}

// overloads returns in how many of 100 seeded runs the server is found overloaded.
func (s modelServer) overloads(load, burstiness float64, requests int) (found int) {
	epoch, rate := time.Unix(1_800_000_000, 0), load*s.capacity
	for seed := range uint64(100) {
		arrival, arrivals := gammaSchedule(rate, burstiness, requests, *rand.NewPCG(seed, 'm')), make([]time.Duration, requests)
		for i := range arrivals {
			arrivals[i] = arrival(i)
		}
		book := &ledger{epoch: epoch} // only its timeline is filled, which is far quicker
		res := &book.totals
		res.Completed, res.OutputLength = requests, new(metrics.Histogram[int64])
		for i, reply := range s.serve(rand.New(rand.NewPCG(seed, 's')), arrivals) {
			start := epoch.Add(arrivals[i])
			record := &Record{
				Due: start, Start: start, End: epoch.Add(reply.last),
				TTFT: reply.first - arrivals[i], E2EL: reply.last - arrivals[i], OutputTokens: reply.tokens,
			}
			book.addSpan(record)
			book.addToTimeline(record)
			res.OutputLength.Record(int64(reply.tokens))
		}
		if _, overloaded := judgeRun(res, rate); overloaded {
			found++
		}
	}
	return found
}

// With -v, this prints the detection rates in docs/reference/warnings.md.
func TestOverloadIsFoundAndAHealthyRunIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		load, burstiness float64
		least, most      int // of 100 runs
	}{
		{0.5, 1, 0, 0}, {0.5, 0.25, 0, 0}, {0.8, 1, 0, 0}, {0.8, 0.25, 0, 0},
		{1.25, math.Inf(1), 100, 100}, {1.25, 1, 75, 100}, {2, 1, 99, 100},
	} {
		for _, server := range modelServers() {
			found := server.overloads(test.load, test.burstiness, 300)
			t.Logf("load %g, burstiness %g, %s: overloaded in %d of 100 runs", test.load, test.burstiness, server.name, found)
			if found < test.least || found > test.most {
				t.Errorf("want %d to %d", test.least, test.most)
			}
		}
	}
}

func TestRequestsWithNoOutputCanOverload(t *testing.T) {
	const service = 50 * time.Millisecond
	for gap, want := range map[time.Duration]bool{service / 2: true, 2 * service: false} {
		epoch := time.Now()
		book, free := newLedger(Limits{}, epoch), epoch
		for i := range 100 {
			due := epoch.Add(time.Duration(i) * gap)
			free = latest(free, due).Add(service)
			book.add(&Record{Due: due, Start: due, End: free, E2EL: free.Sub(due), Inputs: 1})
		}
		if _, found := judgeRun(book.result(), 1/gap.Seconds()); found != want {
			t.Errorf("a batch every %v, each served in %v: overloaded is %t", gap, service, found)
		}
	}
}

func TestTheServedRateCountsEveryRequestWhileLoadWasOffered(t *testing.T) {
	const gap, service, requests = 25 * time.Millisecond, 100 * time.Millisecond, 400
	for name, test := range map[string]struct {
		streamed, slow func(i int) bool
		want           float64
	}{
		"half are not streamed": {func(i int) bool { return i%2 == 0 }, func(int) bool { return true }, 10},
		"one of two is slow":    {func(int) bool { return true }, func(i int) bool { return i%2 == 0 }, 30},
	} {
		epoch := time.Now()
		book, free := newLedger(Limits{}, epoch), epoch
		for i := range requests {
			record := Record{Due: epoch.Add(time.Duration(i) * gap), E2EL: time.Millisecond, OutputTokens: 1}
			if test.slow(i) {
				free = latest(free, record.Due).Add(service)
				record.E2EL = free.Sub(record.Due)
			}
			if record.Start = record.Due; test.streamed(i) {
				record.TTFT = record.E2EL
			}
			book.add(&record)
		}
		res := book.result()
		res.Timeline.SteadyTo = book.wall(epoch.Add(requests * gap))
		if got, found := judgeRun(res, 1/gap.Seconds()); !found || math.Abs(got.served/test.want-1) > 0.1 {
			t.Errorf("%s: overloaded is %t, with %.1f served a second; want %g", name, found, got.served, test.want)
		}
	}
}

func TestAWholeReplyIsGoodOnlyIfItsEndIsWithinTheLimits(t *testing.T) {
	for limits, want := range map[Limits]int{
		{TTFT: time.Second / 2}: 0, {TPOT: 50 * time.Millisecond}: 0, {TTFT: time.Second, TPOT: 100 * time.Millisecond}: 1,
	} {
		now := time.Now()
		book := newLedger(limits, now)
		book.add(&Record{Due: now, Start: now, End: now.Add(time.Second), E2EL: time.Second, OutputTokens: 10})
		if good := book.result().Good; good != want {
			t.Errorf("10 tokens after a second, within %+v: %d are good", limits, good)
		}
	}
}

func TestAPauseOfTheClientHidesNoOverload(t *testing.T) {
	const gap, service, pause = 20 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond
	epoch := time.Now()
	book, free := newLedger(Limits{}, epoch), epoch
	for i := range 60 {
		if i == 50 {
			free = free.Add(pause)
		}
		book.add(&Record{Due: epoch.Add(time.Duration(i) * gap), Start: free, End: free.Add(service), TTFT: service, E2EL: service, OutputTokens: 1})
		free = free.Add(service)
	}
	if _, found := judgeRun(book.result(), 1/gap.Seconds()); !found {
		t.Error("one slot served 20 of 50 requests a second, and was not overloaded")
	}
}

func judgeRun(res *Result, offered float64) (overload, bool) {
	return findOverload(&res.Timeline, &res.queues.at(queueKey{}).ByDue, res.due(), offered)
}
