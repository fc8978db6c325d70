package trace

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/trace/tracetest"
)

type entries = []tracetest.Entry

var call, subagent = tracetest.Call, tracetest.Subagent

func treeOf(t *testing.T, rules Rules, trace tracetest.Trace) *Tree {
	t.Helper()
	return mustRead(t, tracetest.Write(t, trace)).Traces[0].Tree(rules)
}

// describe names each turn by its output length. "3<1+2s!4" is turn 3, which starts 2s after
// the reply to turn 1 ("^" for its sending) and waits for turn 4. "|" separates streams.
func describe(tree *Tree) string {
	var text strings.Builder
	for _, stream := range tree.Streams {
		text.WriteString(" |")
		for _, turn := range stream.Turns {
			fmt.Fprint(&text, " ", turn.Out)
			if turn.Index == 0 && stream.Spawn != nil {
				fmt.Fprint(&text, map[bool]string{false: "<", true: "^"}[stream.Overlaps], stream.Spawn.Out)
			}
			if turn.Delay > 0 {
				fmt.Fprint(&text, "+", turn.Delay)
			}
			waits := map[*Turn]bool{}
			if turn.Index == 0 && !stream.Overlaps {
				waits[stream.Spawn] = true // which "<" says
			}
			for _, wait := range turn.Waits {
				if !waits[wait] {
					fmt.Fprint(&text, "!", wait.Out)
				}
				waits[wait] = true
			}
		}
	}
	return strings.TrimSpace(strings.TrimPrefix(text.String(), " |"))
}

func TestStreams(t *testing.T) {
	otherModel := call(2, 1, 2, 1, 2)
	otherModel.Model = "small"
	brief := subagent("a", 2, call(2, 20, 2, 9))
	brief.DurationMS = 1000
	cleared := entries{call(0, 1, 100, 1), call(2, 1, 2, 5, 1), subagent("a", 4, call(4, 1, 3, 9)), call(6, 1, 4, 5, 1, 6)}
	for _, test := range []struct {
		name    string
		rules   Rules
		entries entries
		want    string
	}{
		{"delays run from the reply", Recorded, entries{call(0, 2, 1, 1), call(5, 0, 2, 1, 2), call(6, 1, 3)}, "1 2+3s 3+1s"},
		{"a cut context goes on", Recorded, entries{call(0, 1, 1, 1, 2, 3), call(1, 1, 2, 1, 4)}, "1 2"},
		{"unless little is kept, hours later", Recorded, entries{call(0, 1, 1, 1, 2, 3), call(4000, 1, 2, 1, 4)}, "1 | 2<1"},
		{"or the old context is extended too", Recorded,
			entries{call(0, 1, 1, 1, 2), call(1, 1, 2, 1, 4), call(2, 1, 3, 1, 2, 5)}, "1 3+1s!2 | 2<1"},
		{"an overlapping request is another agent's", Recorded,
			entries{call(0, 4, 1, 1), call(1, 9, 2, 1, 2), call(5, 1, 3, 1, 3)}, "1 3+1s | 2^1+1s"},
		{"so is another model's", Recorded, entries{call(0, 1, 1, 1), otherModel}, "1 | 2<1"},
		{"a title request does not found the root", Recorded, entries{call(0, 1, 1, 9), call(1, 1, 2, 1), call(2, 1, 3, 1, 2)}, "1 2 3"},
		{"sub-agents start together and are joined", Recorded, entries{
			call(0, 1, 1, 1), subagent("a", 5, call(5, 1, 2, 7), call(7, 1, 3, 7, 8)), subagent("b", 6, call(0, 2, 4, 9)),
			call(7, 1, 5, 1, 2), call(8, 1, 6, 1, 2, 3),
		}, "1 5+6s 6!3!4 | 2<1 3+1s | 4<1+1s"},
		{"a stated duration decides the join", Recorded, entries{call(0, 1, 1, 1), brief, call(3, 1, 3, 1, 2)}, "1 3+2s!2 | 2<1"},
		{"a barrier allows for rounding", Recorded,
			entries{call(0, 2.0000005, 1, 1), call(1, 1, 2, 1, 2), call(2, 1, 3, 1, 2, 3)}, "1 | 2^1+1s 3!1"},
		{"a barrier is the last turn to have ended, not the last to end", Recorded,
			entries{call(0, 5, 1, 1), call(1, 1, 2), call(6, 1, 3, 9), call(8, 1, 4, 1, 2)}, "1 2 4+6s!3 | 3<2"},
		{"a sub-agent keeps its place after the context is cleared", Recorded, cleared, "100 | 2<100 4+3s!100!3 | 3<100!2"},
		{"but AgentX ties it to the root alone", AgentX, cleared, "100 | 2<100 4+3s!100 | 3<100"},
		{"a sibling's overlap starts no sub-agent before its parent's reply", Recorded,
			entries{call(0, 2, 1, 1), subagent("a", 1, call(1, 1, 2, 7)), subagent("b", 3, call(3, 1, 3, 8))}, "1 | 2^1+1s | 3^1+3s!1"},
		{"an early sub-agent plays from the start", Recorded, entries{subagent("a", 1, call(1, 1, 1, 9)), call(3, 1, 2, 1)}, "2+2s!1 | 1"},
		{"but AgentX drops it", AgentX, entries{subagent("a", 1, call(1, 1, 1, 9)), call(3, 1, 2, 1)}, "2"},
	} {
		if got := describe(treeOf(t, test.rules, tracetest.New("t", test.entries...))); got != test.want {
			t.Errorf("%s: %s, want %s", test.name, got, test.want)
		}
	}
}

func TestMessages(t *testing.T) {
	whole := func(e tracetest.Entry) tracetest.Entry {
		e.In -= 10
		return e
	}
	trace := tracetest.New("t",
		call(0, 1, 65, 1, 2, 3),
		call(1, 1, 500, 1, 2, 3, 4, 5, 6),
		whole(call(2, 9, 1, 1, 2, 3, 4, 5, 6, 7, 8)),
		call(3, 1, 1, 1, 2, 3, 4, 5, 6, 7, 9),
		whole(call(20, 1, 1, 1, 2, 3, 4, 5)),
	)
	trace.SystemTokens = 70
	for rules, want := range map[Rules][]string{
		Recorded: {"s0 u2", "s0 u2 a3 u4", "s0 u2 a3 u4 a6 u7", "s0 u2 a3 u4 a6 u7", "s0 u2 a3 u4"},
		AgentX:   {"s0 u2", "s0 u2 a3 u4", "s0 u2 a3 u4 a6 u7", "s0 u2", "s0 u2 a3 u4"},
	} {
		for i, turn := range treeOf(t, rules, trace).Turns {
			var got []string
			for _, m := range turn.Messages() {
				got = append(got, fmt.Sprint(m.Role[:1], m.Block))
			}
			if strings.Join(got, " ") != want[i] {
				t.Errorf("rules %d, turn %d: %v, want %s", rules, i, got, want[i])
			}
		}
	}
}

func TestASharedPrefixIsDividedAlike(t *testing.T) {
	for seed := range uint64(50) {
		trace := tracetest.Generate(seed, tracetest.Shape{Requests: 25, Opening: 4, Growth: 6})
		trace.SystemTokens = 200
		random := rand.New(rand.NewPCG(seed, 1))
		for i := range trace.Requests {
			if entry := &trace.Requests[i]; len(entry.IDs) > 0 && random.IntN(3) == 0 {
				entry.IDs = entry.IDs[:1+random.IntN(len(entry.IDs))]
				entry.In = 64*len(entry.IDs) - random.IntN(2)
			}
		}
		turns := treeOf(t, Recorded, trace).Turns
		for i, a := range turns {
			for _, b := range turns[:i] {
				shared := a.Blocks.common(b.Blocks)
				later := func(m Message) bool { return m.Block >= shared }
				if !slices.Equal(slices.DeleteFunc(a.Messages(), later), slices.DeleteFunc(b.Messages(), later)) {
					t.Fatalf("seed %d: %d blocks are shared by %v and %v", seed, shared, a.Messages(), b.Messages())
				}
			}
		}
	}
}

func TestManyShortTurnsMakeFewMessages(t *testing.T) {
	var calls entries
	ids := []int{0}
	for i := range 300 {
		ids = append(ids, 2*i+1, 2*i+2)
		calls = append(calls, call(float64(i), 1, 10, ids...))
	}
	last := treeOf(t, Recorded, tracetest.New("t", calls...)).Turns[299]
	if n := len(last.Messages()); n < 20 || 6*n > last.In/100 {
		t.Errorf("%d messages for %d tokens", n, last.In)
	}
}

// checkTree fails unless every request is one turn, all can be played, and each prompt is a proper chat.
func checkTree(t *testing.T, tree *Tree) {
	t.Helper()
	if want := len(slices.Collect(tree.Requests())); len(tree.Turns) != want {
		t.Fatalf("%d turns for %d requests", len(tree.Turns), want)
	}
	ended := map[*Turn]bool{nil: true}
	for before := 0; len(ended) > before; {
		before = len(ended)
		for _, turn := range tree.Turns {
			needs := append(slices.Clone(turn.Waits), turn.Stream.Spawn)
			if !slices.ContainsFunc(append(needs, turn.Stream.Turns[:turn.Index]...), func(t *Turn) bool { return !ended[t] }) {
				ended[turn] = true
			}
		}
	}
	for _, turn := range tree.Turns {
		if !ended[turn] {
			t.Fatalf("turn %d waits for ever in %s", turn.Out, describe(tree))
		}
		messages := turn.Messages()
		last := messages[len(messages)-1]
		if messages[0].Block != 0 || last.Role != User || last.Block*tree.BlockSize >= turn.In || last.Block > turn.Blocks.Len() {
			t.Fatalf("messages %v for %d tokens", messages, turn.In)
		}
	}
}

func TestDisorderedTracesCanBePlayed(t *testing.T) {
	var traces []tracetest.Trace
	for seed := range uint64(500) {
		trace := tracetest.Generate(seed, tracetest.Shape{Requests: 25, Opening: 4, Growth: 3})
		random := rand.New(rand.NewPCG(seed, 1))
		for i := range trace.Requests {
			switch entry := &trace.Requests[i]; random.IntN(6) {
			case 0:
				entry.T = float64(random.IntN(5)) * 1e-6 * float64(1+random.IntN(2)*1e7)
			case 1:
				entry.APITime, entry.DurationMS = 0, 1
			case 2:
				entry.IDs = entry.IDs[:random.IntN(len(entry.IDs)+1)]
			case 3:
				*entry, trace.Requests[0] = trace.Requests[0], *entry
			}
		}
		traces = append(traces, trace)
	}
	for _, trace := range mustRead(t, tracetest.Write(t, traces...)).Traces {
		checkTree(t, trace.Tree(Recorded))
	}
}

func TestAConversationOutlastsManyCuts(t *testing.T) {
	var calls []tracetest.Entry
	for i := range 3 * maxWaitingForks {
		calls = append(calls, tracetest.Call(float64(i), 0.5, 1, 1, 2+i))
	}
	if tree := mustRead(t, tracetest.Write(t, tracetest.New("a", calls...))).Traces[0].Tree(Recorded); len(tree.Streams) != 1 {
		t.Errorf("%d conversations, want 1", len(tree.Streams))
	}
}
