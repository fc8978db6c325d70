package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// maxDials is how many connections are being opened at most. It is half of the smallest
// common accept queue.
const maxDials = 64

var errClosed = errors.New("the client is closed")

// A Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	opts    Options
	route   *route
	heads   *headBuilder
	secrets secrets

	pool    pool
	dialing chan struct{} // a semaphore
	poller  *poller       // nil if connections cannot be polled
	watcher *watcher      // looks after those that are not
	closing sync.Once

	meter meter
	held  atomic.Int64 // bytes in large buffers

	// What the server has been seen to do after [DONE].
	endsBodies, leavesBodiesOpen atomic.Bool
}

// NewClient returns a client that has no connections yet. The caller must close it.
func NewClient(opts Options) (*Client, error) {
	if err := opts.validate(); err != nil {
		return nil, err
	}
	c := &Client{opts: opts, secrets: secretsOf(&opts), dialing: make(chan struct{}, maxDials)}
	c.ForgetDelays()
	c.route = newRoute(&c.opts)
	c.heads = newHeadBuilder(&c.opts, c.route)
	c.watcher = newWatcher(c)
	if opts.Dial == nil && c.route.plain() {
		c.poller = newPoller(c)
	}
	return c, nil
}

// Do sends a request, waits until it is over, and overwrites reply with the outcome. If ctx
// ends first, so does the request, as cancelled.
//
// Nothing is retried, except that a connection which the server closed while it lay idle is
// replaced once, and the clock started again.
//
// Thousands of goroutines wait here, and their stacks are much of a run's memory. So the
// work of dialling, writing and reading is done on others.
func (c *Client) Do(ctx context.Context, req *Request, reply *Reply) {
	reply.reset()
	if ctx.Err() != nil {
		c.failToSend(ctx, reply, nil)
		return
	}
	cn, lost := c.pool.take()
	if cn != nil {
		if c.send(ctx, cn, req, reply) {
			return
		}
		reply.reset()
		lost = true
	}
	if lost {
		c.meter.redials.Add(1)
	}
	cn, err := c.dialAside(ctx)
	if err != nil {
		c.failToSend(ctx, reply, err)
		return
	}
	c.send(ctx, cn, req, reply)
}

// send runs a request on a connection, and reports false if the connection was stale.
func (c *Client) send(ctx context.Context, cn conn, req *Request, reply *Reply) bool {
	x := cn.state()
	x.prepare(req, reply)
	cn.start()
	keep := true
	select {
	case <-x.done:
	case <-ctx.Done():
		keep = false
		cn.close()
		<-x.done
	}
	stale := x.stale() || x.died && x.started == 0
	x.report(reply)
	c.clean(req, reply)
	if keep && x.reusable() {
		x.used, x.idleSince = true, x.ended
		c.pool.put(cn)
	}
	return !stale
}

// clean makes the server's text in a reply safe to show.
func (c *Client) clean(req *Request, reply *Reply) {
	if reply.Message != "" {
		reply.Message = c.secrets.with(req.Header).clean(reply.Message)
	}
	if reason := reply.FinishReason; reason != "" && reason != "length" && reason != "stop" {
		reply.FinishReason = c.secrets.with(req.Header).clean(reason)
	}
}

func (c *Client) failToSend(ctx context.Context, reply *Reply, err error) {
	reply.Start = timeOf(now())
	reply.End = reply.Start
	switch {
	case ctx.Err() != nil || errors.Is(err, errClosed):
		reply.Cancelled = true
	case errors.Is(err, ErrLimit):
		reply.Kind, reply.Message = KindClientLimit, err.Error()
	default:
		reply.Kind, reply.Message = KindDial, err.Error()
	}
}

// dialAside dials on a goroutine of its own, whose deep stack is freed afterwards.
func (c *Client) dialAside(ctx context.Context) (cn conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		cn, err = c.dial(ctx)
	}()
	<-done
	return cn, err
}

func (c *Client) dial(ctx context.Context) (conn, error) {
	timeout := min(dialTimeout, after(0, c.opts.Timeout))
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	select {
	case c.dialing <- struct{}{}:
		defer func() { <-c.dialing }()
	case <-ctx.Done():
		return nil, fmt.Errorf("cannot connect to %s within %v: %w", address(c.route.firstHop()), timeout, ctx.Err())
	}
	cn, err := c.open(ctx)
	return cn, c.secrets.cleanError(err)
}

func (c *Client) open(ctx context.Context) (conn, error) {
	began := now()
	base, err := c.route.connect(ctx)
	if err != nil {
		return nil, err
	}
	connected := now()
	c.meter.dial.Record(connected - began)
	if tcp, ok := base.(*net.TCPConn); ok && c.poller != nil {
		return c.poller.adopt(tcp)
	}

	socket := newSocket(base)
	stream, err := c.route.secure(ctx, socket)
	if err != nil {
		return nil, err
	}
	if !c.route.plain() {
		c.meter.handshake.Record(now() - connected)
	}
	return c.watcher.adopt(socket, stream)
}

// Close cancels open requests, closes every connection, and waits for the client's
// goroutines to end.
func (c *Client) Close() {
	c.closing.Do(func() {
		if c.poller != nil {
			c.poller.close()
		}
		c.watcher.close()
	})
}
