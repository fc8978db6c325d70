package loadgen

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// A Workload decides what a run sends. The engine owns pacing, stopping and recording.
type Workload interface {
	// Prepare is called once for each run, before any load is sent. Slow work belongs here.
	Prepare(context.Context, Setup) (Plan, error)
}

// Setup is what a workload is told about a run. Counts are totals over all shards.
type Setup struct {
	Server *Server // for calls that are no part of the load
	Model  string  // empty in a dry run that names none
	API    API
	Seed   int64
	Salt   string
	Shard  Shard

	// ContextLength is the most tokens in a prompt and its reply, as the server states it. It is zero
	// if the server did not say or was not asked, so Plan.Settings must not depend on it.
	ContextLength int
	// MaxTokens is the limit that Config.ExtraBody sets in place of each Request.OutputTokens, or zero.
	MaxTokens int

	Concurrency int // as in Config, so zero if none was asked for
	Requests    int // as in Config, or its default; zero if only time ends the run
	Warmup      int

	defaultRequests bool            // Config gave neither a count nor a duration
	forBatches      bool            // the prompts are to be embedded or ranked
	extraBody       *map[string]any // Config's; a pointer keeps Setup comparable
}

// extra returns a field of Config.ExtraBody, or nil.
func (s Setup) extra(name string) any { return (*cmp.Or(s.extraBody, new(map[string]any)))[name] }

// A Plan is a workload made ready for one run. It needs one of Script and Request.
type Plan struct {
	// Script plays one session. It is called concurrently, and must not return while a
	// call to the session's Do is open. An error ends the run and makes it invalid,
	// except one that came from the session's own methods.
	Script func(context.Context, *Session) error
	// Request stands in for Script where each session is one request, and takes half the
	// memory for each stream. It must be quick: no other session starts meanwhile.
	Request func(index int, warmup bool) Request
	// Classes, up to 64, are the kinds of session. With more than one, ClassOf gives a session's
	// place among them. It is called often and concurrently, and always answers the same.
	Classes []Class
	ClassOf func(index int, warmup bool) int
	// Sessions is how many sessions there are. Zero means as many as are asked for.
	Sessions int
	// Arrival gives a session's start, from the start of measuring. It must not decrease.
	// Nil lets Config set the pace.
	Arrival func(index int) time.Duration
	// Extent, if set, tells [Progress] how many requests this shard has in the run's first sessions,
	// and when the last is due, within a duration. Zero means no duration, and not known.
	Extent func(sessions int, duration time.Duration) (requests int, last time.Duration)
	// OwnWarmup says that scripts warm up by themselves. What the first Concurrency
	// sessions send before they call [Session.Ready] is not measured.
	OwnWarmup bool

	// Settings is a JSON object that identifies the work. It is saved, and two runs are
	// alike only if theirs are equal, so it holds no seed, salt or local path.
	Settings json.RawMessage
	// Tokenizer names what counted the prompts, for the result file.
	Tokenizer string
	// Warnings are added to the result's.
	Warnings []Warning
	// InputTolerance is the share by which the server's count of a prompt may differ from
	// Request.InputTokens without a warning. Zero means that they must be equal.
	InputTolerance float64
	// ContextNeeded is the most tokens that a prompt and its reply are known to take. If the server
	// states a shorter context, the run is refused. Zero means unknown.
	ContextNeeded int
	// AllowOverflow leaves context overflows out of the error rate.
	AllowOverflow bool
	// Finish, if set, is called after the last script has returned. It may add to the
	// result's Findings, Warnings and InvalidReasons.
	Finish func(*Result)
}

// A Request is one call to the server. Set one of Prompt, TokenIDs and Messages. On an API
// for chat, a Prompt is sent as one user message. Nothing in it is changed or kept by Do.
type Request struct {
	Prompt   Text
	TokenIDs []int
	Messages []Message
	// RawPrompt is JSON that is sent as it is, in place of those three: one or more members
	// of the body, such as `"messages":[…]` with tool calls or content parts.
	RawPrompt Text
	// Inputs are the texts to embed, in place of one Prompt, or the documents to rank for the query in Prompt.
	Inputs []Text
	// Tools, if set, are offered to the model, unless an extra body has "tools".
	Tools *Tools

	// InputTokens is the prompt's length as the server should count it. Zero means unknown.
	InputTokens int
	// OutputTokens is sent as the limit of the output. Zero sends none, or 1024 on the messages API.
	OutputTokens int
	// CachedTokens is how much of the prompt an ideal prefix cache would already hold.
	// Hits beyond it draw a warning.
	CachedTokens int

	// Turn is the request's place in its conversation, from 1. Zero means that it is in none.
	Turn int
	// Class is filled in by [Requests]. Do ignores it: Plan.ClassOf decides.
	Class string

	// Header is sent besides Config.Header.
	Header http.Header
	// ExtraBody is merged into the body as Config.ExtraBody is, and before it.
	ExtraBody map[string]any
	// KeepReply puts what the model wrote in [Record.Reply]. A reply over 16 MiB then fails.
	KeepReply bool
	// OnGaps, if set, is given the gaps between a successful reply's token events as it
	// ends.
	OnGaps func(iter.Seq[time.Duration])

	chat           []protocol.Message // stands for the prompt where that has images or tool calls
	inputEstimated bool               // the server's count may differ from InputTokens
	cachedShare    float64            // of the rest of the prompt, where its length may be unknown
	idText         Text               // TokenIDs already spelled as JSON, in pieces that requests share
}

// A Message is one turn of a chat.
type Message struct {
	Role    string
	Content Text
}

// Text is a string in pieces, each of which is whole UTF-8. Many prompts can share the
// memory of one piece: it is sent from where it lies, unless JSON needs it escaped.
type Text []string

// String joins the pieces.
func (t Text) String() string { return strings.Join(t, "") }
