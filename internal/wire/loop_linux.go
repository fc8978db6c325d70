package wire

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	loopBuffer  = 64 << 10
	recordsRoom = 1 << 10 // for what TLS adds to a window
	maxReady    = 256

	// writeBudget is how long a loop writes before it reads again, so that a burst of large
	// prompts cannot hold up the streams that are already open.
	writeBudget = 500 * time.Microsecond

	// maxWoken is how many callers a round wakes. They may keep the loop's processor until all have
	// made their next requests, and a crowd of conversations would take longer than a token does.
	maxWoken = 16

	// linger is how long a loop keeps its processor for the next token of a burst.
	linger = time.Millisecond

	hangUpEvents = unix.EPOLLRDHUP | unix.EPOLLHUP | unix.EPOLLERR
)

// A loop reads and writes many connections on one goroutine, through one buffer.
type loop struct {
	inbox
	receiver
	client *Client
	epoll  int
	parker *parker
	napper napper
	size   atomic.Int64 // connections

	conns    []*polledConn // by descriptor
	open     int           // requests
	unread   queue         // connections that had more than one read could take
	unsent   queue         // connections whose request has not begun
	partSent queue         // and those that have more of theirs to write, and room for it
	earliest instant       // no deadline comes before this
	polled   instant
	flushed  instant
	finished queue // their callers are yet to be woken
	bursting bool  // the last wait was short
	stopped  bool
	log      readLog
	spare    []command
	ready    [maxReady]unix.EpollEvent
	readings [maxReady]reading
	buf      []byte // for what is read, and for a window of a request
	tlsBuf   []byte // for the same, decrypted or encrypted
}

func newLoop(client *Client) (*loop, error) {
	l := &loop{client: client, earliest: never, log: client.meter.newLog()}
	l.buf, l.tlsBuf = make([]byte, loopBuffer), make([]byte, loopBuffer+recordsRoom)
	var err error
	if l.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, err
	}
	if client.opts.Punctual {
		growTable(l.epoll)
	}
	if l.bell, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err == nil {
		if err = l.register(l.bell, unix.EPOLLIN); err == nil {
			if l.parker, err = newParker(l.epoll, l.ready[:]); err == nil {
				return l, nil
			}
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
		for ready := l.poll(); len(ready) > 0; {
			ready = l.readSome(ready)
		}
		for range l.unread.len() {
			c := l.unread.pop()
			c.queuedToRead = false
			c.read(unix.EPOLLIN)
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

// readSome reads from ready connections until the buffer is half full, has them take what came, and
// returns the others. Decoding is quicker when no system call comes in between to empty the caches.
func (l *loop) readSome(ready []unix.EpollEvent) []unix.EpollEvent {
	taken := 0
	for room := l.buf; len(ready) > 0 && len(room) > loopBuffer/2; ready = ready[1:] {
		if fd := int(ready[0].Fd); fd < len(l.conns) && l.conns[fd] != nil {
			l.readings[taken] = l.readFrom(fd, ready[0].Events, room)
			room = room[len(l.readings[taken].bytes):]
			taken++
		}
	}
	for i := range taken {
		l.readings[i].conn.take(&l.readings[i])
	}
	return ready
}

// A reading is what one read brought. A connection gets one at a time, so that a fast stream
// cannot starve the others.
type reading struct {
	conn   *polledConn
	events uint32 // that led to it
	full   bool   // more may be waiting
	bytes  []byte
	when   arrival
	errno  syscall.Errno
}

func (l *loop) readFrom(fd int, events uint32, room []byte) reading {
	n, when, errno := l.receive(fd, room)
	return reading{conn: l.conns[fd], events: events, full: n == len(room), bytes: room[:n], when: when, errno: errno}
}

// poll waits for connections to be ready, unless there is other work.
func (l *loop) poll() []unix.EpollEvent {
	var n int
	switch {
	case l.unread.len() > 0 || l.finished.len() > 0 || l.hasWrites() || !l.maySleep():
		n = rawWait(l.epoll, l.ready[:], 0)
	case l.open == 0:
		n = l.parker.wait(time.Time{})
	case l.bursting && !l.othersWait():
		l.parker.setGate(false)
		rawSleepUntil(l.napper.nextRound(l.polled))
		n = rawWait(l.epoll, l.ready[:], linger)
	default:
		n = l.parker.wait(time.Now().Add(tick))
	}
	t := now()
	if l.open > 0 {
		l.client.meter.looked(l.polled, t)
	}
	l.napper.sawRound(n, t-l.polled)
	l.polled, l.bursting = t, n > 0 && t-l.polled < linger
	return l.ready[:n]
}

// othersWait reports whether a timer, a dial or a caller may need the loop's processor.
func (l *loop) othersWait() bool {
	return l.client.opts.Punctual || len(l.client.dialing) > 0 || l.parker.owed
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
		l.conns = append(l.conns, make([]*polledConn, max(c.fd+1-len(l.conns), 0))...)
		l.conns[c.fd] = c
		if c.pipe != nil {
			c.decrypt(c.pipe.in, unstamped()) // what came along with the handshake
		}
		c.read(hangUpEvents) // an edge may have passed already
	case startRequest:
		c.begin()
	case closeConn:
		c.abort()
	case stopLoop:
		l.stopped = true
	}
}

func (l *loop) hasWrites() bool { return l.partSent.len() > 0 || l.unsent.len() > 0 }

// write begins no request while another can be written on, since that one's clock is running.
func (l *loop) write() {
	if !l.hasWrites() {
		return
	}
	for until := now() + writeBudget; l.hasWrites(); {
		next := &l.partSent
		if next.len() == 0 {
			next = &l.unsent
		}
		c := next.pop()
		c.queuedToWrite = false
		if c.write(); now() > until {
			return
		}
	}
}

func (l *loop) all(yield func(*polledConn) bool) {
	for _, c := range l.conns {
		if c != nil && !yield(c) {
			return
		}
	}
}

// sweep ends the requests that are out of time. Deadlines are minutes away as a rule, and a
// token only moves them further, so it seldom runs and a token costs no timer.
func (l *loop) sweep() {
	l.earliest = never
	for c := range l.all {
		if c.open && c.deadline() <= l.polled {
			c.read(unix.EPOLLIN) // the silence may have been this process's own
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
	if l.finished.len() == 0 && l.polled-l.flushed < tick {
		return
	}
	l.log.flush()
	l.flushed = l.polled
	t := now()
	for range min(l.finished.len(), maxWoken) {
		l.finished.pop().finish(t)
		l.parker.owed = true
	}
	runtime.Gosched() // a busy loop leaves its processor at no other time
}

func (l *loop) shutDown() {
	for _, cmd := range l.seal() {
		l.execute(cmd)
	}
	for c := range l.all {
		c.abort()
	}
	for l.wakeCallers(); l.finished.len() > 0; {
		l.wakeCallers()
	}
	l.parker.close()
	_ = unix.Close(l.epoll)
}
