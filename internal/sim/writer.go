package sim

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
)

const (
	jsonType   = "application/json"
	streamType = "text/event-stream; charset=utf-8"
	htmlType   = "text/html; charset=utf-8"
)

// A writer frames one reply as HTTP and server-sent events, with the quirks of both.
// After a failed write it does nothing.
type writer struct {
	conn *conn
	opts *Options
	last bool // the connection closes after this reply
	err  error

	wire   []byte // framed, and not yet written
	body   []byte // of a stream, and not yet framed
	events int
}

// head adds the status line and the headers. Each of extra is a whole header line.
func (w *writer) head(status int, contentType string, extra ...string) {
	if w.opts.has(Informational) {
		w.wire = append(w.wire, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </health>; rel=preload\r\n\r\n"...)
	}
	w.wire = fmt.Appendf(w.wire, "HTTP/1.1 %d %s\r\nServer: %s\r\nContent-Type: %s\r\n", status, http.StatusText(status), Owner, contentType)
	if w.last {
		extra = append(extra, "Connection: close")
	}
	for _, line := range extra {
		w.wire = append(append(w.wire, line...), "\r\n"...)
	}
	w.wire = append(w.wire, "\r\n"...)
}

// whole sends a reply that is not a stream.
func (w *writer) whole(status int, contentType, body string, extra ...string) {
	w.part(status, contentType, body, len(body), extra...)
}

// part announces a whole body, and sends its first n bytes.
func (w *writer) part(status int, contentType, body string, n int, extra ...string) {
	w.head(status, contentType, append(extra, "Content-Length: "+strconv.Itoa(len(body)))...)
	w.wire = append(w.wire, body[:n]...)
	w.write()
}

// open starts a stream.
func (w *writer) open() {
	switch {
	case w.opts.has(ContentLength): // end sends the head
	case w.opts.has(CloseDelimited):
		w.last = true
		w.head(http.StatusOK, streamType)
	default:
		w.head(http.StatusOK, streamType, "Transfer-Encoding: chunked")
	}
	if w.opts.has(BOM) {
		w.body = append(w.body, "\uFEFF"...)
	}
}

func (w *writer) line(parts ...string) {
	for _, part := range parts {
		w.body = append(w.body, part...)
	}
	switch {
	case w.opts.has(CRLF):
		w.body = append(w.body, '\r', '\n')
	case w.opts.has(CR):
		w.body = append(w.body, '\r')
	default:
		w.body = append(w.body, '\n')
	}
}

func (w *writer) comment() {
	if w.opts.has(Comments) {
		w.line(": ping")
		w.line()
	}
}

func (w *writer) event(data []byte) { w.namedEvent("", data) }

func (w *writer) namedEvent(name string, data []byte) {
	w.events++
	w.comment()
	if name != "" || w.opts.has(Fields) {
		w.line("event: ", cmp.Or(name, "message"))
	}
	if w.opts.has(Fields) {
		w.line("id: ", strconv.Itoa(w.events))
		w.line("retry: 1000")
	}
	if w.opts.has(Multiline) && bytes.HasPrefix(data, []byte("{")) {
		w.data(data[:1])
		data = data[1:]
	}
	w.data(data)
	w.line()
}

func (w *writer) data(text []byte) {
	w.body = append(w.body, "data:"...)
	if !w.opts.has(NoSpace) {
		w.body = append(w.body, ' ')
	}
	w.body = append(w.body, text...)
	w.line()
}

// flush sends the stream so far.
func (w *writer) flush() {
	if !w.opts.has(ContentLength) {
		w.frame()
		w.write()
	}
}

// end sends the rest of the stream, and ends its body properly.
func (w *writer) end() {
	if w.opts.has(ContentLength) {
		w.whole(http.StatusOK, streamType, string(w.body))
		return
	}
	w.frame()
	switch {
	case w.opts.has(CloseDelimited):
	case w.opts.has(Trailers):
		w.wire = append(w.wire, "0\r\nServer-Timing: total;dur=1\r\nX-Request-Status: done\r\n\r\n"...)
	default:
		w.wire = append(w.wire, "0\r\n\r\n"...)
	}
	w.write()
}

// frame moves the body to the wire.
func (w *writer) frame() {
	if w.opts.has(ByteByByte) {
		for i := range w.body {
			w.chunk(w.body[i : i+1])
			w.write()
		}
	} else if len(w.body) > 0 {
		w.chunk(w.body)
	}
	w.body = w.body[:0]
}

func (w *writer) chunk(data []byte) {
	if w.opts.has(CloseDelimited) {
		w.wire = append(w.wire, data...)
		return
	}
	w.wire = strconv.AppendInt(w.wire, int64(len(data)), 16)
	if w.opts.has(ChunkExtensions) {
		w.wire = append(w.wire, `;flag;note="a;b"`...)
	}
	w.wire = append(append(append(w.wire, "\r\n"...), data...), "\r\n"...)
}

// raw sends text with no framing.
func (w *writer) raw(text string) {
	w.wire = append(w.wire, text...)
	w.write()
}

func (w *writer) write() {
	if w.err == nil && len(w.wire) > 0 {
		_, w.err = w.conn.Write(w.wire)
	}
	w.wire = w.wire[:0]
}
