package protocol

import "github.com/goloadgen/go-loadgen/internal/wire"

// typedEvents is the format of APIs whose events each have a type, and whose streams close with
// an event of their own. A [DONE] does not stand in for that, since gateways add one to any stream.
type typedEvents struct {
	end string // names the last event
	// read takes an event or a whole reply, and reports whether it is well formed.
	read func(d *Decoder, data []byte) bool
}

func (f typedEvents) readEvent(d *Decoder, data []byte) bool {
	return data[0] == '{' && f.read(d, data)
}

func (f typedEvents) endStream(d *Decoder) {
	if !d.sawLast {
		d.reply.Fail(wire.KindTruncated, "the stream ended "+d.reply.Progress()+", with no "+f.end)
		return
	}
	d.judge()
}

func (f typedEvents) readDocument(d *Decoder, body []byte) bool {
	return d.failIfError(body) || f.readEvent(d, body)
}

// takeLast takes the event that ends a stream, or a whole reply.
func (d *Decoder) takeLast(e *event, data []byte) {
	switch {
	case d.content == eventStream:
		d.take(e, data)
		d.sawLast = true
		d.reply.EndEvent()
	case d.stream:
		d.failUnstreamed(data)
	default:
		d.takeWhole(e)
	}
}
