// Package trace reads recorded LLM traffic, and works out how to send it again.
//
// A trace holds no text, only token counts and an id for each block of a prompt. [Read]
// takes two formats: Weka, in which a [Trace] is one agent's session with its sub-agents,
// and Mooncake, which is a list of arrivals. [Trace.Tree] turns a session into streams of
// turns, each with what it waits for and how its prompt divides into messages.
package trace

import (
	"encoding/json"
	"iter"
	"time"
)

// A Corpus is the content of a file or folder. It has either Traces or Arrivals.
type Corpus struct {
	Traces   []*Trace  // Weka sessions, in file order
	Arrivals []Arrival // Mooncake sessions, in time order
	Timed    bool      // whether Arrivals have timestamps
	Empty    int       // traces left out because they hold no request
	// Digest identifies the content, however it was spaced, packed or named.
	Digest string
}

// A Trace is one recorded session of an agent.
type Trace struct {
	ID        string
	BlockSize int // tokens for each block id
	Main      Agent
	Subagents []Agent
}

// An Agent is a list of requests with a system prompt: a trace's top level, or one of its
// sub-agents. Several conversations may be interleaved in it.
type Agent struct {
	ID           string
	Position     int // of a sub-agent, in the trace's list
	Start, End   time.Duration
	SystemTokens int // with the tool definitions
	Requests     []*Request
}

// A Request is one recorded call. Times are on the trace's clock.
type Request struct {
	Position   int // in its list
	Start, End time.Duration
	Model      string
	In, Out    int // tokens; at least 1
	Blocks     Blocks
}

// Requests yields every request of the trace, those of sub-agents included.
func (t *Trace) Requests() iter.Seq[*Request] {
	return func(yield func(*Request) bool) {
		for _, agent := range append([]Agent{t.Main}, t.Subagents...) {
			for _, r := range agent.Requests {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// PeakContext returns the most tokens, in and out, that one request needs.
func (t *Trace) PeakContext() int {
	peak := 0
	for r := range t.Requests() {
		peak = max(peak, r.In+r.Out)
	}
	return peak
}

// An Arrival is one session of a Mooncake trace. Most have one row.
type Arrival []*Row

// PeakContext returns the most tokens, in and out, that one row needs.
func (a Arrival) PeakContext() int {
	peak := 0
	for _, row := range a {
		peak = max(peak, row.In+row.Out)
	}
	return peak
}

// A Row is one line of a Mooncake trace. In is zero if it has Text or Messages instead.
type Row struct {
	Request
	Delay           time.Duration // after the session's previous reply
	Text            string
	Messages, Tools json.RawMessage
}
