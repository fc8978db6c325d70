package wire

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	loopBuffer = 64 << 10
	maxReady   = 256

	// writeBudget is how long a loop writes before it reads again, so that a burst of large
	// prompts cannot hold up the streams that are already open.
	writeBudget = 500 * time.Microsecond

	hangUpEvents = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
)

// A loop reads and writes many connections on one goroutine, through one buffer.
type loop struct {
	inbox
	receiver
	client *Client
	epoll  int
	parker *parker      // nil unless the client is punctual
	size   atomic.Int64 // connections

	conns    map[int32]*polledConn // by descriptor
	open     int                   // requests
	unread   queue                 // connections that had more than one read could take
	unsent   queue                 // connections that have bytes to write, and room for them
	earliest instant               // no deadline comes before this
	polled   instant
	flushed  instant
	finished []*polledConn // their callers are yet to be woken
	stopped  bool
	log      readLog
	spare    []command
	ready    [maxReady]unix.EpollEvent
	buf      []byte
}

func newLoop(client *Client) (*loop, error) {
	l := &loop{client: client, conns: make(map[int32]*polledConn), earliest: never, buf: make([]byte, loopBuffer)}
	var err error
	if l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	if l.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err == nil {
		if err = l.register(l.bell, unix.EPOLLIN); err == nil {
			if client.opts.Punctual {
				l.parker = newParker(l.epoll, l.ready[:])
			}
			return l, nil
		}
		_ = unix.Close(l.bell)
	}
	_ = unix.Close(l.epoll)
	return nil, err
}

// register polls for edges, so a connection needs no further call for as long as it lives.
func (l *loop) register(fd int, events uint32) error {
	return unix.EpollCtl(l.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(fd)})
}

// watch adds a connection. It is called from other goroutines.
func (l *loop) watch(c *polledConn) error {
	if err := l.register(c.fd, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLRDHUP); err != nil {
		return err
	}
	l.size.Add(1)
	l.post(command{addConn, c})
	return nil
}

func (l *loop) run() {
	for !l.stopped {
		for _, event := range l.poll() {
			if c := l.conns[event.Fd]; c != nil {
				c.handle(event.Events)
			}
		}
		for range l.unread.len() {
			c := l.unread.pop()
			c.queuedToRead = false
			c.read()
		}
		l.obey()
		l.write()
		if l.earliest <= l.polled {
			l.sweep()
		}
		l.wakeCallers()
	}
	l.shutDown()
}

// poll waits for connections to be ready, unless there is other work.
func (l *loop) poll() []unix.EpollEvent {
	var patience time.Duration
	if l.unread.len() == 0 && l.unsent.len() == 0 && l.maySleep() {
		patience = tick
	}
	timeout := int(patience.Milliseconds())
	if patience > 0 && l.open == 0 {
		timeout = -1
	}
	var n int
	if l.parker != nil && timeout != 0 {
		n = l.parker.wait(timeout)
	} else {
		n, _ = unix.EpollWait(l.epoll, l.ready[:], timeout) // it fails only when a signal interrupts it
	}
	t := now()
	if l.open > 0 {
		l.client.meter.looked(l.polled, t)
	}
	l.polled = t
	return l.ready[:max(n, 0)]
}

func (l *loop) obey() {
	l.spare = l.collect(l.spare)
	for _, cmd := range l.spare {
		l.execute(cmd)
	}
	clear(l.spare)
}

func (l *loop) execute(cmd command) {
	switch c := cmd.conn; cmd.verb {
	case addConn:
		l.conns[int32(c.fd)] = c
		c.handle(hangUpEvents) // an edge may have passed already
	case startRequest:
		c.begin()
	case closeConn:
		c.abort()
	case stopLoop:
		l.stopped = true
	}
}

func (l *loop) write() {
	if l.unsent.len() == 0 {
		return
	}
	for until := now() + writeBudget; l.unsent.len() > 0; {
		c := l.unsent.pop()
		c.queuedToWrite = false
		if c.write(); now() > until {
			return
		}
	}
}

// sweep ends the requests that are out of time. Deadlines are minutes away as a rule, and a
// token only moves them further, so it seldom runs and a token costs no timer.
func (l *loop) sweep() {
	l.earliest = never
	for _, c := range l.conns {
		if c.open && c.deadline() <= l.polled {
			c.read() // the silence may have been this process's own
		}
		switch {
		case !c.open:
		case c.deadline() <= l.polled:
			c.expire()
			c.settle()
		default:
			l.earliest = min(l.earliest, c.deadline())
		}
	}
	l.earliest = max(l.earliest, l.polled+tick)
}

func (l *loop) wakeCallers() {
	if len(l.finished) == 0 && l.polled-l.flushed < tick {
		return
	}
	l.log.flush(l.client.meter)
	l.flushed = l.polled
	t := now()
	for _, c := range l.finished {
		c.finish(t)
	}
	clear(l.finished)
	l.finished = l.finished[:0]
	// Let their callers run now. They would not get this core until the runtime noticed that the loop
	// is asleep in a system call.
	runtime.Gosched()
}

func (l *loop) shutDown() {
	for _, cmd := range l.seal() {
		l.execute(cmd)
	}
	for _, c := range l.conns {
		c.abort()
	}
	l.wakeCallers()
	if l.parker != nil {
		l.parker.close()
	}
	_ = unix.Close(l.epoll)
}

// A queue holds connections, first in, first out.
type queue struct {
	conns []*polledConn
	head  int
}

func (q *queue) len() int { return len(q.conns) - q.head }

func (q *queue) push(c *polledConn) { q.conns = append(q.conns, c) }

func (q *queue) pop() *polledConn {
	c := q.conns[q.head]
	if q.head++; q.head > q.len() { // most of the slice is spent
		n := copy(q.conns, q.conns[q.head:])
		clear(q.conns[n:])
		q.conns, q.head = q.conns[:n], 0
	}
	return c
}
