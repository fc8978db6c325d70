package wire

import (
	"fmt"
	"sync/atomic"
)

// A Decoder gives meaning to the body of a response, and tells the [Response] what it finds.
// Its methods are called one at a time by the connection's reader, and must not block.
type Decoder interface {
	// Reset readies it for a response. It is called again if the request is resent.
	Reset(*Response)
	// Decode takes the next bytes of the body, and keeps no reference to them.
	Decode([]byte)
	// End says that the body is whole, or that the rest cannot matter. The request has succeeded
	// unless End fails it.
	End()
	// Release gives back every [Hold]. It is called once, when the response is over.
	Release()
}

// A framing is how the end of a body is known.
type framing uint8

const (
	inHead framing = iota
	byChunks
	byLength
	byClose
)

// A Response is pushed the bytes of one HTTP response, and passes the body to a [Decoder].
// Once it is over it has either succeeded or failed, and takes no more.
type Response struct {
	Report // the decoder fills it in
	timeline

	Status   int
	Location string // where a redirect points
	// ComputeTokens is the X-Compute-Tokens header, in which Text Embeddings Inference counts the input.
	ComputeTokens int
	// ErrorPage says that the request will fail, and the body is read only to be quoted. A status
	// other than 200 sets it, and so may the decoder.
	ErrorPage bool

	decoder Decoder
	chunks  chunkReader
	framing framing
	over    bool
	stream  bool // the request asked for events
	spent   bool // the connection cannot serve another request
	llama   bool // the Server header names llama.cpp

	left     int // bytes to come, with byLength
	headSize int // counts interim replies too
	headText Hold
	held     *atomic.Int64

	kind, message string // of the failure
}

// reset readies r for the response to req. Large buffers are counted in held.
func (r *Response) reset(req *Request, gaps gapList, held *atomic.Int64) {
	*r = Response{decoder: req.Decoder, stream: req.Stream, held: held}
	r.Usage, r.gaps = NoUsage, gaps
	r.decoder.Reset(r)
}

// push decodes bytes that arrived at the given time, and keeps no reference to them.
func (r *Response) push(p []byte, at instant) {
	r.at = max(r.at, (at+resolution-1)/resolution*resolution)
	for len(p) > 0 && !r.over {
		switch r.framing {
		case inHead:
			p = r.readHead(p)
		case byChunks:
			p = r.readChunks(p)
		case byLength:
			n := min(len(p), r.left)
			r.readBody(p[:n])
			p = p[n:]
			r.left -= n
			if r.left == 0 {
				r.endBody()
			}
		case byClose:
			r.readBody(p)
			p = nil
		}
	}
	// Bytes beyond the response would be taken for the start of the next.
	r.spent = r.spent || len(p) > 0
}

func (r *Response) readChunks(p []byte) []byte {
	data, rest := r.chunks.next(p)
	r.readBody(data)
	switch r.chunks.state {
	case chunksEnded:
		r.endBody()
	case chunksBroken:
		r.cut(KindMalformed, "the reply's chunked encoding is broken")
	case chunksTooLarge:
		r.cut(KindTooLarge, "a chunk's extensions or the trailers are longer than 64 KiB")
	}
	return rest
}

func (r *Response) readBody(p []byte) {
	if len(p) == 0 {
		return
	}
	r.decoder.Decode(p)
	if r.SawEndEvent() && r.spent {
		r.cut("", "") // nothing is gained by reading on to the end
	}
}

// endBody handles the proper end of the body.
func (r *Response) endBody() {
	if r.over {
		return
	}
	reusable := !r.spent
	r.decoder.End()
	r.stop()
	r.spent = !reusable // even a failed request leaves a good connection here
}

// hangUp handles the end of the connection. A nil error is an orderly close.
func (r *Response) hangUp(err error) {
	if err == nil && r.framing == byClose {
		r.endBody()
		return
	}
	how := "the server closed the connection"
	if err != nil {
		how = fmt.Sprintf("the connection broke (%v)", err)
	}
	r.cut(KindTruncated, how+" "+r.Progress())
}

// cut ends a response that will not reach its end. It fails as kind, unless the bytes so
// far have settled the matter.
func (r *Response) cut(kind, message string) {
	r.spent = r.spent || !r.over
	if r.settled() {
		r.endBody()
	} else {
		r.Fail(kind, message)
	}
}

// settled reports whether the rest of the body cannot change the outcome.
func (r *Response) settled() bool { return r.SawEndEvent() || r.ErrorPage }

// Over reports whether the response has succeeded or failed.
func (r *Response) Over() bool { return r.over }

// EndsByClosing reports whether only the end of the connection ends the body, so that a body
// which was cut short looks whole.
func (r *Response) EndsByClosing() bool { return r.framing == byClose }

// Progress says how far the response has come.
func (r *Response) Progress() string {
	switch {
	case r.at == 0:
		return "before any reply"
	case r.framing == inHead:
		return "in the middle of the reply's headers"
	case !r.stream:
		return "before the end of the reply"
	case r.count == 0:
		return "before the first token"
	}
	return fmt.Sprintf("after token event %d", r.count)
}

// Fail ends the response with a failure, unless it is already over.
func (r *Response) Fail(kind, message string) {
	if !r.over {
		r.kind, r.message, r.spent = kind, message, true
		r.stop()
	}
}

func (r *Response) stop() {
	if !r.over {
		r.over = true
		r.Release(&r.headText)
		r.Release(&r.blanks)
		r.decoder.Release()
	}
}
