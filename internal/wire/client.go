package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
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
	secrets secret.Set
	meter   *meter
	dialing chan struct{} // a semaphore
	poller  *poller       // nil if connections cannot be polled
	watcher *watcher      // looks after those that are not

	_ cpu.CacheLinePad // every loop reads the fields above, and requests write those below

	pool    pool
	closing sync.Once
	held    atomic.Int64 // bytes in large buffers
	habits  habits

	// What the server has been seen to do after the end event.
	endsBodies, leavesBodiesOpen atomic.Bool
}

// NewClient returns a client that has no connections yet. The caller must close it.
func NewClient(opts Options) (*Client, error) { return newClient(opts, newMeter()) }

func newClient(opts Options, m *meter) (*Client, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	c := &Client{opts: opts, secrets: opts.AllSecrets(), dialing: make(chan struct{}, maxDials), meter: m}
	c.route = newRoute(&c.opts)
	c.heads = newHeadBuilder(&c.opts, c.route)
	c.watcher = newWatcher(c)
	// A renegotiation is a handshake in the middle of a read, for which a loop cannot wait.
	if opts.Dial == nil && (c.route.plain() || c.route.tls.Renegotiation == tls.RenegotiateNever) {
		c.poller = newPoller(c)
	}
	return c, nil
}

// Do sends a request, waits until it is over, and overwrites reply with the outcome. If ctx
// ends first, so does the request, as cancelled.
//
// Nothing is retried, except that a connection which the server gave up without reading the
// request is replaced once, and the clock started again.
func (c *Client) Do(ctx context.Context, req *Request, reply *Reply) {
	over := make(chan struct{})
	c.Go(ctx, req, reply, func() { close(over) })
	<-over
}

// Go is Do without the wait: it calls done, on another goroutine, when the request is over.
// A waiting goroutine would take more memory than all the rest of a stream.
func (c *Client) Go(ctx context.Context, req *Request, reply *Reply, done func()) {
	reply.reset()
	a := &attempt{client: c, ctx: ctx, req: req, reply: reply, done: done}
	if ctx.Err() != nil {
		go a.giveUp(nil)
		return
	}
	if cn, lost := c.pool.take(); cn != nil {
		a.mayRedial = true
		a.send(cn)
	} else {
		go a.dial(lost)
	}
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
	return cn, c.secrets.HideInError(err)
}

func (c *Client) open(ctx context.Context) (conn, error) {
	began := now()
	base, err := c.route.connect(ctx)
	if err != nil {
		return nil, err
	}
	connected := now()
	c.meter.dial.Record(connected - began)
	tcp, polled := base.(*net.TCPConn)
	polled = polled && c.poller != nil
	if polled && c.route.plain() {
		return c.poller.adopt(tcp, nil, 0)
	}

	socket := newSocket(base)
	var under net.Conn = socket
	piped := &pipe{Conn: socket}
	if polled {
		under = piped
	}
	stream, err := c.route.secure(ctx, under)
	if err != nil {
		return nil, err
	}
	if !c.route.plain() {
		c.meter.handshake.Record(now() - connected)
	}
	if polled {
		piped.stream = stream
		return c.poller.adopt(tcp, piped, socket.written.Load())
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
