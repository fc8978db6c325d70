package wire

import (
	"errors"
	"io"
	"net"
	"runtime"
	"sync"
)

const (
	ownBuffer    = 1 << 10 // holds a token event, and is all that a waiting connection keeps
	sharedBuffer = 32 << 10
)

var sharedBuffers = sync.Pool{New: func() any { return new([sharedBuffer]byte) }}

// A blockingConn is read by a goroutine of its own. Each request is written by another, so
// that a reply is seen even while the server is not reading.
type blockingConn struct {
	connState
	watcher *watcher
	socket  *socket
	stream  net.Conn // the socket, or TLS over it

	mu      sync.Mutex // guards the connState while it is open, and these:
	open    bool
	serial  int  // counts requests, so that a writer can tell that its own is over
	writing bool // a write has not returned
	log     readLog
}

func (c *blockingConn) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		c.lose(nil)
		c.finish(now())
		return
	}
	c.open = true
	c.serial++
	serial := c.serial
	c.watcher.opened()
	c.watcher.running.Go(func() { c.write(serial) })
}

func (c *blockingConn) write(serial int) {
	// Writers join the back of the run queue a few at a time. If a burst of thousands were all
	// in it, every reader would have to wait behind them.
	c.watcher.starting <- struct{}{}
	runtime.Gosched()
	<-c.watcher.starting

	buf, _ := sharedBuffers.Get().(*[sharedBuffer]byte)
	defer sharedBuffers.Put(buf)
	for next := c.nextWindow(buf[:], serial); next != nil; next = c.nextWindow(buf[:], serial) {
		if _, err := c.stream.Write(next); err != nil {
			return // the reader gets the server's answer, or the same error
		}
	}
}

// nextWindow returns what to write next, or nil.
func (c *blockingConn) nextWindow(buf []byte, serial int) (next []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open || c.serial != serial {
		return nil
	}
	if c.writing = !c.written; !c.writing {
		return nil
	}
	next, c.written = c.window(buf, c.client.heads)
	c.sent += len(next)
	if c.started == 0 {
		c.started, c.earlier = now(), c.socket.written.Load()
		c.watcher.due(c.deadline())
	}
	return next
}

func (c *blockingConn) read() {
	defer c.watcher.forget(c)
	own := make([]byte, ownBuffer)
	for !c.closed.Load() {
		if c.readInto(own) == ownBuffer {
			c.readBurst()
		}
	}
}

// readBurst borrows a large buffer for as long as reads need it.
func (c *blockingConn) readBurst() {
	large, _ := sharedBuffers.Get().(*[sharedBuffer]byte)
	defer sharedBuffers.Put(large)
	for n := ownBuffer; n >= ownBuffer && !c.closed.Load(); {
		n = c.readInto(large[:])
	}
}

func (c *blockingConn) readInto(buf []byte) int {
	n, err := c.stream.Read(buf)
	c.deliver(buf[:n], err)
	return n
}

func (c *blockingConn) deliver(p []byte, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open || c.started == 0 {
		if c.receiveUnasked(p) || err != nil {
			c.drop()
		}
		return
	}
	if len(p) > 0 {
		when := c.socket.latest
		c.log.add(when, c.receive(p, when.at))
		c.log.flush()
		c.watcher.due(c.deadline())
	}
	if err != nil {
		c.lose(cause(err))
		if c.died && c.markClosed() {
			c.remains = c.socket.Conn
		}
	}
	c.settle()
}

// cause strips an error of the addresses, and returns nil for an orderly close.
func cause(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// drop gives up a connection that spoke or ended before it was asked anything.
func (c *blockingConn) drop() {
	c.shut()
	if c.open {
		c.lose(nil)
		c.settle()
	}
}

// settle hands the connState back if it is over.
func (c *blockingConn) settle() {
	if !c.over {
		return
	}
	if c.writing && c.kind != "" {
		c.written = false // the server answered without reading, and the write may never end
	}
	if !c.reusable() {
		c.shut()
	}
	c.open = false
	c.watcher.openCount.Add(-1)
	c.finish(now())
}

// check ends a request that is out of time, and otherwise returns its deadline.
func (c *blockingConn) check(t instant) instant {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open {
		return never
	}
	if deadline := c.deadline(); deadline > t {
		return deadline
	}
	c.expire()
	c.settle()
	return never
}

func (c *blockingConn) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shut()
	if c.open {
		c.cancel()
		c.settle()
	}
}

// shut closes the socket and not the TLS over it, which would wait to send a last record.
func (c *blockingConn) shut() {
	if c.markClosed() {
		_ = c.socket.Close()
	}
}
