package wire

import (
	"iter"
	"time"
)

// The kinds of failure, as [Reply.Kind] gives them.
const (
	KindDial            = "dial"
	KindHTTPStatus      = "http_status"
	KindContextOverflow = "context_overflow"
	KindStreamError     = "stream_error"
	KindTruncated       = "truncated"
	KindMalformed       = "malformed"
	KindEmpty           = "empty"
	KindAborted         = "aborted"
	KindTimeout         = "timeout"
	KindTooLarge        = "too_large"
	KindClientLimit     = "client_limit"
)

// A Request is one POST. It must not change until [Client.Do] returns.
type Request struct {
	Path   string      // escaped, with any prefix and query
	Header [][2]string // replaces headers of the same name in Options
	Body   []string    // pieces of JSON, sent one after another and never joined
	Stream bool        // whether Body asks for an event stream

	Decoder Decoder // reads the reply, and serves no other request meanwhile

	// OnFirstToken, if set, is told the time to the first token when that arrives. It holds up the reader.
	OnFirstToken func(time.Duration)
}

// Usage holds the server's token counts. A count that it did not give is -1.
type Usage struct {
	Prompt, Completion, Cached, Reasoning int
}

// NoUsage is the usage of a reply that gives none.
var NoUsage = Usage{Prompt: -1, Completion: -1, Cached: -1, Reasoning: -1}

// A Report is what the body of a reply says about it.
type Report struct {
	Usage            Usage
	FirstEventTokens int     // tokens in the first token event; 0 if unknown
	AcceptLength     float64 // speculative acceptance length; 0 if the reply has none
	FinishReason     string
	Choices          int    // how many had a finish reason
	UsageFault       string // describes counts that cannot be true
	RunningUsage     bool   // the last count of output came with a token, so it does not show that the reply ended
	Text             TextSizes
}

// TextSizes are the bytes of generated text, as JSON spells them: in all, in the first token event,
// of reasoning, and of the signatures and ciphertext that stand for reasoning.
type TextSizes struct{ All, First, Reasoning, Sealed int }

// A Reply is what became of a request. Its times carry a monotonic reading, and are zero
// when absent. Start and End are always there.
type Reply struct {
	Start       time.Time // just before the first byte was written
	FirstToken  time.Time
	FirstAnswer time.Time // the first visible text that is not reasoning
	LastToken   time.Time // the last token event, even of a reply that failed or was cancelled
	End         time.Time // the last token or finish event, or when the request failed
	Closed      time.Time // when the last byte arrived

	Report
	Events int // token events; 0 without streaming
	Status int

	Kind      string // "" unless the request failed
	Message   string // one printable line, with no secret in it
	Cancelled bool   // the caller ended it: neither a success nor a failure

	// Sent is whether any of the request was written to a connection that the server had not
	// already given up. It is false if the dial failed, or the request was cancelled before its turn.
	Sent bool
	// Resent is whether a first connection proved stale. All else describes the second try.
	Resent bool

	gaps gapList
}

// Gaps yields the times between token events, until the reply is next used.
func (r *Reply) Gaps() iter.Seq[time.Duration] { return r.gaps.all }

// CopyGaps returns the times between token events in a form that outlives the reply.
func (r *Reply) CopyGaps() Gaps { return Gaps(r.gaps.deltas) }

func (r *Reply) reset() {
	deltas := r.gaps.deltas[:0]
	*r = Reply{}
	r.Usage, r.gaps.deltas = NoUsage, deltas
}
