package protocol

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// A replyFormat reads an API's replies. It records tokens, counts and failures in d.reply, and a
// request that it does not fail has succeeded.
type replyFormat interface {
	// readEvent takes the data of a server-sent event, and reports whether it is well formed.
	readEvent(d *Decoder, data []byte) bool
	// endStream judges a stream that ended between two events.
	endStream(d *Decoder)
	// readDocument judges a whole JSON reply, and reports whether it is well formed.
	readDocument(d *Decoder, body []byte) bool
}

// A content is what a body holds, unless it is an error page. Proxies mislabel bodies, so the
// first byte decides.
type content uint8

const (
	unsniffed content = iota
	eventStream
	document // a whole JSON reply
)

const (
	bom     = "\xef\xbb\xbf"
	maxPage = 64 << 10
)

// A Decoder is the [wire.Decoder] of every API. It cuts a body into events, or gathers it whole,
// for the API's format. It gives the same answer wherever a read ends, and can be reused.
type Decoder struct {
	format  replyFormat
	reply   *wire.Response
	events  splitter
	pattern tokenPattern
	whole   wire.Hold // a body that is not an event stream
	content content
	bomRead uint8
	stream  bool // the request asked for events
	keep    bool
	keeper  *keeper // nil unless keep is set, and otherwise the next field
	kept    keeper

	usage    usage
	finished uint64 // a bit for each choice
	sawText  bool
	sawLast  bool // the event that ends a stream of typed events
	batch    Batch
}

// Expect says what the next request asks for.
func (d *Decoder) Expect(api *API, stream bool) { d.format, d.stream = api.format, stream }

// ExpectBatch says what the next reply must hold, if its API is batched.
func (d *Decoder) ExpectBatch(batch Batch) { d.batch = batch }

// Keep says whether the next reply is to be kept. It forgets the last.
func (d *Decoder) Keep(keep bool) { d.keep, d.keeper, d.kept = keep, nil, keeper{} }

// Kept returns as much of the reply as came, or nil if it was not kept or the request was never sent.
func (d *Decoder) Kept() *Reply {
	if d.keeper == nil {
		return nil
	}
	return new(d.keeper.whole)
}

// Reset implements [wire.Decoder].
func (d *Decoder) Reset(reply *wire.Response) {
	pattern := tokenPattern{frame: d.pattern.frame[:0]}
	*d = Decoder{format: d.format, stream: d.stream, keep: d.keep, batch: d.batch, reply: reply, pattern: pattern, usage: noUsage}
	if d.keep {
		d.keeper, d.kept.response = &d.kept, reply
	}
}

// Decode implements [wire.Decoder].
func (d *Decoder) Decode(p []byte) {
	if d.content == unsniffed && !d.reply.ErrorPage {
		p = d.sniff(p)
	}
	switch size := len(d.whole.Bytes()); {
	case len(p) == 0:
	case d.content == eventStream:
		d.split(p)
	case d.reply.ErrorPage:
		d.reply.Keep(&d.whole, p[:min(len(p), maxPage-size)])
		if len(d.whole.Bytes()) == maxPage {
			d.End()
		}
	case size+len(p) > wire.MaxEvent:
		d.reply.Fail(wire.KindTooLarge, "the reply is larger than 16 MiB")
	default:
		d.reply.Keep(&d.whole, p)
	}
}

// sniff skips a byte order mark and white space, and tells the content from what follows.
func (d *Decoder) sniff(p []byte) []byte {
	for len(p) > 0 && int(d.bomRead) < len(bom) && p[0] == bom[d.bomRead] {
		p = p[1:]
		d.bomRead++
	}
	if len(p) == 0 {
		return nil
	}
	d.bomRead = uint8(len(bom))
	p = bytes.TrimLeft(p, " \t\r\n")
	switch {
	case len(p) == 0:
	case p[0] == '{' || p[0] == '[':
		d.content = document
	case p[0] == '<' || !d.stream:
		d.reply.ErrorPage = true
	default:
		d.content = eventStream
	}
	return p
}

// End implements [wire.Decoder].
func (d *Decoder) End() {
	r, body := d.reply, d.whole.Bytes()
	switch {
	case r.ErrorPage:
		r.Fail(explainPage(r.Status, r.Location, body))
	case d.content == unsniffed:
		r.Fail(wire.KindEmpty, "the reply has an empty body")
	case d.content == eventStream:
		d.endStream()
	case d.format.readDocument(d, body):
	case r.EndsByClosing() && !gjson.ValidBytes(body):
		r.Fail(wire.KindTruncated, "the connection closed in the middle of the reply: "+excerpt(body))
	default:
		r.Fail(wire.KindMalformed, "the reply is not a valid completion: "+excerpt(body))
	}
}

func (d *Decoder) failUnstreamed(body []byte) {
	d.reply.Fail(wire.KindMalformed, "the server answered a streaming request with one whole JSON reply: "+
		"turn streaming off, or on in the server and any proxy: "+excerpt(body))
}

// Release implements [wire.Decoder].
func (d *Decoder) Release() {
	d.reply.Release(&d.whole)
	d.reply.Release(&d.events.line)
	d.reply.Release(&d.events.data)
	if d.keeper != nil {
		d.keeper.release()
	}
}
