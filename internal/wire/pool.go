package wire

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxIdle is well within the 5 seconds after which uvicorn and llama.cpp close a connection.
const maxIdle = 2 * time.Second

// A pool holds the idle connections. Their readers notice when the server closes one.
type pool struct {
	mu sync.Mutex
	// used is a stack, so that connections which a run has no more need of expire.
	used []conn
	// fresh have carried nothing. They do not expire, as opening thousands takes seconds and
	// most servers start their idle timer with the first reply.
	fresh []conn

	serverFull atomic.Bool // opening more of them ahead of time has been given up
}

func (p *pool) put(c conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.state().used {
		p.used = append(p.used, c)
	} else {
		p.fresh = append(p.fresh, c)
	}
}

// take returns an idle connection, or nil. It also reports whether it came upon one that the
// server had closed.
func (p *pool) take() (c conn, lost bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for t := now(); ; {
		switch last := len(p.used) - 1; {
		case last >= 0:
			c, p.used[last], p.used = p.used[last], nil, p.used[:last]
		case len(p.fresh) > 0:
			c, p.fresh[0], p.fresh = p.fresh[0], nil, p.fresh[1:]
		default:
			return nil, lost
		}
		switch x := c.state(); {
		case x.expired(t):
			c.close()
		case x.closed.Load():
			x.closedIdle(instant(x.closedAt.Load()))
			lost = true
		default:
			return c, lost
		}
	}
}

// prune drops the connections that take would, and returns how many are left.
func (p *pool) prune() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := now()
	unusable := func(c conn) bool {
		if c.state().expired(t) {
			c.close()
			return true
		}
		return c.state().closed.Load()
	}
	p.used, p.fresh = slices.DeleteFunc(p.used, unusable), slices.DeleteFunc(p.fresh, unusable)
	return len(p.used) + len(p.fresh)
}

// CloseIdle closes some of the connections that have long been idle, used or not. A server
// with few workers may be waiting on one of them while requests wait on others. It closes
// few at a time, because closing thousands would hold up the readers.
func (c *Client) CloseIdle() {
	p := &c.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	t, left := now(), maxDials
	closeIfIdle := func(cn conn) bool {
		if left == 0 || t-cn.state().idleSince <= maxIdle {
			return false
		}
		left--
		cn.close()
		return true
	}
	p.used, p.fresh = slices.DeleteFunc(p.used, closeIfIdle), slices.DeleteFunc(p.fresh, closeIfIdle)
}

func (x *connState) expired(t instant) bool { return x.used && t-x.idleSince > maxIdle }
