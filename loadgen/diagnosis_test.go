package loadgen_test

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

var diagnosisSeeds = flag.Int("diagnosis-seeds", 0, "run every scenario of the diagnosis with this many seeds")

// A scenario has one illness, or none. Its servers are simulators at about the pace of real ones.
type scenario struct {
	name    string
	cause   loadgen.Cause
	servers []sim.Options
	load    loadgen.Config
}

func lengths(isl, osl string) traffic.Class {
	var c traffic.Class
	c.ISL, _ = traffic.Parse[int](isl)
	c.OSL, _ = traffic.Parse[int](osl)
	return c
}

func scenarios() (all []scenario) {
	const ms = time.Millisecond
	var (
		fixed  = traffic.Mix{lengths("128", "40")}
		varied = traffic.Mix{lengths("lognormal(median=128, p90=400)", "uniform(10, 70)")}
		long   = traffic.Mix{lengths("uniform(3000, 5000)", "uniform(30, 70)")}
		chats  = traffic.Mix{lengths("uniform(900, 1100)", "uniform(6, 14)")}
		shared = traffic.Mix{lengths("64", "uniform(10, 30)")}
	)
	chats[0].Turns, shared[0].SystemLen = traffic.Fixed(5), 2000
	closed := func(mix traffic.Mix, streams, requests int) loadgen.Config {
		return loadgen.Config{Workload: mix, Concurrency: streams, Requests: requests}
	}
	open := func(mix traffic.Mix, rate float64, requests int) loadgen.Config {
		return loadgen.Config{Workload: mix, Rate: rate, Requests: requests}
	}
	// add makes one scenario that reads the server's metrics and, if the client can tell alone, one that does not.
	add := func(cause loadgen.Cause, name string, alone bool, load loadgen.Config, servers ...sim.Options) {
		for i := range servers {
			servers[i].Timing = cmp.Or(servers[i].Timing,
				sim.Timing{Overhead: 2 * ms, Step: 10 * ms, PerSequence: 50 * time.Microsecond, PerPromptToken: 25 * time.Microsecond})
		}
		name = cmp.Or(string(cause), "healthy") + "/" + name
		all = append(all, scenario{name + "/metrics", cause, servers, load})
		if load.NoMetrics = true; alone {
			all = append(all, scenario{name + "/alone", cause, servers, load})
		}
	}
	type server = sim.Options
	add(loadgen.CauseQueueing, "closed", true, closed(fixed, 12, 36), server{MaxBatch: 4})
	add(loadgen.CauseQueueing, "open", true, open(varied, 16, 48), server{MaxBatch: 4})
	add(loadgen.CausePrefillInterference, "closed", true, closed(long, 6, 24), server{PrefillChunk: -1})
	add(loadgen.CausePrefillInterference, "long", false, closed(traffic.Mix{lengths("500", "uniform(10, 30)")}, 3, 10),
		server{Timing: sim.Timing{Step: 30 * ms, PerPromptToken: 800 * time.Microsecond}})
	add(loadgen.CausePrefillInterference, "open", true, open(long, 5, 30), server{PrefillChunk: -1})
	add(loadgen.CauseKVPressure, "closed", true, closed(traffic.Mix{lengths("16", "uniform(80, 120)")}, 8, 24), server{KVTokens: 450})
	add(loadgen.CauseCacheMisses, "prefix", true, closed(shared, 2, 16), server{CacheTokens: -1, Dialect: sim.VLLM})
	add(loadgen.CauseCacheMisses, "unreported", true, closed(chats, 1, 5), server{CacheTokens: -1, Quirks: []sim.Quirk{sim.NoUsage}})
	add(loadgen.CauseImbalance, "url", true, closed(varied, 8, 40), server{}, server{Speed: 0.5})
	add(loadgen.CauseImbalance, "slow-worker", true, open(varied, 16, 48), server{Workers: 3, SlowWorker: 2})
	add(loadgen.CauseImbalance, "busy-worker", false, open(varied, 30, 120), server{Workers: 2, BusyWorker: 6})
	add(loadgen.CauseOutsideTheEngine, "delay", false, closed(varied, 8, 24), server{Delay: 700 * ms})
	add(loadgen.CauseOutage, "hang", true, closed(varied, 8, 40), server{OutageAfter: time.Second, Outage: 2 * time.Second})
	add(loadgen.CauseOutage, "errors", true, open(varied, 16, 80), server{OutageAfter: time.Second, Outage: 2 * time.Second, Fault: sim.Unavailable})

	add("", "closed", true, closed(fixed, 12, 60), server{})
	add("", "closed-varied", true, closed(varied, 12, 60), server{})
	add("", "open", true, open(varied, 16, 48), server{})
	add("", "long-ttft", true, closed(varied, 12, 48), server{Timing: sim.Timing{Overhead: 400 * ms, Step: 10 * ms}})
	add("", "chunked", true, open(long, 1.5, 12), server{PrefillChunk: 256})
	add("", "conversations", true, closed(chats, 2, 6), server{})
	add("", "prefix", true, closed(shared, 4, 40), server{})
	add("", "speculative", true, closed(varied, 8, 80), server{AcceptLength: 2.5})
	add("", "urls", true, closed(varied, 12, 60), server{}, server{}, server{})
	add("", "workers", true, open(varied, 20, 60), server{Workers: 3})
	return all
}

func (s scenario) run(t *testing.T, seed int) *loadgen.Result {
	cfg := s.load
	cfg.Seed, cfg.MaxErrorRate = int64(seed), 1
	for i, opts := range s.servers {
		opts.Dialect = cmp.Or(opts.Dialect, sim.Dialects()[seed%len(sim.Dialects())])
		if server := simulate(t, opts); i == 0 {
			cfg.URL = server.URL
		} else {
			cfg.OtherURLs = append(cfg.OtherURLs, server.URL)
		}
	}
	res, err := loadgen.Run(t.Context(), cfg)
	if res == nil {
		t.Errorf("%s: %v", s.name, err)
		return new(loadgen.Result)
	}
	return res
}

func firstCause(res *loadgen.Result) loadgen.Cause {
	if len(res.Diagnosis) == 0 {
		return ""
	}
	return res.Diagnosis[0].Cause
}

// docs/reference/warnings.md has the command. The seeds take the five dialects in turn.
func TestDiagnosisOverManySeeds(t *testing.T) {
	if *diagnosisSeeds == 0 {
		t.Skip("it takes minutes and a quiet machine: give -diagnosis-seeds 20 -parallel 10 -timeout 30m")
	}
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			var right atomic.Int64
			t.Cleanup(func() {
				fmt.Printf("%-40s %d of %d\n", s.name, right.Load(), *diagnosisSeeds)
				if 20*int(right.Load()) < 19**diagnosisSeeds {
					t.Fail()
				}
			})
			for seed := range *diagnosisSeeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					t.Parallel()
					if res := s.run(t, seed); firstCause(res) == s.cause {
						right.Add(1)
					} else {
						fmt.Printf("  %s, seed %d: %.120q\n", s.name, seed, res.Diagnosis)
					}
				})
			}
		})
	}
}

// A busy machine can add a cause, such as a delay outside the engine, but cannot hide these.
func TestEachIllnessIsNamed(t *testing.T) {
	quick := map[string]string{
		"queueing/closed/metrics":           "--max-num-seqs",
		"prefill_interference/long/metrics": "--enable-chunked-prefill",
		"kv_pressure/closed/metrics":        "--gpu-memory-utilization",
		"cache_misses/prefix/metrics":       "--enable-prefix-caching",
		"imbalance/slow-worker/metrics":     "route by load",
		"outside_the_engine/delay/metrics":  "--api-server-count",
		"outage/errors/metrics":             "log",
	}
	var runs sync.WaitGroup
	for _, s := range scenarios() {
		advice, chosen := quick[s.name]
		if !chosen {
			continue
		}
		delete(quick, s.name)
		runs.Go(func() {
			res := s.run(t, 0)
			at := slices.IndexFunc(res.Diagnosis, func(d loadgen.Diagnosis) bool { return d.Cause == s.cause })
			if at < 0 || !strings.Contains(res.Diagnosis[at].Advice, advice) || !strings.Contains(res.Summary(), string(s.cause)) {
				t.Errorf("%s: want the cause, and %q in its advice:\n%s", s.name, advice, res.Summary())
			}
			if read, _ := throughFile(t, res); !slices.Equal(read.Diagnosis, res.Diagnosis) {
				t.Errorf("%s: the file has %v, want %v", s.name, read.Diagnosis, res.Diagnosis)
			}
		})
	}
	runs.Wait()
	if len(quick) > 0 {
		t.Errorf("these scenarios are gone: %v", quick)
	}
}

func TestAMergeKeepsWhatHalfOfTheShardsFound(t *testing.T) {
	cfg := loadgen.Config{URL: newStub(t, takes(0)).URL, Workload: indexed, Concurrency: 3, Requests: 6, Salt: "s"}
	shards, _ := runShards(t, cfg, 3)
	queue := loadgen.Diagnosis{Cause: loadgen.CauseQueueing, Evidence: "a queue", Advice: "more slots"}
	shards["0.json"].Diagnosis = []loadgen.Diagnosis{queue, {Cause: loadgen.CauseKVPressure}}
	shards["1.json"].Diagnosis, shards["2.json"].Diagnosis = nil, []loadgen.Diagnosis{queue}
	merged, err := loadgen.Merge(overlapping(shards))
	if err != nil {
		t.Fatal(err)
	}
	if queue.Evidence = "in shard 2/3, a queue"; !slices.Equal(merged.Diagnosis, []loadgen.Diagnosis{queue}) {
		t.Errorf("got %v, want %v", merged.Diagnosis, queue)
	}
	if _, file := throughFile(t, shards["1.json"]); gjson.GetBytes(file, "loadgen.diagnosis").Raw != "[]" {
		t.Error("a result with no diagnosis must save an empty list")
	}
}
