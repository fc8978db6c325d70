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
	pipe  *pipe // nil without TLS
	open  bool  // it has a request
	total int64 // bytes written

	windowed                    bool // the last window of the request has been made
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
	c.open, c.windowed = true, false
	c.loop.open++
	if c.closed.Load() {
		c.lose(nil)
		c.settle()
		return
	}
	c.wantWrite()
}

// read reads now, as if epoll had reported the events.
func (c *polledConn) read(events uint32) {
	if !c.closed.Load() {
		c.take(new(c.loop.readFrom(c.fd, events, c.loop.buf)))
	}
}

func (c *polledConn) take(read *reading) {
	c.hungUp = read.errno != unix.EAGAIN && (c.hungUp || read.events&hangUpEvents != 0)
	if c.wrote && len(read.bytes) > 0 {
		c.wrote = false
		quickAck(uintptr(c.fd))
	}
	switch {
	case read.errno == unix.EAGAIN:
	case read.errno != 0:
		c.end(read.errno)
	case c.pipe != nil:
		c.pipe.ended = len(read.bytes) == 0
		c.decrypt(read.bytes, read.when)
	case len(read.bytes) == 0:
		c.end(nil)
	default:
		c.deliver(read.bytes, read.when)
	}
	if (read.full || c.hungUp) && !c.queuedToRead {
		c.queuedToRead = true
		c.loop.unread.push(c)
	}
	if read.events&unix.EPOLLOUT != 0 {
		c.wantWrite()
	}
}

// deliver takes the bytes of one read, in clear.
func (c *polledConn) deliver(p []byte, when arrival) {
	if l := c.loop; c.open && c.started != 0 {
		before := c.at
		events := c.receive(p, when.at)
		l.log.add(when, events)
		l.napper.sawRead(when, events, before)
		l.earliest = min(l.earliest, c.deadline())
		c.settle()
	} else if c.receiveUnasked(p) {
		c.end(nil)
	}
}

// decrypt delivers the records that p completes. They arrived when it did.
func (c *polledConn) decrypt(p []byte, when arrival) {
	c.pipe.in = p
	defer func() { c.pipe.in = nil }()
	for buf := c.loop.tlsBuf; !c.closed.Load(); {
		n, err := c.pipe.decrypt(buf)
		if n > 0 {
			c.deliver(buf[:n], when)
		}
		if err != nil {
			c.end(cause(err))
		}
		if err != nil || n < len(buf) {
			return
		}
	}
}

// end handles the end of the connection. A nil error is an orderly close.
func (c *polledConn) end(err error) {
	if !c.open {
		c.shut()
		return
	}
	if err == nil && c.writeErr != 0 { // the kernel reports a reset only once
		err = c.writeErr
	}
	c.lose(err)
	if c.died && c.sent > 0 && c.release() {
		c.remains = os.NewFile(uintptr(c.fd), "socket")
	}
	c.settle()
}

func (c *polledConn) wantWrite() {
	if c.open && !c.written && !c.queuedToWrite {
		c.queuedToWrite = true
		if c.started == 0 {
			c.loop.unsent.push(c)
		} else {
			c.loop.partSent.push(c)
		}
	}
}

// write sends one window of the request, or as much as the socket takes.
func (c *polledConn) write() {
	if !c.open || c.written || c.writeErr != 0 {
		return
	}
	l := c.loop
	next, err := c.outgoing()
	if err != nil {
		c.end(cause(err))
		return
	}
	if c.started == 0 {
		c.started, c.earlier = now(), c.total
		l.earliest = min(l.earliest, c.deadline())
	}
	n, errno := send(c.fd, next)
	if c.pipe != nil {
		c.pipe.sent(n)
	} else {
		c.sent += n
	}
	switch errno {
	case 0:
		c.total += int64(n)
		c.wrote, c.written = true, c.windowed && n == len(next)
		c.wantWrite()
	case unix.EAGAIN: // epoll says when there is room
	default:
		// The server may have answered before it hung up, so reading decides the outcome.
		c.writeErr = errno
		c.read(hangUpEvents)
	}
}

// outgoing returns the bytes to send next. What a socket refuses of a plain window is made again,
// but records can be made only once.
func (c *polledConn) outgoing() (next []byte, err error) {
	l := c.loop
	if c.pipe == nil {
		next, c.windowed = c.window(l.buf, l.client.heads)
		return next, nil
	}
	if c.sent == 0 || len(c.pipe.out) == 0 {
		next, c.windowed = c.window(l.buf, l.client.heads)
		c.sent += len(next)
		err = c.pipe.encrypt(next, l.tlsBuf)
	}
	return c.pipe.out, err
}

func send(fd int, p []byte) (int, syscall.Errno) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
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
	c.loop.finished.push(c)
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
	c.loop.conns[c.fd] = nil
	c.loop.size.Add(-1)
	// A child process shares the descriptor between fork and exec, and would keep it polled.
	_ = unix.EpollCtl(c.loop.epoll, unix.EPOLL_CTL_DEL, c.fd, nil)
	return true
}
