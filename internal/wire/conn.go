package wire

import (
	"bytes"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// tick is the longest that a reader waits while requests are open. Waking later than that
	// shows a pause, even one during which nothing was due.
	tick = 10 * time.Millisecond

	// After the end event, a server has doneGrace to end the body before its connection is given up.
	doneGrace = 250 * time.Millisecond
	// The body of an error reply may pause for pageGrace before it is quoted as it is.
	pageGrace = time.Second
)

// A conn is a connection, which carries one request at a time.
type conn interface {
	state() *connState
	// start sends the prepared request, and has it finished when it is over. It does not wait.
	start()
	// close closes the connection, and cancels a request on it. It does not wait.
	close()
}

// A connState is the part of a connection that both read paths share. From start until it
// finishes it belongs to the connection's reader, and otherwise to whoever holds the
// connection.
type connState struct {
	Response
	upload
	attempt   *attempt
	client    *Client
	started   instant // 0 until the first write
	ended     instant
	written   bool // the whole request has gone
	cancelled bool
	died      bool // the connection ended before any byte of the reply

	// These tell whether the server read a request whose connection died.
	earlier int64          // bytes written to the socket before it
	broke   error          // nil after an orderly close
	remains io.WriteCloser // the socket, left open for stale

	closed    atomic.Bool
	closedAt  atomic.Int64 // an instant
	unasked   []byte       // what the server said first, such as a 503 to every new connection
	used      bool         // the connection has carried a request
	idleSince instant      // when it was opened, or its last request ended
}

func (x *connState) init(client *Client) {
	x.client, x.idleSince = client, now()
}

func (x *connState) state() *connState { return x }

// prepare readies the connState for a request, and lends it the reply's buffer.
func (x *connState) prepare(a *attempt) {
	x.reset(a.req, a.reply.gaps, &x.client.held)
	x.attempt, x.upload, x.started = a, upload{request: a.req}, 0
	x.written, x.cancelled, x.died = false, false, false
}

// receive takes bytes that arrived at the given time, and returns how many token events
// they completed.
func (x *connState) receive(p []byte, at instant) int {
	if x.at == 0 && x.used {
		x.client.habits.keeps.Store(true)
	}
	before := x.count
	x.push(p, max(at, x.started))
	if before == 0 && x.count > 0 && x.request.OnFirstToken != nil {
		x.request.OnFirstToken(x.firstToken - x.started)
	}
	if x.SawEndEvent() {
		x.drain()
	}
	return x.count - before
}

// drain decides whether to wait for the end of the body after the end event. Waiting saves the
// connection, but a server that never ends its bodies would delay every next request.
func (x *connState) drain() {
	switch c := x.client; {
	case x.over && !x.spent:
		c.endsBodies.Store(true)
	case c.leavesBodiesOpen.Load() && !c.endsBodies.Load():
		x.cut("", "")
	}
}

// lose handles the end of the connection. A nil error is an orderly close.
func (x *connState) lose(err error) {
	x.died, x.broke = x.at == 0, err
	if x.unasked != nil {
		x.push(x.unasked, now())
		if x.Status == fasthttp.StatusOK {
			x.kind, x.message = KindMalformed, "the server replied before it was sent a request"
			x.stop()
		}
	}
	x.hangUp(err)
	x.spent = true
}

func (x *connState) cancel() {
	x.cancelled = !x.over && !x.SawEndEvent()
	x.cut("", "")
}

// deadline returns when the request runs out of time, if no more bytes come.
func (x *connState) deadline() instant {
	opts := &x.client.opts
	whole := after(x.started, opts.Timeout)
	switch {
	case x.started == 0:
		return never
	case x.SawEndEvent():
		return min(whole, x.endEvent+doneGrace)
	case x.settled():
		return min(whole, x.at+pageGrace)
	case x.count > 0:
		return min(whole, after(x.lastEnd, opts.IdleTimeout))
	}
	return whole
}

// expire ends a request whose deadline has passed.
func (x *connState) expire() {
	opts := &x.client.opts
	if x.SawEndEvent() {
		x.client.leavesBodiesOpen.Store(true)
	}
	switch {
	case x.deadline() < after(x.started, opts.Timeout):
		silent := fmt.Sprintf("the server sent no token for %v, the idle timeout, ", opts.IdleTimeout)
		x.cut(KindTimeout, silent+x.Progress())
	case x.at == 0 && !x.written:
		x.cut(KindTimeout, fmt.Sprintf("the request timed out at %v, before the server had read it", opts.Timeout))
	default:
		x.cut(KindTimeout, fmt.Sprintf("the request timed out at %v, %s", opts.Timeout, x.Progress()))
	}
}

// markClosed reports whether the connection was open until now.
func (x *connState) markClosed() bool {
	x.closedAt.CompareAndSwap(0, int64(now()))
	return !x.closed.Swap(true)
}

func (x *connState) reusable() bool { return x.written && !x.spent }

// finish hands the connState back to its attempt.
func (x *connState) finish(at instant) {
	a := x.attempt
	x.attempt, x.request, x.decoder = nil, nil, nil
	x.ended = at
	go a.conclude()
}

// report fills in the reply, and gives its buffer back.
func (x *connState) report(r *Reply) {
	end := x.lastEnd
	if x.kind != "" || x.cancelled {
		end = max(x.ended, x.at)
	}
	r.Sent = x.sent > 0
	if x.started == 0 {
		x.started = end
	}
	r.Start, r.End, r.Closed = timeOf(x.started), timeOf(end), timeOf(x.at)
	r.FirstToken, r.FirstAnswer = timeOf(x.firstToken), timeOf(x.firstAnswer)
	r.LastToken = timeOf(max(x.lastToken, x.firstToken)) // the only token may have come with the finish event
	r.Events, r.Report = x.count, x.Report
	r.Status, r.Kind, r.Message, r.Cancelled = x.Status, x.kind, x.message, x.cancelled
	if x.cancelled {
		r.Kind, r.Message = "", ""
	}
	r.gaps, x.gaps = x.gaps, gapList{}
}

// receiveUnasked takes bytes that came before any request, and reports whether they end the
// connection, as anything but a stray line break does.
func (x *connState) receiveUnasked(p []byte) bool {
	if len(bytes.TrimSpace(p)) == 0 {
		return false
	}
	x.unasked = bytes.Clone(p[:min(len(p), 2*MaxMessage)])
	return true
}
