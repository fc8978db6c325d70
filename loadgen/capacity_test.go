package loadgen_test

import (
	"cmp"
	"context"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

var (
	capacitySeeds = flag.Int("capacity.seeds", 1, "searches of each modelled queue; docs/reference/search.md has 20")
	truthRequests = flag.Int("capacity.truth", 0, "work the true limits out again, with so many requests a run; they were found with 2000000")
)

// A queue serves arrivals in virtual time.
type queue func(random *rand.Rand, arrivals []time.Duration) []loadgen.ModelReply

// replyLength is 100.5 tokens on average, and about as varied as an exponential.
func replyLength(random *rand.Rand) int { return 2 + int(99*random.ExpFloat64()) }

// slotQueue serves so many requests at once, first come first served, in 1.095 s on average.
func slotQueue(slots int) queue {
	return func(random *rand.Rand, arrivals []time.Duration) []loadgen.ModelReply {
		replies, free := make([]loadgen.ModelReply, len(arrivals)), make([]time.Duration, slots)
		for i, at := range arrivals {
			slot, tokens := slices.Index(free, slices.Min(free)), replyLength(random)
			first := max(at, free[slot]) + 100*time.Millisecond
			free[slot] = first + time.Duration(tokens-1)*10*time.Millisecond
			replies[i] = loadgen.ModelReply{First: first, Last: free[slot], Tokens: tokens}
		}
		return replies
	}
}

// batchQueue admits every request at once. A step takes 10 ms, and more for each stream and each new prompt.
func batchQueue(perStream, perPrompt time.Duration, length func(*rand.Rand) int) queue {
	return func(random *rand.Rand, arrivals []time.Duration) []loadgen.ModelReply {
		replies, endingAt := make([]loadgen.ModelReply, len(arrivals)), map[int][]int{}
		var now time.Duration
		for step, next, open := 0, 0, 0; next < len(arrivals) || open > 0; step++ {
			if open == 0 {
				now = max(now, arrivals[next])
			}
			first := next
			for next < len(arrivals) && arrivals[next] <= now {
				next++
			}
			open += next - first
			now += 10*time.Millisecond + time.Duration(open)*perStream + time.Duration(next-first)*perPrompt
			for i := first; i < next; i++ {
				replies[i] = loadgen.ModelReply{First: now, Tokens: length(random)}
				last := step + replies[i].Tokens - 1
				endingAt[last] = append(endingAt[last], i)
			}
			for _, i := range endingAt[step] {
				replies[i].Last = now
				open--
			}
			delete(endingAt, step)
		}
		return replies
	}
}

// trueLimit finds the rate at which a latency's p99 reaches a limit, with none of loadgen's code:
// its own Poisson arrivals, one long run for each rate, and a sort.
func (q queue) trueLimit(capacity float64, limit time.Duration, latency func(time.Duration, loadgen.ModelReply) time.Duration) float64 {
	low, high := capacity/2, capacity
	for high > 1.001*low {
		rate, random := (low+high)/2, rand.New(rand.NewPCG(1, 1))
		times := make([]time.Duration, *truthRequests)
		for i := 1; i < len(times); i++ {
			times[i] = times[i-1] + time.Duration(random.ExpFloat64()/rate*1e9)
		}
		for i, reply := range q(random, times) {
			times[i] = latency(times[i], reply)
		}
		if slices.Sort(times); times[len(times)*99/100] <= limit {
			low = rate
		} else {
			high = rate
		}
	}
	return low
}

// search runs the real search against the queue, and also returns how long it would have taken.
func (q queue) search(t *testing.T, objective string, seed int) (*sweep.Answer, time.Duration) {
	var took time.Duration
	answer, err := sweep.Search(t.Context(), sweep.Config{
		Base: loadgen.Config{Seed: int64(seed)}, Rates: []float64{1, 200}, SLO: objective, Tolerance: 0.02, Dir: t.TempDir(),
		Measure: func(_ context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
			if cfg.Rate == 0 {
				return new(loadgen.Result), nil // a model has no backlog to drain
			}
			res := loadgen.RunModel(cfg, func(arrivals []time.Duration) []loadgen.ModelReply {
				return q(rand.New(rand.NewPCG(uint64(seed), 's')), arrivals)
			})
			took += res.Duration + time.Duration(float64(cfg.Warmup)/cfg.Rate*1e9)
			return res, nil
		},
	})
	if err != nil || answer.BestRate == nil {
		t.Fatalf("seed %d: %v\n%s", seed, err, answer.Text())
	}
	return answer, took
}

// With -v, this prints the table in docs/reference/search.md.
func TestSearchByRateFindsAQueuesTrueLimit(t *testing.T) {
	ttft := func(due time.Duration, r loadgen.ModelReply) time.Duration { return r.First - due }
	tpot := func(_ time.Duration, r loadgen.ModelReply) time.Duration {
		return (r.Last - r.First) / time.Duration(r.Tokens-1)
	}
	const slotCapacity, batchCapacity = 1 / 1.095, 1 / (0.005 + 100.5*0.0002)
	batch := batchQueue(200*time.Microsecond, 5*time.Millisecond, replyLength)
	large := batchQueue(40*time.Microsecond, 10*time.Millisecond, func(random *rand.Rand) int { return 400 + random.IntN(201) })
	for _, test := range []struct {
		name, objective string
		queue           queue
		capacity        float64
		latency         func(time.Duration, loadgen.ModelReply) time.Duration // nil if only capacity limits the rate
		limit           time.Duration
		trueRate        float64 // as trueLimit found it
		near            int     // of 20 searches, at least; fewer than 19 where ten minutes are too short for the queue
	}{
		{"TTFT", "p99_ttft<=2s", slotQueue(32), 32 * slotCapacity, ttft, 2 * time.Second, 27.40, 19},
		{"tight TTFT", "p99_ttft<=500ms", slotQueue(32), 32 * slotCapacity, ttft, 500 * time.Millisecond, 23.14, 19},
		{"TPOT", "p99_tpot<=50ms", batch, batchCapacity, tpot, 50 * time.Millisecond, 29.02, 19},
		{"throughput of slots", "p99_e2el<=24h", slotQueue(32), 32 * slotCapacity, nil, 0, 0, 19},
		{"throughput of a batch", "p99_e2el<=24h", batch, batchCapacity, nil, 0, 0, 19},
		{"throughput with long replies", "p99_e2el<=24h", large, 1 / (0.01 + 500*0.00004), nil, 0, 0, 19},
		{"slow server", "p99_ttft<=2s", slotQueue(8), 8 * slotCapacity, ttft, 2 * time.Second, 5.58, 10},
	} {
		t.Run(test.name, func(t *testing.T) {
			limit, seeds := cmp.Or(test.trueRate, test.capacity), *capacitySeeds
			if test.latency != nil && *truthRequests > 0 {
				limit = test.queue.trueLimit(test.capacity, test.limit, test.latency)
			}
			var errors, minutes []float64
			near, covered := 0, 0
			for seed := 100; seed < 100+seeds; seed++ {
				answer, took := test.queue.search(t, test.objective, seed)
				off := *answer.BestRate/limit - 1
				if off >= -0.1 && off <= 0.02 {
					near++
				}
				if low, high := answer.RateInterval[0], answer.RateInterval[1]; (low == nil || *low <= limit) && (high == nil || limit <= *high) {
					covered++
				}
				errors, minutes = append(errors, math.Round(1000*off)/10), append(minutes, took.Minutes())
			}
			slices.Sort(errors)
			slices.Sort(minutes)
			t.Logf("true limit %.2f; of %d seeds, %d within -10%% to +2%% and %d intervals hold it; from %+.1f%% to %+.1f%%, median %+.1f%%, in %.0f minutes",
				limit, seeds, near, covered, errors[0], errors[seeds-1], errors[seeds/2], minutes[seeds/2])
			if 20*covered < 19*seeds || near < (test.near*seeds+10)/20 {
				t.Errorf("want %d of 20 near the limit, and 19 intervals that hold it", test.near)
			}
		})
	}
}
