package protocol

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

const (
	dataField = "data: "
	doneData  = "[DONE]"
	maxLine   = wire.MaxEvent + len(dataField)
)

var lineFeed = []byte("\n")

// An eventName is the event: field, as far as it matters.
type eventName uint8

const (
	namedMessage eventName = iota
	namedError
	namedOther
)

// A splitter is the state of a stream of server-sent events between reads.
type splitter struct {
	line     wire.Hold // the start of a line
	data     wire.Hold // the event's data so far, with a line feed after each line
	name     eventName
	afterCR  bool   // a line feed that comes next belongs to the last line
	sawEvent bool   // the API has understood one
	stray    string // the first line that is no part of an event stream
}

// split cuts body bytes into lines.
func (d *Decoder) split(p []byte) {
	s := &d.events
	for len(p) > 0 && !d.reply.Over() && !d.reply.SawEndEvent() {
		if s.afterCR {
			p, s.afterCR = bytes.TrimPrefix(p, lineFeed), false
			continue
		}
		if p[0] == '\n' && !s.line.InUse() { // every other line is blank, and needs no search
			p = p[1:]
			d.endEvent()
			continue
		}
		end := lineEnd(p)
		line := p[:end]
		if len(s.line.Bytes())+len(line) > maxLine {
			d.failLargeEvent()
			return
		}
		if end == len(p) || s.line.InUse() {
			if !d.reply.Keep(&s.line, line) || end == len(p) {
				return
			}
			line = s.line.Bytes()
		}
		p, s.afterCR = p[end+1:], p[end] == '\r'
		if s.afterCR && len(p) > 0 && p[0] == '\n' {
			p, s.afterCR = p[1:], false
		}
		d.readLine(line, len(p) > 0 && (p[0] == '\n' || p[0] == '\r'))
		d.reply.Release(&s.line)
	}
}

// lineEnd returns the index of the first CR or LF, or len(p). It looks through a window at
// a time, or a stream that never uses one of the two would be searched whole for every line.
func lineEnd(p []byte) int {
	const window = 1024
	for start := 0; start < len(p); start += window {
		part := p[start:min(start+window, len(p))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return start + cr
		}
		if lf >= 0 {
			return start + lf
		}
	}
	return len(p)
}

// readLine handles one line. If last is set, a blank line is known to follow.
func (d *Decoder) readLine(line []byte, last bool) {
	if len(line) == 0 {
		d.endEvent()
		return
	}
	if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		d.readData(bytes.TrimPrefix(value, []byte(" ")), last)
		return
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimSpace(value)
	switch string(field) {
	case "", "id", "retry", "data":
	case "event":
		d.events.name = nameOf(value)
	case "error": // older builds of llama.cpp
		d.failWithEvent(value)
	default:
		d.readStray(line)
	}
}

func nameOf(value []byte) eventName {
	switch string(value) {
	case "", "message", "message_start", "message_delta", "message_stop", "content_block_start", "content_block_delta":
		return namedMessage
	case "error":
		return namedError
	}
	if bytes.HasPrefix(value, []byte("response.")) {
		return namedMessage
	}
	return namedOther
}

func (d *Decoder) readData(value []byte, last bool) {
	s := &d.events
	switch first := !s.data.InUse(); {
	case len(s.data.Bytes())+len(value) > wire.MaxEvent:
		d.failLargeEvent()
	case first && (last || string(value) == doneData):
		d.readEvent(value) // the usual case: in place, without a copy
	case d.reply.Keep(&s.data, value):
		d.reply.Keep(&s.data, lineFeed)
	}
}

// readStray ignores an unknown line, as the standard says, unless it is a bare error object.
func (d *Decoder) readStray(line []byte) {
	if !d.failIfError(line) && d.events.stray == "" {
		d.events.stray = excerpt(line)
	}
}

// failIfError fails the request if data is an error object in any server's words, and reports whether it is.
func (d *Decoder) failIfError(data []byte) bool {
	e := completion{event: event{usage: noUsage}}
	failed := e.parse(data) && e.failed
	if failed {
		d.failWithEvent(data)
	}
	return failed
}

func (d *Decoder) endEvent() {
	s := &d.events
	if s.data.InUse() || s.name == namedError {
		d.readEvent(s.data.Bytes())
		d.reply.Release(&s.data)
	}
	s.name = namedMessage
}

func (d *Decoder) readEvent(data []byte) {
	data = bytes.TrimSpace(data)
	switch text := d.pattern.match(data); {
	case d.events.name == namedError:
		d.failWithEvent(data)
	case text != nil:
		d.reply.Token(d.pattern.answer)
		addSize(&d.reply.Text, d.pattern.part, text)
		if d.keeper != nil {
			d.keeper.addText(d.pattern.part, text)
		}
	case len(data) == 0:
	case string(data) == doneData:
		d.reply.EndEvent()
	case d.format.readEvent(d, data):
		d.events.sawEvent = true
	case d.events.name == namedMessage:
		d.reply.Fail(wire.KindMalformed, "an event is not a valid completion chunk: "+excerpt(data))
	}
}

func (d *Decoder) failWithEvent(data []byte) {
	d.reply.Fail(errorKind(data, wire.KindStreamError), errorText(data))
}

func (d *Decoder) failLargeEvent() {
	d.reply.Fail(wire.KindTooLarge, "an event is larger than 16 MiB")
}

// endStream handles the proper end of the body of an event stream.
func (d *Decoder) endStream() {
	s := &d.events
	whole := d.reply.SawEndEvent() || d.flushEvent()
	switch {
	case d.reply.Over():
	case !whole:
		d.reply.Fail(wire.KindTruncated, "the stream ended in the middle of an event, "+d.reply.Progress())
	case s.sawEvent || d.reply.SawEndEvent():
		d.format.endStream(d)
	case s.stray != "":
		d.reply.Fail(wire.KindMalformed, "the reply is not an event stream: "+s.stray)
	default:
		d.reply.Fail(wire.KindEmpty, "the stream ended with no events")
	}
}

// flushEvent reads a last event that lacks only its blank line. It reports false if the
// stream ends with part of an event.
func (d *Decoder) flushEvent() bool {
	s := &d.events
	if line := s.line.Bytes(); len(line) > 0 {
		if strings.HasPrefix(dataField, string(line)) {
			return false
		}
		d.readLine(line, false)
	}
	data := bytes.TrimSpace(s.data.Bytes())
	if len(data) > 0 && s.name == namedMessage && string(data) != doneData && !gjson.ValidBytes(data) {
		return false
	}
	d.endEvent()
	return true
}
