package wire

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	dataField = "data: "
	doneData  = "[DONE]"
	maxLine   = maxEvent + len(dataField)
)

// An eventName is the event: field, as far as it matters.
type eventName uint8

const (
	namedMessage eventName = iota
	namedError
	namedOther
)

// A splitter is the state of a stream of server-sent events between reads.
type splitter struct {
	line     hold // the start of a line
	data     hold // the event's data so far, with a line feed after each line
	name     eventName
	afterCR  bool // a line feed that comes next belongs to the last line
	sawEvent bool
	stray    string // the first line that is no part of an event stream
}

// split cuts body bytes into lines.
func (d *decoder) split(p []byte) {
	s := &d.events
	for len(p) > 0 && !d.over && !d.sawDone {
		if s.afterCR {
			p, s.afterCR = bytes.TrimPrefix(p, crlf[1:]), false
			continue
		}
		end := lineEnd(p)
		line := p[:end]
		if len(s.line.bytes())+len(line) > maxLine {
			d.failLargeEvent()
			return
		}
		if end == len(p) || s.line.buf != nil {
			if !d.keep(&s.line, line) || end == len(p) {
				return
			}
			line = s.line.bytes()
		}
		p, s.afterCR = p[end+1:], p[end] == '\r'
		if s.afterCR && len(p) > 0 && p[0] == '\n' {
			p, s.afterCR = p[1:], false
		}
		d.readLine(line, len(p) > 0 && (p[0] == '\n' || p[0] == '\r'))
		s.line.release(d.held)
	}
}

// lineEnd returns the index of the first CR or LF, or len(p). It looks through a window at
// a time, or a stream that never uses one of the two would be searched whole for every line.
func lineEnd(p []byte) int {
	const window = 1024
	for start := 0; start < len(p); start += window {
		part := p[start:min(start+window, len(p))]
		lf := bytes.IndexByte(part, '\n')
		if lf == 0 {
			return start
		}
		if lf > 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return start + cr
		}
		if lf > 0 {
			return start + lf
		}
	}
	return len(p)
}

// readLine handles one line. If last is set, a blank line is known to follow.
func (d *decoder) readLine(line []byte, last bool) {
	if len(line) == 0 {
		d.endEvent()
		return
	}
	if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
		d.readData(bytes.TrimPrefix(value, []byte(" ")), last)
		return
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	switch value = bytes.TrimSpace(value); string(field) {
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
	case "", "message":
		return namedMessage
	case "error":
		return namedError
	}
	return namedOther
}

func (d *decoder) readData(value []byte, last bool) {
	s := &d.events
	switch first := s.data.buf == nil; {
	case len(s.data.bytes())+len(value) > maxEvent:
		d.failLargeEvent()
	case first && (last || string(value) == doneData):
		d.readEvent(value) // the usual case: in place, without a copy
	case d.keep(&s.data, value):
		d.keep(&s.data, crlf[1:])
	}
}

// readStray ignores an unknown line, as the standard says, unless it is a bare error object.
func (d *decoder) readStray(line []byte) {
	if e := new(event); e.parse(line) && e.failed {
		d.failWithEvent(line)
	} else if d.events.stray == "" {
		d.events.stray = excerpt(line)
	}
}

func (d *decoder) endEvent() {
	s := &d.events
	if s.data.buf != nil || s.name == namedError {
		d.readEvent(s.data.bytes())
		s.data.release(d.held)
	}
	s.name = namedMessage
}

func (d *decoder) readEvent(data []byte) {
	switch data = bytes.TrimSpace(data); {
	case d.events.name == namedError:
		d.failWithEvent(data)
	case d.count == maxTokenEvents:
		d.fail(KindTooLarge, "the reply has 4 million token events")
	case d.stencil.fits(data):
		d.addToken(d.stencil.answer, d.at)
	case len(data) == 0:
	case string(data) == doneData:
		d.sawDone, d.doneAt = true, d.at
		if d.spent {
			d.conclude() // nothing is gained by reading on to the end
		}
	default:
		d.parseEvent(data)
	}
}

func (d *decoder) parseEvent(data []byte) {
	var e event
	switch valid := e.parse(data); {
	case valid && e.failed:
		d.failWithEvent(data)
	case valid:
		d.events.sawEvent = true
		d.add(&e, d.at)
		d.stencil.cut(data, &e)
	case d.events.name == namedMessage:
		d.fail(KindMalformed, "an event is not a valid completion chunk: "+excerpt(data))
	}
}

func (d *decoder) failWithEvent(data []byte) {
	d.fail(errorKind(data, KindStreamError), errorText(data))
}

func (d *decoder) failLargeEvent() {
	d.fail(KindTooLarge, "an event is larger than 16 MiB")
}

// endStream handles the proper end of the body of an event stream.
func (d *decoder) endStream() {
	s := &d.events
	whole := d.sawDone || d.flushEvent()
	switch {
	case d.over:
	case d.sawDone || whole && d.finishReason != "":
		d.conclude()
	case !whole:
		d.fail(KindTruncated, "the stream ended in the middle of an event, "+d.progress())
	case s.sawEvent:
		d.fail(KindTruncated, "the stream ended "+d.progress()+", with no finish reason and no [DONE]")
	case s.stray != "":
		d.fail(KindMalformed, "the reply is not an event stream: "+s.stray)
	default:
		d.fail(KindEmpty, "the stream ended with no events")
	}
}

// flushEvent reads a last event that lacks only its blank line. It reports false if the
// stream ends with part of an event.
func (d *decoder) flushEvent() bool {
	s := &d.events
	if line := s.line.bytes(); len(line) > 0 {
		if strings.HasPrefix(dataField, string(line)) {
			return false
		}
		d.readLine(line, false)
	}
	data := bytes.TrimSpace(s.data.bytes())
	if len(data) > 0 && s.name == namedMessage && string(data) != doneData && !gjson.ValidBytes(data) {
		return false
	}
	d.endEvent()
	return true
}
