// Package trace reads recorded LLM traffic, and works out how to send it again.
//
// A trace holds no text, only token counts and an id for each block of a prompt. [Read]
// takes three formats: Weka, in which a [Trace] is one agent's session with its sub-agents;
// Mooncake, which is a list of arrivals; and a production [Log], which has no ids.
// [Trace.Tree] turns a session into streams of turns, each with what it waits for and how
// its prompt divides into messages.
package trace

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Corpus is the content of a file or folder. It has one of Traces, Arrivals and Log.
type Corpus struct {
	Traces   []*Trace // Weka sessions, in file order
	Empty    int      // traces left out because they hold no request
	Arrivals Arrivals
	Log      *Log

	// These fields describe the Arrivals or the Log.
	Requests  int
	Timed     bool          // whether they have timestamps
	Span      time.Duration // from the first timestamp to the last
	Classes   []string      // the busiest first
	BlockSize int

	Warnings []Warning
	// Digest identifies the content, however it was spaced, packed or named.
	Digest string
}

// A Warning says what of a file was assumed, or will not be sent.
type Warning struct{ Code, Message string }

func (c *Corpus) warn(code, format string, args ...any) {
	c.Warnings = append(c.Warnings, Warning{code, fmt.Sprintf(format, args...)})
}

func (c *Corpus) warnUnsent(fields map[string]bool) {
	if len(fields) > 0 {
		c.warn("fields_ignored", "the recording has fields that are not replayed: %.300q", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
	}
}

// Sessions are a Mooncake trace's or a log's, in order of their start.
type Sessions interface {
	Len() int
	// Head returns when a session starts, and its place in Corpus.Classes.
	Head(i int) (start time.Duration, class int)
	Rows(i int) (Arrival, error)
}

// Sessions returns the log or the arrivals.
func (c *Corpus) Sessions() Sessions {
	if c.Log != nil {
		return c.Log
	}
	return c.Arrivals
}

// Arrivals are the sessions of a Mooncake trace.
type Arrivals []Arrival

// Len implements [Sessions].
func (a Arrivals) Len() int { return len(a) }

// Head implements [Sessions].
func (a Arrivals) Head(i int) (time.Duration, int) { return a[i][0].Start, a[i][0].class }

// Rows implements [Sessions].
func (a Arrivals) Rows(i int) (Arrival, error) { return a[i], nil }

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

// An Arrival is one session of a Mooncake trace or a log. Most have one row.
type Arrival []*Row

// PeakContext returns the most tokens, in and out, that one row needs.
func (a Arrival) PeakContext() int {
	peak, context := 0, 0
	for _, row := range a {
		if !row.Adds {
			context = 0
		}
		context += row.In + row.Out
		peak = max(peak, context)
	}
	return peak
}

// A Row is one line of a Mooncake trace or a log. In is zero if it has Text or Messages instead.
type Row struct {
	Request
	Delay           time.Duration // after the session's previous reply
	Text            string
	Messages, Tools json.RawMessage
	// Adds says that the row holds only what follows the previous prompt and its reply.
	Adds bool
	// Extends says that the row is a whole prompt, which starts with the previous one.
	Extends bool

	class int
}
