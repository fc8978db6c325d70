package loadgen_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

func takes(d time.Duration) func(context.Context, string) int {
	return func(context.Context, string) int {
		time.Sleep(d)
		return http.StatusOK
	}
}

// every calls fault for every nth request, and answers the others at once.
func every(n int64, fault func(context.Context) int) func(context.Context, string) int {
	var seen atomic.Int64
	return func(ctx context.Context, _ string) int {
		if seen.Add(1)%n == 0 {
			return fault(ctx)
		}
		return http.StatusOK
	}
}

func hang(ctx context.Context) int { return holdUntil(ctx, nil) }

func holdThenDrop(d time.Duration) func(context.Context) int {
	return func(context.Context) int {
		time.Sleep(d)
		panic(http.ErrAbortHandler)
	}
}

// subtests run several at a time. These mostly sleep, and t.Parallel allows only one for each core.
type subtests struct {
	errgroup.Group
	t *testing.T
}

func together(t *testing.T) *subtests {
	all := &subtests{t: t}
	all.SetLimit(8)
	return all
}

func (s *subtests) run(name string, test func(*testing.T)) {
	s.Go(func() error {
		s.t.Run(name, test)
		return nil
	})
}

func (s *subtests) wait() { _ = s.Wait() }

func clausesHold(res *loadgen.Result) bool {
	return !slices.ContainsFunc(res.SLO, func(c loadgen.Clause) bool { return !c.Held })
}

func TestArrivalsThatWereNeverSentCountAgainstTheServer(t *testing.T) {
	t.Parallel()
	res := runValid(t, loadgen.Config{
		URL: newStub(t, takes(100*time.Millisecond)).URL, Workload: indexed, Rate: 100, Concurrency: 4, Duration: 2 * time.Second,
		Goodput: loadgen.Limits{TTFT: 200 * time.Millisecond}, SLO: "p99_ttft<=200ms",
	})
	good, _ := res.Figure("good_rate")
	if res.Completed+res.Dropped != 200 || res.Dropped < 100 || good > 0.2 || clausesHold(res) || !res.Warned("overloaded") {
		t.Errorf("%d completed, %d dropped, good rate %g, %v, %v", res.Completed, res.Dropped, good, res.SLO, res.Warnings)
	}
}

func TestAnAbsurdRateIsStillAccountedFor(t *testing.T) {
	t.Parallel()
	res, _ := loadgen.Run(t.Context(), loadgen.Config{
		URL: newStub(t, nil).URL, Workload: indexed, Rate: 1e10, Burstiness: math.Inf(1), Concurrency: 1, Duration: 100 * time.Millisecond,
	})
	if due := res.Completed + res.Dropped; due != 1e9 {
		t.Errorf("%d requests are accounted for, want 1e9", due)
	}
}

func TestARequestThatWasHeldAndDroppedHasFailed(t *testing.T) {
	t.Parallel()
	server := newStub(t, every(5, holdThenDrop(300*time.Millisecond)))
	res := runValid(t, loadgen.Config{URL: server.URL, Workload: indexed, Requests: 20, MaxErrorRate: 1, SLO: "p99_ttft<=250ms"})
	if prompts, _ := server.seen(); res.Failed != 4 || len(prompts) != 20 || clausesHold(res) {
		t.Errorf("%d failed, the server saw %d, %v", res.Failed, len(prompts), res.SLO)
	}
}

func TestTimeoutsAreInThePercentiles(t *testing.T) {
	t.Parallel()
	res := runValid(t, loadgen.Config{
		URL: newStub(t, every(25, hang)).URL, Workload: indexed, Requests: 100, Concurrency: 4,
		Timeout: 2 * time.Second, MaxErrorRate: 0.05, SLO: "p99_ttft<1.9s",
	})
	if saved, _ := res.Figure("p99_ttft"); res.Failed != 4 || clausesHold(res) || saved >= 2000 {
		t.Errorf("%d failed, the saved p99 is %v ms, %v", res.Failed, saved, res.SLO)
	}
}

func TestAHangIsMarkedAndDoesNotShortenTheRun(t *testing.T) {
	t.Parallel()
	all := together(t)
	defer all.wait()
	for name, cfg := range map[string]loadgen.Config{
		"a trace": {Workload: planned{Script: sendIndex, Sessions: 50, Arrival: func(i int) time.Duration {
			return time.Duration(i) * 50 * time.Millisecond
		}}},
		"a rate":        {Workload: indexed, Rate: 20},
		"a closed loop": {Workload: indexed, Concurrency: 2},
	} {
		all.run(name, func(t *testing.T) {
			var seen atomic.Int64
			cfg.URL = newStub(t, func(ctx context.Context, _ string) int {
				if seen.Add(1) > 8 {
					return hang(ctx)
				}
				return http.StatusOK
			}).URL
			cfg.Duration, cfg.Grace, cfg.SLO = 3*time.Second, 200*time.Millisecond, "p99_ttft<=1s"
			res := runValid(t, cfg)
			if res.Completed != 8 || res.Duration < 3*time.Second || clausesHold(res) || !res.Warned("stalled") && !res.Warned("client_bound") {
				t.Errorf("%d completed in %v, %v, %v", res.Completed, res.Duration, res.SLO, res.Warnings)
			}
			if res.Warned("overloaded") != (cfg.Rate > 0) {
				t.Errorf("got the warnings %v", res.Warnings)
			}
		})
	}
}

func TestASlowClassIsNoStall(t *testing.T) {
	t.Parallel()
	server := newStub(t, func(ctx context.Context, prompt string) int {
		if prompt == "1" || prompt == "3" {
			return takes(1200*time.Millisecond)(ctx, prompt)
		}
		return http.StatusOK
	})
	workload := indexed
	workload.Classes, workload.ClassOf = []loadgen.Class{{Name: "a"}, {Name: "b"}}, func(index int, _ bool) int { return index % 2 }
	if res := runValid(t, loadgen.Config{URL: server.URL, Workload: workload, Requests: 4}); res.Warned("stalled") {
		t.Errorf("got %v", res.Timeline.Stalls)
	}
}

func TestAGrowingBacklogMeetsNoLatencyObjective(t *testing.T) {
	t.Parallel()
	slots := make(chan struct{}, 2)
	server := newStub(t, func(ctx context.Context, prompt string) int {
		slots <- struct{}{}
		defer func() { <-slots }()
		return takes(40*time.Millisecond)(ctx, prompt)
	})
	res := runValid(t, loadgen.Config{URL: server.URL, Workload: indexed, Rate: 80, Requests: 160, SLO: "p99_ttft<=1m"})
	if !res.Warned("overloaded") || clausesHold(res) {
		t.Errorf("%v, %v", res.SLO, res.Warnings)
	}
}

func TestAConcurrencyThatTooFewRequestsCannotReachIsMarked(t *testing.T) {
	for requests, want := range map[int]bool{16: true, 31: true, 32: false} {
		res := runValid(t, loadgen.Config{URL: newStub(t, nil).URL, Workload: indexed, Concurrency: 32, Requests: requests})
		if res.Warned("concurrency_not_reached") != want {
			t.Errorf("%d requests drew the warnings %v", requests, res.Warnings)
		}
	}
}

func TestSteadyThroughputIsNoMoreThanTheServerSustains(t *testing.T) {
	t.Parallel()
	all := together(t)
	defer all.wait()
	const streams, tokens, overhead, step = 8, 16, 160 * time.Millisecond, 10 * time.Millisecond
	most := streams * tokens / (overhead + tokens*step).Seconds()
	for _, requests := range []int{8, 12, 16, 24} {
		all.run(fmt.Sprint(requests), func(t *testing.T) {
			o := trial{sim.Options{Timing: sim.Timing{Overhead: overhead, Step: step}}, loadgen.Config{Concurrency: streams, Requests: requests}}.run(t)
			if steady, _ := o.Figure("steady_output_throughput"); steady > 1.08*most {
				t.Errorf("%d requests show %.0f tokens/s, where the server sustains %.0f", requests, steady, most)
			}
		})
	}
}

// restartable serves on one address, and can be stopped and started again.
type restartable struct {
	address string
	server  *httptest.Server
}

func (r *restartable) start(t *testing.T, handler http.Handler) {
	listener, err := net.Listen("tcp", r.address)
	if err != nil {
		t.Error(err)
		return
	}
	r.address, r.server = listener.Addr().String(), &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	r.server.Start()
	t.Cleanup(r.server.Close)
}

func TestASoakOutlivesARestart(t *testing.T) {
	t.Parallel()
	all := together(t)
	defer all.wait()
	for _, returns := range []bool{true, false} {
		all.run(fmt.Sprint("returns=", returns), func(t *testing.T) {
			routes, host := (&stub{before: takes(10 * time.Millisecond)}).routes(), restartable{address: "127.0.0.1:0"}
			host.start(t, routes)
			var restart sync.WaitGroup
			var once sync.Once
			var last loadgen.Record
			res, err := loadgen.Run(t.Context(), loadgen.Config{
				URL: host.server.URL, Workload: indexed, Concurrency: 16, Duration: 5 * time.Second, MaxErrorRate: 0.9, NoMetrics: true,
				OnRecord: func(r loadgen.Record) {
					last = r
					once.Do(func() {
						restart.Go(func() {
							time.Sleep(300 * time.Millisecond)
							host.server.Close()
							if time.Sleep(2 * time.Second); returns {
								host.start(t, routes)
							}
						})
					})
				},
			})
			restart.Wait()
			if (err == nil) != returns || last.OK() != returns || !returns && !strings.Contains(err.Error(), "was down when the run ended") {
				t.Errorf("the last request ended with %q, and the run with %v", last.Error, err)
			}
			if res.Failed == 0 || res.Failed > 200 || len(res.Timeline.Stalls) == 0 && !res.Warned("client_bound") {
				t.Errorf("%d requests failed, with the stalls %v", res.Failed, res.Timeline.Stalls)
			}
		})
	}
}

func TestStragglersThatTimeOutLastAreNoOutage(t *testing.T) {
	t.Parallel()
	var seen atomic.Int64
	server := newStub(t, func(ctx context.Context, prompt string) int {
		if n := seen.Add(1); n <= 30 && n%5 == 0 { // over a second and a quarter
			return hang(ctx)
		}
		return takes(0)(ctx, prompt)
	})
	res, err := loadgen.Run(t.Context(), loadgen.Config{
		URL: server.URL, Workload: indexed, Rate: 20, Burstiness: math.Inf(1), Duration: 2 * time.Second, Timeout: 2 * time.Second, MaxErrorRate: 0.5,
	})
	if err != nil || res.Failed != 6 {
		t.Errorf("%d failed, and the run ended with %v", res.Failed, err)
	}
}

func TestStreamsThatHadHungWhenCutOffAreMarked(t *testing.T) {
	t.Parallel()
	for fault, marked := range map[string]bool{"stall": true, "": false} {
		server := loadgentest.NewServer(t, loadgentest.Options{ITL: 10 * time.Millisecond, Fault: fault})
		res, _ := loadgen.Run(t.Context(), loadgen.Config{
			URL: server.URL, Workload: loadgen.Synthetic{ISL: 8, OSL: map[bool]int{true: 8, false: 4096}[marked]},
			Concurrency: 4, Duration: 2 * time.Second, Grace: time.Second,
		})
		if res.Cancelled != 4 || res.Warned("streams_hung") != marked {
			t.Errorf("with the fault %q, %d were cancelled: %v", fault, res.Cancelled, res.Warnings)
		}
	}
}

// faultyServer returns a server that misbehaves at random.
func faultyServer(t *testing.T, random *rand.Rand) *stub {
	faults := []func(context.Context) int{
		hang, holdThenDrop(0), holdThenDrop(30 * time.Millisecond),
		func(context.Context) int { return http.StatusServiceUnavailable },
	}
	seed, share, service := random.Uint64(), random.Float64()/3, time.Duration(random.IntN(30))*time.Millisecond
	var seen atomic.Uint64
	return newStub(t, func(ctx context.Context, prompt string) int {
		if own := rand.New(rand.NewPCG(seed, seen.Add(1))); own.Float64() < share {
			return faults[own.IntN(len(faults))](ctx)
		}
		return takes(service)(ctx, prompt)
	})
}

// randomLoad returns a run, and how many requests are due in it, or 0 if the server's pace decides that.
func randomLoad(random *rand.Rand) (cfg loadgen.Config, due int) {
	const duration, count = 300 * time.Millisecond, 60
	cfg = loadgen.Config{
		Workload: indexed, Seed: random.Int64(), Salt: "s", Concurrency: 3 + random.IntN(6),
		Timeout: 400 * time.Millisecond, MaxErrorRate: 1, NoMetrics: true,
	}
	if random.IntN(2) == 0 {
		cfg.Workload = planned{Request: func(index int, _ bool) loadgen.Request {
			return loadgen.Request{Prompt: loadgen.Text{fmt.Sprint("m ", index)}, OutputTokens: 3}
		}}
	}
	if random.IntN(2) == 0 {
		cfg.Dial = new(net.Dialer).DialContext
	}
	cfg.Duration, cfg.Grace = duration, time.Duration(random.IntN(2))*10*time.Millisecond
	switch random.IntN(5) {
	case 0:
		return cfg, 0
	case 1:
		cfg.Duration, cfg.Requests = 0, count
	case 2:
		cfg.Rate, cfg.Concurrency = count/duration.Seconds(), 0
	case 3:
		cfg.Rate, cfg.Burstiness = count/duration.Seconds(), 0.5
	case 4: // half of this trace lies beyond the end, and is never due
		cfg.Workload = planned{Script: sendIndex, Sessions: 2 * count, Arrival: func(i int) time.Duration {
			return time.Duration(i) * duration / count
		}}
	}
	return cfg, count
}

func TestEveryRequestIsAccountedFor(t *testing.T) {
	t.Parallel()
	all := together(t)
	defer all.wait()
	for seed := range uint64(40) {
		all.run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			server := faultyServer(t, random)
			cfg, due := randomLoad(random)
			cfg.URL = server.URL
			shards, records := runShards(t, cfg, 1+random.IntN(3))
			res, err := loadgen.Merge(overlapping(shards))
			if err != nil && !errors.Is(err, loadgen.ErrInvalid) {
				t.Fatal(err)
			}

			var completed, failed, cancelled, dropped int
			prompts, _ := server.seen()
			indexes := map[int]bool{}
			for _, r := range records {
				prompt := fmt.Sprint("m ", r.Session)
				before := len(prompts)
				prompts = slices.DeleteFunc(prompts, func(p string) bool { return p == prompt })
				least, most := 1, 1 // times that the server may have seen it
				switch {
				case r.Dropped:
					dropped, least, most = dropped+1, 0, 0
				case r.Cancelled: // it may be on its way still
					cancelled, least = cancelled+1, 0
				case r.Error == loadgen.KindTimeout:
					failed, least = failed+1, 0
				case r.Error != "":
					failed++
				default:
					completed++
				}
				if seen := before - len(prompts); seen < least || seen > most || indexes[r.Index] {
					t.Errorf("the server saw %+v %d times", r, seen)
				}
				indexes[r.Index] = true
			}
			got, want := [4]int{res.Completed, res.Failed, res.Cancelled, res.Dropped}, [4]int{completed, failed, cancelled, dropped}
			if got != want || due > 0 && len(records) != due || len(prompts) > 0 {
				t.Errorf("%d were due; the result counts %v, the records %v, and the server also saw %q", due, got, want, prompts)
			}
		})
	}
}

// BenchmarkFalseAlarms counts the healthy runs, of 100 seeds, that draw a mark on the load.
func BenchmarkFalseAlarms(b *testing.B) {
	const slots, service, requests = 2, 80 * time.Millisecond, 200
	marked := func(load, burstiness float64, seed int64) bool {
		taken := make(chan struct{}, slots)
		server := httptest.NewServer((&stub{before: func(ctx context.Context, prompt string) int {
			taken <- struct{}{}
			defer func() { <-taken }()
			return takes(service)(ctx, prompt)
		}}).routes())
		defer server.Close()
		res, err := loadgen.Run(b.Context(), loadgen.Config{
			URL: server.URL, Workload: indexed, Requests: requests, NoMetrics: true,
			Rate: load * slots / service.Seconds(), Burstiness: burstiness, Seed: seed,
		})
		return err != nil || res.Dropped > 0 || slices.ContainsFunc([]string{"overloaded", "stalled", "concurrency_not_reached"}, res.Warned)
	}
	for _, load := range []float64{0.5, 0.8} {
		for _, burstiness := range []float64{1, 0.25} {
			b.Run(fmt.Sprintf("load=%g/burstiness=%g", load, burstiness), func(b *testing.B) {
				var alarms atomic.Int64
				var runs errgroup.Group
				runs.SetLimit(34)
				for seed := range int64(100) {
					runs.Go(func() error {
						if marked(load, burstiness, seed) {
							alarms.Add(1)
						}
						return nil
					})
				}
				_ = runs.Wait() // none fails
				b.ReportMetric(float64(alarms.Load()), "alarms")
			})
		}
	}
}
