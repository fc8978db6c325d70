package wire

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

// A framing is how the end of a body is known.
type framing uint8

const (
	inHead framing = iota
	byChunks
	byLength
	byClose
)

// A content is what a body holds. Proxies mislabel bodies, so its first byte decides.
type content uint8

const (
	unsniffed content = iota
	eventStream
	document // a whole JSON reply
	page     // an error or anything else, kept only to be quoted
	verbatim // the reply to a [Call], whatever it holds
)

const (
	bom     = "\xef\xbb\xbf"
	maxPage = 64 << 10
)

// A decoder is pushed the bytes of one HTTP response, and says what became of the request.
// Once it is over it has either succeeded or failed, and takes no more.
type decoder struct {
	tally
	events  splitter
	chunks  chunkReader
	stencil stencil
	at      instant // when the latest bytes arrived
	doneAt  instant // when [DONE] did

	framing framing
	content content
	over    bool
	stream  bool // the request asked for events
	spent   bool // the connection cannot serve another request
	llama   bool // the Server header names llama.cpp
	bomRead uint8

	status   int
	left     int    // bytes to come, with byLength
	headSize int    // counts interim replies too
	location string // where a redirect points
	whole    hold   // the head, and then a body that is not an event stream
	held     *atomic.Int64
	body     *bytes.Buffer // takes a verbatim body
}

// reset readies d for a response. Large buffers are counted in held.
func (d *decoder) reset(stream bool, gaps gapList, held *atomic.Int64) {
	*d = decoder{stream: stream, held: held, stencil: stencil{frame: d.stencil.frame[:0]}}
	d.usage, d.gaps = noUsage, gaps
}

// push decodes bytes that arrived at the given time, and keeps no reference to them.
func (d *decoder) push(p []byte, at instant) {
	d.at = max(d.at, (at+resolution-1)/resolution*resolution)
	for len(p) > 0 && !d.over {
		switch d.framing {
		case inHead:
			p = d.readHead(p)
		case byChunks:
			p = d.readChunks(p)
		case byLength:
			n := min(len(p), d.left)
			d.readBody(p[:n])
			p = p[n:]
			if d.left -= n; d.left == 0 {
				d.endBody()
			}
		case byClose:
			d.readBody(p)
			p = nil
		}
	}
	// Bytes beyond the response would be taken for the start of the next.
	d.spent = d.spent || len(p) > 0
}

func (d *decoder) readChunks(p []byte) []byte {
	data, rest := d.chunks.next(p)
	d.readBody(data)
	switch d.chunks.state {
	case chunksEnded:
		d.endBody()
	case chunksBroken:
		d.cut(KindMalformed, "the reply's chunked encoding is broken")
	case chunksTooLarge:
		d.cut(KindTooLarge, "a chunk's extensions or the trailers are longer than 64 KiB")
	}
	return rest
}

func (d *decoder) readBody(p []byte) {
	if d.content == unsniffed {
		p = d.sniff(p)
	}
	if len(p) == 0 {
		return
	}
	switch d.content {
	case eventStream:
		d.split(p)
	case document:
		if len(d.whole.bytes())+len(p) > maxEvent {
			d.fail(KindTooLarge, "the reply is larger than 16 MiB")
			return
		}
		d.keep(&d.whole, p)
	case page:
		d.keep(&d.whole, p[:min(len(p), maxPage-len(d.whole.bytes()))])
		if len(d.whole.bytes()) == maxPage {
			d.failWithPage()
		}
	case verbatim:
		d.body.Write(p)
	}
}

// sniff skips a byte order mark and white space, and tells the content from what follows.
func (d *decoder) sniff(p []byte) []byte {
	for len(p) > 0 && int(d.bomRead) < len(bom) && p[0] == bom[d.bomRead] {
		p = p[1:]
		d.bomRead++
	}
	if len(p) == 0 {
		return nil
	}
	d.bomRead = uint8(len(bom))
	switch p = bytes.TrimLeft(p, " \t\r\n"); {
	case len(p) == 0:
	case p[0] == '{' || p[0] == '[':
		d.content = document
	case p[0] == '<' || !d.stream:
		d.content = page
	default:
		d.content = eventStream
	}
	return p
}

// endBody handles the proper end of the body.
func (d *decoder) endBody() {
	if d.over {
		return
	}
	reusable := !d.spent
	switch d.content {
	case unsniffed:
		d.fail(KindEmpty, "the reply has an empty body")
	case eventStream:
		d.endStream()
	case document:
		d.endDocument(d.whole.bytes())
	case page:
		d.failWithPage()
	case verbatim:
		d.stop()
	}
	d.spent = !reusable // even a failed request leaves a good connection here
}

func (d *decoder) endDocument(body []byte) {
	var e event
	switch valid := e.parse(body); {
	case !valid && d.framing == byClose && !gjson.ValidBytes(body):
		d.fail(KindTruncated, "the connection closed in the middle of the reply: "+excerpt(body))
	case !valid:
		d.fail(KindMalformed, "the reply is not a valid completion: "+excerpt(body))
	case e.failed:
		d.fail(errorKind(body, KindStreamError), errorText(body))
	case d.stream:
		d.fail(KindMalformed, "the server answered a streaming request with one whole JSON reply: "+
			"turn streaming off, or on in the server and any proxy: "+excerpt(body))
	case !e.hasChoice:
		d.fail(KindEmpty, "the reply has no choices: "+excerpt(body))
	default:
		d.addWhole(&e, d.at)
		d.conclude()
	}
}

func (d *decoder) failWithPage() {
	d.fail(explainPage(d.status, d.location, d.whole.bytes()))
}

// hangUp handles the end of the connection. A nil error is an orderly close.
func (d *decoder) hangUp(err error) {
	if err == nil && d.framing == byClose {
		d.endBody()
		return
	}
	how := "the server closed the connection"
	if err != nil {
		how = fmt.Sprintf("the connection broke (%v)", err)
	}
	d.cut(KindTruncated, how+" "+d.progress())
}

// cut ends a response that will not reach its end. It fails as kind, unless the bytes so
// far have settled the matter.
func (d *decoder) cut(kind, message string) {
	if d.over {
		return
	}
	d.spent = true
	switch {
	case d.sawDone:
		d.conclude()
	case d.content == page:
		d.failWithPage()
	default:
		d.fail(kind, message)
	}
}

// settled reports whether the rest of the body cannot change the outcome.
func (d *decoder) settled() bool { return d.sawDone || d.content == page }

// progress says how far the response has come.
func (d *decoder) progress() string {
	switch {
	case d.at == 0:
		return "before any reply"
	case d.framing == inHead:
		return "in the middle of the reply's headers"
	case !d.stream:
		return "before the end of the reply"
	case d.count == 0:
		return "before the first token"
	}
	return fmt.Sprintf("after token event %d", d.count)
}

// conclude judges a response that ended as it should.
func (d *decoder) conclude() {
	d.kind, d.message = d.judge(d.stream)
	d.stop()
}

// fail ends the response with a failure, unless it is already over.
func (d *decoder) fail(kind, message string) {
	if !d.over {
		d.kind, d.message, d.spent = kind, message, true
		d.stop()
	}
}

func (d *decoder) stop() {
	d.over = true
	d.whole.release(d.held)
	d.events.line.release(d.held)
	d.events.data.release(d.held)
}

// keep adds p to h, or else fails the request and reports false.
func (d *decoder) keep(h *hold, p []byte) bool {
	if h.add(p, d.held) {
		return true
	}
	d.fail(KindTooLarge, "the unfinished events of all streams together are larger than 256 MiB")
	return false
}
