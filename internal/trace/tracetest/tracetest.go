// Package tracetest generates Weka traces for tests and benchmarks.
package tracetest

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

// A Trace is a session as a Weka file holds it.
type Trace struct {
	ID           string  `json:"id"`
	BlockSize    int     `json:"block_size"`
	SystemTokens int     `json:"system_tokens,omitzero"`
	Requests     []Entry `json:"requests"`
}

// An Entry is a request or, with the type "subagent", a sub-agent. Times are in seconds.
type Entry struct {
	Type    string  `json:"type"`
	T       float64 `json:"t"`
	Model   string  `json:"model,omitzero"`
	In      int     `json:"in"`
	Out     int     `json:"out"`
	APITime float64 `json:"api_time,omitzero"`
	IDs     []int   `json:"hash_ids,omitempty"`

	AgentID      string  `json:"agent_id,omitzero"`
	DurationMS   int     `json:"duration_ms,omitzero"`
	SystemTokens int     `json:"system_tokens,omitzero"`
	Requests     []Entry `json:"requests,omitempty"`
}

// BlockSize is that of the traces that this package makes.
const BlockSize = 64

// Call returns a request that starts at t and takes so long, with 10 tokens after its blocks.
func Call(t, took float64, out int, ids ...int) Entry {
	return Entry{Type: "n", T: t, APITime: took, Model: "m", In: BlockSize*len(ids) + 10, Out: out, IDs: ids}
}

// Subagent returns a sub-agent that starts at t.
func Subagent(id string, t float64, requests ...Entry) Entry {
	return Entry{Type: "subagent", AgentID: id, T: t, Requests: requests}
}

// New returns a trace with these entries.
func New(id string, entries ...Entry) Trace {
	return Trace{ID: id, BlockSize: BlockSize, Requests: entries}
}

// Write saves traces as JSON Lines in a temporary file, and returns its path.
func Write(t testing.TB, traces ...Trace) string {
	t.Helper()
	var lines []byte
	for _, trace := range traces {
		line, err := json.Marshal(trace)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(append(lines, line...), '\n')
	}
	return fixture.Save(t, t.TempDir(), "traces.jsonl", string(lines))
}

// A Shape is the size of a generated trace.
type Shape struct {
	Requests int
	Opening  int // blocks in a conversation's first prompt
	Growth   int // the most blocks that a turn adds
}

// Generate returns a session with cuts of the context, parallel chains and sub-agents.
// Its requests' output lengths are 1, 2, 3 and so on, which tells them apart.
func Generate(seed uint64, shape Shape) Trace {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), Shape: shape}
	trace := New(fmt.Sprintf("trace_%04d", seed), g.agent(0, shape.Requests, true)...)
	trace.SystemTokens = g.IntN(2) * shape.Opening * BlockSize / 2
	return trace
}

type generator struct {
	*rand.Rand
	Shape
	lastID, made int
}

func (g *generator) extend(ids []int, blocks int) []int {
	ids = slices.Grow(slices.Clip(ids), blocks)
	for range blocks {
		g.lastID++
		ids = append(ids, g.lastID)
	}
	return ids
}

func (g *generator) call(t float64, ids []int) Entry {
	g.made++
	call := Call(t, float64(1+g.IntN(40))/4, g.made, ids...)
	call.In = BlockSize*len(ids) + g.IntN(4)*21
	return call
}

// agent returns about so many requests, starting at now.
func (g *generator) agent(now float64, requests int, top bool) (entries []Entry) {
	ids := g.extend(nil, g.Opening)
	for last := min(g.made+requests, g.Requests); g.made < last; {
		call := g.call(now, ids)
		entries = append(entries, call)
		switch event := g.IntN(30); {
		case g.made == last:
		case event < 2: // another agent forks off meanwhile
			entries = append(entries, g.call(now+0.125, g.extend(ids[:1+g.IntN(len(ids))], 1+g.IntN(g.Growth))))
		case event < 4 && top:
			start := now + float64(g.IntN(12))
			id := fmt.Sprint("agent_", g.made)
			entries = append(entries, Subagent(id, start, g.agent(start, 1+g.IntN(g.Requests/10+2), false)...))
		case event < 6: // the end of the context is rewritten
			ids = ids[:max(len(ids)-1-g.IntN(g.Growth), 1)]
		}
		now += call.APITime + float64(g.IntN(20))
		ids = g.extend(ids, g.IntN(g.Growth+1))
	}
	return entries
}
