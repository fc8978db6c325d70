package wire

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A polledConn is a connection that a loop reads and writes. All its methods but start and
// close run on that loop.
type polledConn struct {
	loop  *loop
	fd    int
	open  bool  // it has a request
	total int64 // bytes written

	wrote                       bool // since the last read
	hungUp                      bool // an end or an error lies behind the unread bytes
	queuedToRead, queuedToWrite bool
	writeErr                    syscall.Errno
	connState
}

func (c *polledConn) start() {
	if !c.loop.post(command{startRequest, c}) {
		c.cancel()
		c.finish(now())
	}
}

func (c *polledConn) close() { c.loop.post(command{closeConn, c}) }

func (c *polledConn) begin() {
	c.open = true
	c.loop.open++
	if c.closed.Load() {
		c.lose(nil)
		c.settle()
		return
	}
	c.wantWrite()
}

func (c *polledConn) handle(events uint32) {
	c.hungUp = c.hungUp || events&hangUpEvents != 0
	if events&(unix.EPOLLIN|hangUpEvents) != 0 {
		c.read()
	}
	if events&unix.EPOLLOUT != 0 {
		c.wantWrite()
	}
}

// read reads once, so that a fast stream cannot starve the others.
func (c *polledConn) read() {
	if c.closed.Load() {
		return
	}
	l := c.loop
	n, when, errno := l.receive(c.fd, l.buf)
	switch asked := c.open && c.started != 0; {
	case errno == unix.EAGAIN:
		c.hungUp = false
		return
	case asked && n > 0:
		if c.wrote {
			c.wrote = false
			quickAck(uintptr(c.fd))
		}
		l.log.add(when, c.receive(l.buf[:n], when.at))
		l.earliest = min(l.earliest, c.deadline())
		c.settle()
	case n == 0 || c.receiveUnasked(l.buf[:n]):
		c.end(errno)
	}
	if (n == len(l.buf) || c.hungUp) && !c.queuedToRead {
		c.queuedToRead = true
		l.unread.push(c)
	}
}

// end handles the end of the connection.
func (c *polledConn) end(errno syscall.Errno) {
	if !c.open {
		c.shut()
		return
	}
	switch {
	case errno != 0:
		c.lose(errno)
	case c.writeErr != 0: // the kernel reports a reset only once
		c.lose(c.writeErr)
	default:
		c.lose(nil)
	}
	if c.died && c.sent > 0 && c.release() {
		c.remains = os.NewFile(uintptr(c.fd), "socket")
	}
	c.settle()
}

func (c *polledConn) wantWrite() {
	if c.open && !c.written && !c.queuedToWrite {
		c.queuedToWrite = true
		c.loop.unsent.push(c)
	}
}

// write sends one window of the request, or as much as the socket takes.
func (c *polledConn) write() {
	if !c.open || c.written || c.writeErr != 0 {
		return
	}
	l := c.loop
	next, last := c.window(l.buf, l.client.heads)
	if c.started == 0 {
		c.started, c.earlier = now(), c.total
		l.earliest = min(l.earliest, c.deadline())
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(c.fd),
		uintptr(unsafe.Pointer(&next[0])), uintptr(len(next)), unix.MSG_NOSIGNAL, 0, 0)
	switch errno {
	case 0:
		c.sent += int(n)
		c.total += int64(n)
		c.wrote, c.written = true, last && int(n) == len(next)
		c.wantWrite()
	case unix.EAGAIN: // epoll says when there is room
	default:
		// The server may have answered before it hung up, so reading decides the outcome.
		c.writeErr = errno
		c.handle(hangUpEvents)
	}
}

// settle queues the connState to be handed back if it is over.
func (c *polledConn) settle() {
	if !c.over {
		return
	}
	if !c.reusable() {
		c.shut()
	}
	c.open = false
	c.loop.open--
	c.loop.finished = append(c.loop.finished, c)
}

func (c *polledConn) abort() {
	c.shut()
	if c.open {
		c.cancel()
		c.settle()
	}
}

func (c *polledConn) shut() {
	if c.release() {
		_ = unix.Close(c.fd)
	}
}

// release takes the descriptor from the loop, and reports whether the loop still had it.
func (c *polledConn) release() bool {
	if !c.markClosed() {
		return false
	}
	delete(c.loop.conns, int32(c.fd))
	c.loop.size.Add(-1)
	// A child process shares the descriptor between fork and exec, and would keep it polled.
	_ = unix.EpollCtl(c.loop.epoll, unix.EPOLL_CTL_DEL, c.fd, nil)
	return true
}
