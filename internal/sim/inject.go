package sim

import (
	"net/http"
	"strings"
	"time"
)

const (
	// floodLimit ends a line that "never ends", far past what any client should accept.
	floodLimit = 1 << 30
	// lingerTime is how long an early reply's connection stays open, unread.
	lingerTime = 100 * time.Millisecond
)

func engineFailure() *refusal {
	return refuse(http.StatusInternalServerError, "The simulated engine failed.")
}

func htmlPage(title string) string {
	return "<!DOCTYPE html>\n<html><head><title>" + title + "</title></head>\n<body><h1>" + title + "</h1></body></html>\n"
}

// refuseUnread answers a request whose body the client may still be sending.
func (r *reply) refuseUnread() {
	r.out.last = true
	r.refuse(refuse(http.StatusRequestEntityTooLarge, "The simulated server refuses this request unread."))
	select {
	case <-time.After(lingerTime):
	case <-r.server.Done():
	}
}

// failAtOnce injects the faults that need no engine, and reports whether there was one.
func (r *reply) failAtOnce() bool {
	switch r.fault {
	case RateLimited:
		r.refuse(refuse(http.StatusTooManyRequests, "The simulated server has too many requests."), "Retry-After: 1")
	case Unavailable:
		r.refuse(refuse(http.StatusServiceUnavailable, "The simulated server is overloaded."))
	case BadGateway:
		r.out.whole(http.StatusBadGateway, htmlType, htmlPage("502 Bad Gateway"))
	case HTML:
		r.out.whole(http.StatusOK, htmlType, htmlPage("Sign in to continue"))
	case NotHTTP:
		r.out.raw("220 simulated mail server ready\r\n\r\n")
		r.out.last = true
	case HugeHeader:
		r.flood("HTTP/1.1 200 OK\r\nX-Endless: ", r.out.raw)
	case Hangup, Silent:
		r.dropConnection()
	default:
		return false
	}
	return true
}

// breakStream injects a fault after a stream's tokens, and reports whether that ended the stream.
func (r *reply) breakStream() bool {
	unframed := func(text string) {
		r.out.body = append(r.out.body, text...)
		r.out.frame()
		r.out.write()
	}
	switch r.fault {
	case EngineError, ErrorFirst:
		r.format.streamError()
	case EarlyEnd:
		r.out.end()
	case HalfEvent:
		r.out.body = append(r.out.body, `data: {"choices":[{"index":0,"fini`...)
		fallthrough
	case Cut, Reset, Stall, Die:
		r.out.flush()
		r.dropConnection()
	case EndlessLine:
		r.flood(`data: {"id":"`, unframed)
	case Malformed:
		r.out.event([]byte(`{"choices":[],"usage":{"completion_tokens":1`))
		return false
	default:
		return false
	}
	return true
}

func (r *reply) streamError() {
	d := r.opts.Dialect
	if d == TRTLLM { // the exception escapes, and cuts the body
		r.out.flush()
		r.dropConnection()
		return
	}
	r.out.event([]byte(d.errorEvent(engineFailure())))
	if d == SGLang {
		r.usageEvent()
	}
	if d == LlamaCpp {
		r.out.end()
		return
	}
	r.done()
}

// breakWhole is breakStream for a reply that is not streamed.
func (r *reply) breakWhole(body string) bool {
	switch r.fault {
	case EngineError, ErrorFirst:
		failure := engineFailure()
		if r.opts.Dialect == TRTLLM {
			failure.status = http.StatusBadRequest
		}
		r.refuse(failure)
	case EarlyEnd, HalfEvent, Cut, Reset, Stall, Die:
		r.out.part(http.StatusOK, jsonType, body, len(body)/2)
		r.dropConnection()
	case EndlessLine:
		r.flood("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n"+`{"id":"`, r.out.raw)
	case Malformed:
		r.out.whole(http.StatusOK, jsonType, body[:len(body)/2])
	default:
		return false
	}
	return true
}

// dropConnection gives the connection up in the fault's way.
func (r *reply) dropConnection() {
	r.out.last = true
	switch r.fault {
	case Silent, Stall:
		select {
		case <-r.gone:
		case <-r.server.Done():
		}
	case Reset:
		_ = r.out.conn.socket.SetLinger(0)
		_ = r.out.conn.socket.Close()
	case Die:
		r.server.stop()
	default: // serve closes it
	}
}

// flood sends start, and then letters until the client gives up.
func (r *reply) flood(start string, send func(string)) {
	r.out.last = true
	send(start)
	letters := strings.Repeat("x", 64<<10)
	for sent := 0; sent < floodLimit && r.out.err == nil; sent += len(letters) {
		send(letters)
	}
}
