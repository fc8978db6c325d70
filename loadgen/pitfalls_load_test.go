package loadgen_test

import (
	"context"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// The reported pitfalls that concern what is sent, and when. Two more need a process of their
// own, and are in internal/cli: a paused client, and a limit on descriptors.

// answerTogether returns a hook that answers no request to generate until n have arrived.
func answerTogether(t *testing.T, n int64) func(sim.Request) {
	var arrived atomic.Int64
	full := make(chan struct{})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return func(r sim.Request) {
		if !r.Generates {
			return
		}
		if arrived.Add(1) == n {
			close(full)
		}
		select {
		case <-full:
		case <-ctx.Done():
			t.Errorf("the server never had %d requests at once", n)
		}
	}
}

// mostAtOnce counts the records that were open together.
func mostAtOnce(records []loadgen.Record) (most int) {
	for _, r := range records {
		open := 0
		for _, other := range records {
			if !other.Start.After(r.Start) && other.End.After(r.Start) {
				open++
			}
		}
		most = max(most, open)
	}
	return most
}

// countingServer returns a tokenizer, and a simulator that counts as it does.
func countingServer(t *testing.T) (*tokenizer.Tokenizer, sim.Options) {
	t.Helper()
	tok := smallTokenizer(t)
	return tok, sim.Options{Tokenizer: sim.Counting(tok, tokenizer.ChatOptions{})}
}

func TestPitfallOneSeedAgainstAPrefixCache(t *testing.T) {
	url := simulate(t, sim.Options{}).URL
	tr := trial{config: loadgen.Config{URL: url, Workload: loadgen.Synthetic{ISL: 65, OSL: 2}, Seed: 7, Warmup: 4}}
	first, second := tr.run(t), tr.run(t)
	first.is("hits after warm-up", first.figure("cache_hit_rate"), 0)
	second.is("hits on a rerun", []any{second.figure("cache_hit_rate"), second.doubts()}, "[0 []]")

	tr.config.Salt = first.Settings.Salt
	o := tr.run(t)
	o.is("hits with the same salt", []any{o.Tokens.Cached, o.doubts()}, "[256 [prefix_cache_hit]]")
}

func TestPitfallPromptsThatGrowOnTheServer(t *testing.T) {
	tok, server := countingServer(t)
	server.ContextLength = 4096
	for _, ids := range []bool{false, true} {
		o := trial{server, loadgen.Config{Workload: loadgen.Synthetic{Tokenizer: tok, ISL: 4090, OSL: 6, TokenIDs: ids}}}.run(t)
		o.is("a prompt that just fits", []any{o.err, o.InputTokens, o.doubts()}, "[<nil> 16360 []]")
	}
	o := trial{server: server}.run(t)
	o.is("a prompt that was miscounted", []any{o.InputTokens > 80, o.doubts()}, "[true [isl_mismatch]]")
}

func TestPitfallTheMeaningOfRangeRatio(t *testing.T) {
	o := trial{config: loadgen.Config{Workload: loadgen.Synthetic{ISL: 20, OSL: 10, RangeRatio: 0.8}, Requests: 100, Concurrency: 4}}.run(t)
	o.is("the saved bounds", o.saved().Get("loadgen.config.workload.[min_isl,isl,min_osl,osl]"), "[16,20,8,10]")
	o.is("the real ones", []int64{o.InputLength.Min(), o.InputLength.Max(), o.OutputLength.Min(), o.OutputLength.Max()}, "[16 20 8 10]")
}

func TestPitfallSpeculationWithoutATemplate(t *testing.T) {
	tok, server := countingServer(t)
	server.Dialect, server.AcceptLength = sim.TRTLLM, 2.5
	bodies := requestBodies(&server)
	o := trial{server, loadgen.Config{Workload: loadgen.Synthetic{Tokenizer: tok, ISL: 64, OSL: 11, ChatTemplate: true}, NoMetrics: true}}.run(t)
	o.is("the prompt's start", bodies()[0].Get("prompt").Str[:12], "<|im_start|>")
	o.is("input tokens, and the acceptance length in the stream", []any{o.InputTokens, o.figure("accept_length")}, "[256 2.5]")
}

func TestPitfallUnlikeWorkLooksAlike(t *testing.T) {
	o := trial{sim.Options{Fault: sim.ShortOutput}, loadgen.Config{API: loadgen.Chat}}.run(t)
	o.is("the saved API and real length", o.saved().Get("[loadgen.config.api,total_output_tokens,completed]"), `["chat",32,4]`)
}

func TestPitfallABurstAfterWarmUp(t *testing.T) {
	// The server holds the first request until the third, a measured one, has arrived.
	hold := answerTogether(t, 2)
	var arrived atomic.Int64
	server := sim.Options{OnRequest: func(r sim.Request) {
		if r.Generates && arrived.Add(1) != 2 {
			hold(r)
		}
	}}
	o := trial{server, loadgen.Config{Concurrency: 2, Warmup: 2}}.run(t)
	o.is("measured, and records", []int{o.Completed, len(o.records)}, []int{4, 6})
	o.is("a warm-up request ended after measuring began", slices.ContainsFunc(o.records, func(r loadgen.Record) bool {
		return r.Warmup && r.End.After(o.Start)
	}), true)
}

func TestPitfallWarmUpIgnoresTheLimit(t *testing.T) {
	server := sim.Options{Timing: sim.Timing{Overhead: 2 * time.Millisecond}}
	for _, rate := range []float64{0, 100_000} {
		o := trial{server, loadgen.Config{Concurrency: 4, Warmup: 40, Rate: rate}}.run(t)
		o.is("records, and whether the limit held", []any{len(o.records), mostAtOnce(o.records) <= 4}, "[44 true]")
	}
}

// Of three requests on two streams, the last runs alone, so the steady rate is nearly twice the whole run's.
func TestPitfallRampsLowerTheThroughput(t *testing.T) {
	t.Parallel()
	var steady, whole float64
	for step := 10 * time.Millisecond; step < time.Second; step *= 4 { // slower, until the machine's pauses do not matter
		server := sim.Options{Timing: sim.Timing{Overhead: 5 * step, Step: step}}
		o := trial{server, loadgen.Config{Concurrency: 2, Requests: 5}}.run(t)
		steady, _ = o.Figure("steady_output_throughput")
		sustained := 2 * 16 / (o.E2EL.Mean() / float64(time.Second))
		if whole = o.OutputThroughput(); steady > 1.1*whole && math.Abs(steady/sustained-1) < 0.1 {
			return
		}
	}
	t.Errorf("%v tokens/s at steady load and %v over the whole run, want what two streams sustain, and less", steady, whole)
}

func TestPitfallPeakConcurrencyByTheSecond(t *testing.T) {
	o := trial{config: loadgen.Config{Requests: 3}}.run(t)
	o.is("the peak of three requests in a row", o.Client.PeakConcurrency, 1)
}

func TestPitfallAHiddenConnectionLimit(t *testing.T) {
	const streams = 600 // above the pools of aiohttp and fasthttp
	onBothReadPaths(t, "all at once", trial{config: loadgen.Config{Concurrency: streams, Requests: streams}}, func(t *testing.T, tr trial) {
		tr.server.OnRequest = answerTogether(t, streams)
		o := tr.run(t)
		o.is("completed, and the peak", []int{o.Completed, o.Client.PeakConcurrency}, []int{streams, streams})
	})
}

func TestPitfallStaleConnectionsAsServerErrors(t *testing.T) {
	onBothReadPaths(t, "stale", trial{server: sim.Options{Fault: sim.Stale}}, func(t *testing.T, tr trial) {
		o := tr.run(t)
		o.is("completed, failed, and requests served", []int{o.Completed, o.Failed, o.server.Requests()}, []int{4, 0, 4})
		o.is("redials are counted", o.Client.Redials > 0, true)
	})
}

func TestPitfallAConnectionForEachRequest(t *testing.T) {
	tr := trial{config: loadgen.Config{Concurrency: 4, Requests: 400, NoMetrics: true}}
	onBothReadPaths(t, "reuse", tr, func(t *testing.T, tr trial) {
		o := tr.run(t)
		// Four for the load and one for the model list, unless a long pause lets some expire.
		o.is("connections are few", o.server.Connections() < 20, true)
	})
}
