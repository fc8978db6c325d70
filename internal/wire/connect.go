package wire

import (
	"context"
	"errors"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	firstWave    = 4   // fits the accept queue of 5 that small servers have
	acceptQueue  = 128 // the smallest that is common
	lostSYN      = 900 * time.Millisecond
	probeTimeout = 2 * time.Second
	wavePatience = 5 * time.Second
)

var errServerFull = errors.New("the server accepts no more connections")

// Connect opens connections until n are idle, so that dialling is over before the clock
// starts. If this machine does not allow that many, it opens none and the error is [ErrLimit].
//
// A dial succeeds before the server accepts it, so a fast client can overflow the accept
// queue, and the kernel then drops packets that cost a request a second or more. Connect
// therefore dials in growing waves, and makes sure that the server keeps up. A server that
// accepts no more until it has answered on those it has is left in peace from then on, and
// requests dial the rest.
func (c *Client) Connect(ctx context.Context, n int) error {
	missing := n - c.pool.prune()
	if missing <= 0 || c.pool.serverFull.Load() {
		return nil
	}
	if err := checkLimits(n, missing); err != nil {
		return err
	}
	pace := wavePace{size: firstWave, queue: acceptQueue, probing: true}
	for {
		size := min(pace.size, missing)
		began := now()
		if err := c.dialWave(ctx, size); err != nil || c.pool.serverFull.Load() {
			return err
		}
		pace.record(size, now()-began)
		if missing -= size; missing == 0 {
			if n > pace.queue {
				c.awaitAccept(ctx, &pace) // or the last ones would wait in the queue on the clock
			}
			return ctx.Err()
		}
		if pace.queued+min(pace.size, missing) > pace.queue {
			c.awaitAccept(ctx, &pace)
		} else if pace.size < maxDials {
			time.Sleep(time.Millisecond)
		}
	}
}

// A wavePace is what Connect has learnt of the server's accept queue.
type wavePace struct {
	size     int // of the next wave
	queue    int // what the queue is taken to hold
	queued   int // connections that may still be in it
	quickest time.Duration
	probing  bool
}

func (p *wavePace) record(size int, took time.Duration) {
	if p.quickest == 0 || took < p.quickest {
		p.quickest = took
	}
	p.queued += size
	if took > p.quickest+lostSYN { // the queue is shorter than was thought
		p.queue = max(firstWave, p.queue/8)
	}
	p.size = min(2*p.size, maxDials, p.queue)
}

func (c *Client) dialWave(parent context.Context, size int) error {
	ctx, giveUp := context.WithCancelCause(parent)
	defer giveUp(nil)
	patience := time.AfterFunc(min(wavePatience, after(0, c.opts.Timeout)/2), func() {
		if c.pool.prune() > 0 {
			giveUp(errServerFull)
		}
	})
	defer patience.Stop()

	group, ctx := errgroup.WithContext(ctx)
	for range size {
		group.Go(func() error {
			cn, err := c.dial(ctx)
			if err == nil {
				c.pool.put(cn)
			}
			return err
		})
	}
	err := group.Wait()
	if err != nil && errors.Is(context.Cause(ctx), errServerFull) {
		c.pool.serverFull.Store(true)
		return parent.Err()
	}
	return err
}

// awaitAccept returns when the server has accepted every connection so far.
func (c *Client) awaitAccept(ctx context.Context, pace *wavePace) {
	pace.queued = 0
	if !c.route.plain() {
		return // the handshakes have shown it
	}
	// A server with a thread per connection may have none left for a probe.
	if pace.probing = pace.probing && c.probe(ctx); !pace.probing {
		time.Sleep(10 * time.Millisecond)
	}
}

// probe opens one more connection and ends it without a request. The queue is first in,
// first out, so when the server hangs up in turn it has accepted all those before.
func (c *Client) probe(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := c.route.connect(ctx)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	half, ok := conn.(interface{ CloseWrite() error })
	if !ok || half.CloseWrite() != nil {
		return false
	}
	_, _ = io.CopyN(io.Discard, conn, maxHead)
	return ctx.Err() == nil
}
