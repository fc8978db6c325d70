package wire

import (
	"context"
	"errors"
)

// An attempt takes a request from the caller to a connection, and its outcome back.
type attempt struct {
	client *Client
	ctx    context.Context
	req    *Request
	reply  *Reply
	done   func()

	conn      conn
	unwatch   func() bool // reports false if ctx has closed the connection
	mayRedial bool
}

func (a *attempt) dial(redial bool) {
	cn, err := a.client.dial(a.ctx)
	if redial && a.ctx.Err() == nil {
		a.client.meter.redials.Add(1)
	}
	if err != nil {
		a.giveUp(err)
		return
	}
	a.send(cn)
}

func (a *attempt) send(cn conn) {
	a.client.habits.open.Add(1)
	cn.state().prepare(a)
	a.conn, a.unwatch = cn, context.AfterFunc(a.ctx, cn.close)
	cn.start()
}

// conclude runs when the response is over.
func (a *attempt) conclude() {
	a.client.habits.open.Add(-1)
	x, intact := a.conn.state(), a.unwatch()
	if x.died && !intact {
		x.cancelled = true // it was closed before it could start
	}
	stale := x.stale(a.mayRedial)
	x.report(a.reply)
	a.reply.Sent = a.reply.Sent && !stale
	if stale && intact && a.mayRedial {
		a.reply.reset()
		a.reply.Resent, a.mayRedial = true, false
		a.dial(true)
		return
	}
	if x.llama {
		a.client.habits.llama.Store(true)
	}
	if intact && x.reusable() {
		x.used, x.idleSince = true, x.ended
		a.client.pool.put(a.conn)
	}
	a.clean()
	a.done()
}

// clean makes the server's text safe to show.
func (a *attempt) clean() {
	reply, reason := a.reply, a.reply.FinishReason
	if reply.Message != "" {
		reply.Message = Clean(reply.Message, a.client.secrets.WithHeaders(a.req.Header))
	}
	if reason != "" && reason != "length" && reason != "stop" {
		reply.FinishReason = Clean(reason, a.client.secrets.WithHeaders(a.req.Header))
	}
}

// giveUp ends a request that has no connection.
func (a *attempt) giveUp(err error) {
	reply := a.reply
	reply.Start = timeOf(now())
	reply.End = reply.Start
	switch {
	case a.ctx.Err() != nil || errors.Is(err, errClosed):
		reply.Cancelled = true
	case errors.Is(err, ErrLimit):
		reply.Kind, reply.Message = KindClientLimit, err.Error()
	default:
		reply.Kind, reply.Message = KindDial, err.Error()
	}
	a.done()
}
