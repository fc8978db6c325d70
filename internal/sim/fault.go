package sim

// A Fault is a way for a request to go wrong.
type Fault string

// Faults that strike before any token.
const (
	RateLimited Fault = "429"         // with Retry-After
	Unavailable Fault = "503"         // in the dialect's error shape
	BadGateway  Fault = "502"         // a proxy's HTML page
	EarlyReply  Fault = "early-reply" // 413, without reading the request's body
	Hangup      Fault = "hangup"      // closes the connection without a byte
	Silent      Fault = "silent"      // never answers
	NotHTTP     Fault = "not-http"    // answers in another protocol
	HugeHeader  Fault = "huge-header" // a header that never ends
	HTML        Fault = "html"        // 200 with a proxy's sign-in page
	WholeJSON   Fault = "whole-json"  // answers a streaming request as if it were not one
	ErrorFirst  Fault = "error-first" // as EngineError, in place of the first token
	Empty       Fault = "empty"       // a proper reply with no token
)

// Faults that strike after half of the tokens.
const (
	EngineError Fault = "engine-error" // what the dialect does when its engine fails
	Abort       Fault = "abort"        // a proper ending with the finish reason "abort"
	ShortOutput Fault = "short-output" // a proper ending, as if ignore_eos had no effect
	EarlyEnd    Fault = "early-end"    // a clean end of the body, with no finish reason or [DONE]
	Cut         Fault = "cut"          // closes the connection between events
	HalfEvent   Fault = "half-event"   // closes it within one
	Reset       Fault = "reset"        // resets it
	Stall       Fault = "stall"        // holds it open in silence
	Malformed   Fault = "malformed"    // an event that is not JSON, then a proper ending
	EndlessLine Fault = "endless-line" // an event that never ends
	Die         Fault = "die"          // the whole server goes away
)

// Stale answers properly, and then closes the connection just as the next request arrives on it.
const Stale Fault = "stale"

// Faults returns every fault.
func Faults() []Fault {
	return []Fault{
		RateLimited, Unavailable, BadGateway, EarlyReply, Hangup, Silent, NotHTTP, HugeHeader, HTML, WholeJSON, ErrorFirst, Empty,
		EngineError, Abort, ShortOutput, EarlyEnd, Cut, HalfEvent, Reset, Stall, Malformed, EndlessLine, Die, Stale,
	}
}

// tokens returns how many of the n tokens asked for are generated.
func (f Fault) tokens(n int) int {
	switch f {
	case "", Stale, WholeJSON:
		return n
	case ErrorFirst, Empty:
		return 0
	default:
		return max(1, n/2)
	}
}

// A Quirk is unusual but legal behaviour, on every reply. A sound client completes every request with it.
type Quirk string

// Quirks of server-sent events.
const (
	CRLF      Quirk = "crlf"      // lines end in CR LF
	CR        Quirk = "cr"        // lines end in CR
	BOM       Quirk = "bom"       // the stream starts with a byte order mark
	Comments  Quirk = "comments"  // a comment comes before prefill and before each event
	Fields    Quirk = "fields"    // events have event, id and retry fields
	NoSpace   Quirk = "no-space"  // no space after "data:"
	Multiline Quirk = "multiline" // an event's data spans two lines
	NoDone    Quirk = "no-done"   // no [DONE] after the finish reason
)

// Quirks of HTTP.
const (
	ChunkExtensions Quirk = "chunk-extensions"
	Trailers        Quirk = "trailers"
	Informational   Quirk = "informational"   // 100 and 103 come before the reply
	ContentLength   Quirk = "content-length"  // the stream is held back and sent whole, as by a buffering proxy
	CloseDelimited  Quirk = "close-delimited" // the body ends when the connection does
	ByteByByte      Quirk = "byte-by-byte"    // each byte of the body is written, and chunked, on its own
)

// Quirks of the OpenAI protocol.
const (
	EarlyRole       Quirk = "early-role"       // the role event leaves before prefill
	MergedFirst     Quirk = "merged-first"     // the first event waits for TokensPerEvent too
	BlankTokens     Quirk = "blank-tokens"     // every fourth token has no text
	ContinuousUsage Quirk = "continuous-usage" // usage on every event, unasked
	NoUsage         Quirk = "no-usage"         // no usage at all
)

// Quirks returns every quirk.
func Quirks() []Quirk {
	return []Quirk{
		CRLF, CR, BOM, Comments, Fields, NoSpace, Multiline, NoDone,
		ChunkExtensions, Trailers, Informational, ContentLength, CloseDelimited, ByteByByte,
		EarlyRole, MergedFirst, BlankTokens, ContinuousUsage, NoUsage,
	}
}
