package loadgen

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// An ErrorKind says why a request failed.
type ErrorKind string

// Every failed request is counted under one of these kinds.
const (
	KindDial            ErrorKind = "dial"             // no connection could be made
	KindHTTPStatus      ErrorKind = "http_status"      // a status other than 200
	KindContextOverflow ErrorKind = "context_overflow" // the request does not fit the model's context
	KindStreamError     ErrorKind = "stream_error"     // an error event after status 200
	KindTruncated       ErrorKind = "truncated"        // the reply ended too soon
	KindMalformed       ErrorKind = "malformed"        // the reply broke the protocol
	KindEmpty           ErrorKind = "empty"            // the reply held no token
	KindAborted         ErrorKind = "aborted"          // the server gave up on the request
	KindTimeout         ErrorKind = "timeout"          // Timeout or IdleTimeout passed
	KindTooLarge        ErrorKind = "too_large"        // an event or the headers passed a size limit
	KindClientLimit     ErrorKind = "client_limit"     // this machine ran out of descriptors or ports
)

// A Record is what happened to one request that was due. It completed, failed (Error), was
// cancelled or was dropped. A latency is zero when the request has none, as is so unless it
// completed; its JSON then leaves the key out.
type Record struct {
	Index   int // unique over all shards; warm-up is numbered apart
	Session int
	Warmup  bool

	// These place the request in Result.Groups. Each is zero in a run that has none of its kind.
	Class string
	Stage string // the one in which it was due
	URL   string // where the run has several
	Turn  int    // from 1

	Due         time.Time     // when it should have been sent; SLOs and goodput count from here
	Start       time.Time     // just before the first byte was written, or End if none was
	End         time.Time     // when the reply's last byte arrived, or the request was given up
	SlotWait    time.Duration // how long Concurrency held the session back after it was due
	TTFT        time.Duration // from Start to the first token
	FirstAnswer time.Duration // to the first token that is not reasoning
	TPOT        time.Duration // (E2EL - TTFT) / (OutputTokens - 1), of one choice and without hidden reasoning
	E2EL        time.Duration // to the last token or the finish event

	InputTokens  int // the server's counts, where it gave them
	OutputTokens int
	CachedTokens int
	Inputs       int     // in its batch, on the embeddings and rerank APIs
	Chunks       int     // token events
	AcceptLength float64 // tokens per speculative step, if the stream said
	FinishReason string
	Reply        *Reply // nil unless it was asked for and the request was sent

	Status    int       // HTTP status; zero if none came
	Error     ErrorKind // empty unless the request failed
	Message   string    // what went wrong, in the server's words where it had any
	Cancelled bool      // it was sent, and then the run cut it off
	Dropped   bool      // the run ended before it was sent

	queued bool // it had to take one of a limited number of slots, so SlotWait is a sample even if 0
	asked  askedFor
	stream streamDetails
}

// askedFor is what the workload planned for a request, in tokens. Zero means unknown.
type askedFor struct {
	input, output, idealCached int
	inputEstimated             bool
	orMore                     bool // the server may add to the input in ways of its own, as for rerank and images
	orFewer                    bool // the model may stop early
}

// streamDetails are the rest of what the figures need to know of a reply.
type streamDetails struct {
	// These count from Start, and are kept even if the request did not complete.
	firstToken, firstAnswer time.Duration
	gaps                    wire.Gaps

	firstEventTokens, reasoningTokens int
	choices                           int    // at least 1
	runningUsage                      bool   // its count of output came with its last token
	heldBack                          bool   // its tokens came in lumps
	usageFault                        string // describes a count that cannot be true
	// The server gave these counts itself.
	countedInput, countedOutput, countedCached bool
}

// OK reports whether the request completed.
func (r Record) OK() bool { return r.Error == "" && !r.Cancelled && !r.Dropped }

// wait returns the time from when the request was due until it was sent, or given up unsent.
func (r *Record) wait() time.Duration { return max(r.Start.Sub(r.Due), 0) }

// took returns how long the request was open.
func (r *Record) took() time.Duration { return cmp.Or(r.E2EL, r.End.Sub(r.Start)) }

// MarshalJSON gives one line of a records file.
func (r Record) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Index        int       `json:"index"`
		Session      int       `json:"session"`
		Warmup       bool      `json:"warmup"`
		Class        string    `json:"class,omitzero"`
		Stage        string    `json:"stage,omitzero"`
		URL          string    `json:"url,omitzero"`
		Turn         int       `json:"turn,omitzero"`
		Due          int64     `json:"due_unix_ns"`
		Start        int64     `json:"start_unix_ns"`
		End          int64     `json:"end_unix_ns"`
		SlotWait     float64   `json:"slot_wait_ms,omitzero"`
		TTFT         float64   `json:"ttft_ms,omitzero"`
		FirstAnswer  float64   `json:"first_answer_ms,omitzero"`
		TPOT         float64   `json:"tpot_ms,omitzero"`
		E2EL         float64   `json:"e2el_ms,omitzero"`
		InputTokens  int       `json:"input_tokens"`
		OutputTokens int       `json:"output_tokens"`
		CachedTokens int       `json:"cached_tokens,omitzero"`
		Inputs       int       `json:"inputs,omitzero"`
		Chunks       int       `json:"chunks"`
		FinishReason string    `json:"finish_reason"`
		Error        ErrorKind `json:"error,omitzero"`
		Message      string    `json:"message,omitzero"`
		Cancelled    bool      `json:"cancelled,omitzero"`
		Dropped      bool      `json:"dropped,omitzero"`
		*Reply
	}{
		r.Index, r.Session, r.Warmup, r.Class, r.Stage, r.URL, r.Turn,
		r.Start.Add(-r.wait()).UnixNano(), r.Start.UnixNano(), r.End.UnixNano(),
		millis(r.SlotWait), millis(r.TTFT), millis(r.FirstAnswer), millis(r.TPOT), millis(r.E2EL),
		r.InputTokens, r.OutputTokens, r.CachedTokens, r.Inputs, r.Chunks, r.FinishReason,
		r.Error, r.Message, r.Cancelled, r.Dropped, r.Reply,
	})
}

// millis converts a duration, or a statistic of durations, to milliseconds.
func millis[T time.Duration | float64](ns T) float64 { return float64(ns) / float64(time.Millisecond) }
