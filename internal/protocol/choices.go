package protocol

import "github.com/goloadgen/go-loadgen/internal/wire"

// choices is the format of replies on completions and chat. Either API may answer in the
// other's shape, as some gateways do.
type choices struct{}

func (choices) readEvent(d *Decoder, data []byte) bool {
	e := completion{event: d.newEvent()}
	switch {
	case !e.parse(data):
		return false
	case e.failed:
		d.failWithEvent(data)
	default:
		d.take(&e.event, data)
	}
	return true
}

func (choices) endStream(d *Decoder) {
	r := d.reply
	if !r.SawEndEvent() && r.FinishReason == "" {
		r.Fail(wire.KindTruncated, "the stream ended "+r.Progress()+", with no finish reason and no [DONE]")
		return
	}
	d.judge()
}

func (choices) readDocument(d *Decoder, body []byte) bool {
	e := completion{event: d.newEvent()}
	switch {
	case !e.parse(body):
		return false
	case e.failed:
		d.failWithEvent(body)
	case d.stream:
		d.failUnstreamed(body)
	case !e.hasChoice:
		d.reply.Fail(wire.KindEmpty, "the reply has no choices: "+excerpt(body))
	default:
		d.takeWhole(&e.event)
	}
	return true
}
