package sim

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const ms = time.Millisecond

// A visit is a request, and the times of its first and last token.
type visit struct {
	arrives     time.Duration
	prompt      []int
	output      int
	first, last time.Duration
	cached      int
}

// schedule runs the engine's model with no clock at all, and fills in the visits' outcomes.
func schedule(t *testing.T, opts Options, visits []visit) {
	t.Helper()
	opts, err := opts.withDefaults()
	if err != nil {
		t.Fatal(err)
	}
	e, epoch := newEngine(&opts, new(outage)), time.Now()
	e.outage.from, e.outage.to = epoch.Add(opts.OutageAfter), epoch.Add(opts.OutageAfter+opts.Outage)
	sequences := map[*sequence]*visit{}
	for i, v := range visits {
		sequences[e.submit(epoch.Add(v.arrives), v.prompt, "", v.output)] = &visits[i]
	}
	for clock, busy := e.plan(epoch); busy; clock, busy = e.plan(clock) {
		e.deliver(clock)
		for seq, v := range sequences {
			if len(seq.progress) > 0 {
				<-seq.progress
				if v.last, v.cached = clock.Sub(epoch), seq.cached; seq.steps.Load() == 1 {
					v.first = v.last
				}
			}
		}
	}
}

func tokens(from, n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = from + i
	}
	return ids
}

func TestSchedule(t *testing.T) {
	const us = time.Microsecond
	short := func(i int) []int { return tokens(i*100, 1) }
	for name, test := range map[string]struct {
		opts Options
		want []visit
	}{
		"a lone request": {Options{Timing: Timing{Overhead: 5 * ms, Step: ms, PerSequence: ms, PerPromptToken: 10 * us}}, []visit{
			{arrives: ms, prompt: tokens(0, 1000), output: 11, first: 17 * ms, last: 37 * ms},
		}},
		"a batch is slower for each": {Options{Timing: Timing{Step: ms, PerSequence: ms}}, []visit{
			{prompt: short(1), output: 11, first: ms, last: 31 * ms},
			{prompt: short(2), output: 11, first: ms, last: 31 * ms},
		}},
		"a long context is slower": {Options{Timing: Timing{PerContextToken: us}}, []visit{
			{prompt: tokens(0, 999), output: 3, last: 2001 * us},
		}},
		"a full batch queues the rest": {Options{Timing: Timing{Step: ms}, MaxBatch: 1}, []visit{
			{prompt: short(1), output: 5, first: ms, last: 5 * ms},
			{prompt: short(2), output: 5, first: 6 * ms, last: 10 * ms},
		}},
		"a long prompt is taken in slices, which stall the others": {Options{Timing: Timing{Step: ms, PerPromptToken: us}}, []visit{
			{prompt: short(1), output: 2, first: 1001 * us, last: 10193 * us},
			{arrives: ms, prompt: tokens(0, 10_000), output: 1, first: 13001 * us, last: 13001 * us},
		}},
		"an unchunked prompt stalls the others for all of its length": {Options{Timing: Timing{Step: ms, PerPromptToken: us}, PrefillChunk: -1}, []visit{
			{prompt: short(1), output: 2, first: 1001 * us, last: 12001 * us},
			{arrives: ms, prompt: tokens(0, 10_000), output: 1, first: 12001 * us, last: 12001 * us},
		}},
		"a full KV cache preempts the newest, which is then computed again": {Options{Timing: Timing{Step: ms, PerPromptToken: us}, KVTokens: 25}, []visit{
			{prompt: tokens(0, 10), output: 10, first: 1020 * us, last: 10020 * us},
			{prompt: tokens(100, 10), output: 5, first: 1020 * us, last: 12033 * us},
		}},
		"a prompt that does not fit waits, and a lone one always fits": {Options{Timing: Timing{Step: ms}, KVTokens: 5}, []visit{
			{prompt: tokens(0, 10), output: 3, first: ms, last: 3 * ms},
			{prompt: tokens(100, 10), output: 3, first: 4 * ms, last: 6 * ms},
		}},
		"a delay and an outage are not scaled": {Options{Timing: Timing{Step: 2 * ms}, Speed: 2, Delay: 5 * ms, OutageAfter: 7 * ms, Outage: 100 * ms}, []visit{
			{prompt: short(1), output: 4, first: 6 * ms, last: 109 * ms},
		}},
		"cached tokens cost nothing": {Options{Timing: Timing{PerPromptToken: ms}}, []visit{
			{prompt: tokens(0, 40), output: 1, first: 40 * ms, last: 40 * ms},
			{arrives: 100 * ms, prompt: tokens(0, 64), output: 1, first: 132 * ms, last: 132 * ms, cached: 32},
			{arrives: 200 * ms, prompt: tokens(0, 64), output: 1, first: 216 * ms, last: 216 * ms, cached: 48},
			{arrives: 300 * ms, prompt: tokens(16, 32), output: 1, first: 332 * ms, last: 332 * ms},
		}},
		"speculation saves steps, and speed divides": {Options{Timing: Timing{Step: 2 * ms}, Speed: 2, AcceptLength: 2.5}, []visit{
			{prompt: short(1), output: 101, first: ms, last: 41 * ms},
		}},
	} {
		got := slices.Clone(test.want)
		for i := range got {
			got[i].first, got[i].last, got[i].cached = -1, -1, -1
		}
		schedule(t, test.opts, got)
		for i, want := range test.want {
			if g := got[i]; g.first != want.first || g.last != want.last || g.cached != want.cached {
				t.Errorf("%s, request %d: tokens from %v to %v with %d cached, want %v to %v with %d",
					name, i, g.first, g.last, g.cached, want.first, want.last, want.cached)
			}
		}
	}
}

func TestCacheEvictsLikeAPlainList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		capacity := rapid.IntRange(0, 8).Draw(t, "capacity")
		cache := newPrefixCache(capacity * blockTokens)
		var list []uint64 // newest first
		for _, shape := range rapid.SliceOf(rapid.SliceOfN(rapid.IntRange(0, 1), 0, 10)).Draw(t, "prompts") {
			var prompt []int
			for _, token := range shape {
				prompt = append(prompt, slices.Repeat([]int{token}, blockTokens)...)
			}
			blocks := hashBlocks(prompt, "")
			want := 0
			for want < len(blocks) && slices.Contains(list, blocks[want]) {
				want++
			}
			if got := cache.match(blocks); got != want {
				t.Fatalf("matched %d blocks, want %d", got, want)
			}
			cache.store(blocks)
			list = slices.Concat(blocks, slices.DeleteFunc(list, func(b uint64) bool { return slices.Contains(blocks, b) }))
			list = list[:min(len(list), capacity)]
		}
	})
}
