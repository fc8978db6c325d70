package loadgen

import (
	"encoding/json"
	"time"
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

// A Record is what happened to one request. A latency is zero when the request has none,
// as one that failed or was cancelled never does; its JSON then leaves the key out.
type Record struct {
	Index   int // unique over all shards; warm-up is numbered apart
	Session int
	Warmup  bool

	Start       time.Time     // just before the first byte was written
	End         time.Time     // when the reply's last byte arrived, or the request failed
	SlotWait    time.Duration // how long Concurrency held the session back after it was due
	TTFT        time.Duration // to the first token
	FirstAnswer time.Duration // to the first token that is not reasoning
	TPOT        time.Duration // (E2EL - TTFT) / (OutputTokens - 1)
	E2EL        time.Duration // to the last token or the finish event

	InputTokens  int // the server's counts, where it gave them
	OutputTokens int
	CachedTokens int
	Chunks       int     // token events
	AcceptLength float64 // tokens per speculative step, if the stream said
	FinishReason string

	Status    int       // HTTP status; zero if none came
	Error     ErrorKind // empty unless the request failed
	Message   string    // what went wrong, in the server's words where it had any
	Cancelled bool      // the run cut the request off: it neither completed nor failed
}

// OK reports whether the request succeeded.
func (r Record) OK() bool { return r.Error == "" && !r.Cancelled }

// MarshalJSON gives one line of a records file.
func (r Record) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Index        int       `json:"index"`
		Session      int       `json:"session"`
		Warmup       bool      `json:"warmup"`
		Start        int64     `json:"start_unix_ns"`
		SlotWait     float64   `json:"slot_wait_ms,omitzero"`
		TTFT         float64   `json:"ttft_ms,omitzero"`
		FirstAnswer  float64   `json:"first_answer_ms,omitzero"`
		TPOT         float64   `json:"tpot_ms,omitzero"`
		E2EL         float64   `json:"e2el_ms,omitzero"`
		InputTokens  int       `json:"input_tokens"`
		OutputTokens int       `json:"output_tokens"`
		CachedTokens int       `json:"cached_tokens,omitzero"`
		Chunks       int       `json:"chunks"`
		FinishReason string    `json:"finish_reason"`
		Error        ErrorKind `json:"error,omitzero"`
		Message      string    `json:"message,omitzero"`
		Cancelled    bool      `json:"cancelled,omitzero"`
	}{
		r.Index, r.Session, r.Warmup, r.Start.UnixNano(),
		millis(r.SlotWait), millis(r.TTFT), millis(r.FirstAnswer), millis(r.TPOT), millis(r.E2EL),
		r.InputTokens, r.OutputTokens, r.CachedTokens, r.Chunks, r.FinishReason,
		r.Error, r.Message, r.Cancelled,
	})
}

// millis converts a duration, or a statistic of durations, to milliseconds.
func millis[T time.Duration | float64](ns T) float64 { return float64(ns) / float64(time.Millisecond) }
