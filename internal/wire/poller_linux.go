package wire

import (
	"cmp"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// dealRun is how many connections in a row go to one loop. They lie side by side in memory, where
// a processor's prefetching would take cache lines from a neighbour's loop.
const dealRun = 64

// A poller shares connections out among epoll loops.
type poller struct {
	client  *Client
	running sync.WaitGroup

	mu     sync.Mutex
	loops  []*loop
	last   *loop // took the latest connection
	closed bool
}

func newPoller(client *Client) *poller { return &poller{client: client} }

// adopt takes a connection away from Go's poller, which would wake for each of its tokens.
// With TLS it has a pipe, and has written its handshakes.
func (p *poller) adopt(tcp *net.TCPConn, tls *pipe, written int64) (conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer tcp.Close() // under the lock, so that only one connection has two descriptors
	if p.closed {
		return nil, errClosed
	}
	l, err := p.pickLoop()
	if err != nil {
		return nil, pollError(err)
	}
	p.last = l
	fd, err := duplicate(tcp)
	if err != nil {
		return nil, pollError(err)
	}
	enableStamps(fd)
	c := &polledConn{loop: l, fd: fd, pipe: tls, total: written}
	if tls != nil {
		tls.Conn, tls.detached = tcp, true
	}
	c.init(p.client)
	if err := l.watch(c); err != nil {
		_ = unix.Close(fd)
		return nil, pollError(err)
	}
	return c, nil
}

func pollError(err error) error {
	return cmp.Or(limitError(err),
		fmt.Errorf("%w: cannot poll another connection; check free memory and fs.epoll.max_user_watches (%w)", ErrLimit, err))
}

func duplicate(tcp *net.TCPConn) (fd int, err error) {
	raw, rawErr := tcp.SyscallConn()
	if rawErr == nil {
		rawErr = raw.Control(func(own uintptr) { fd, err = unix.FcntlInt(own, unix.F_DUPFD_CLOEXEC, 0) })
	}
	return fd, cmp.Or(rawErr, err)
}

func (p *poller) pickLoop() (*loop, error) {
	if p.last != nil && p.last.size.Load()%dealRun != 0 {
		return p.last, nil
	}
	if len(p.loops) > 0 {
		least := slices.MinFunc(p.loops, func(a, b *loop) int { return cmp.Compare(a.size.Load(), b.size.Load()) })
		if least.size.Load() < connsPerLoop || len(p.loops) >= min(runtime.GOMAXPROCS(0), maxLoops) {
			return least, nil
		}
	}
	l, err := newLoop(p.client)
	if err != nil {
		return nil, err
	}
	p.loops = append(p.loops, l)
	p.running.Go(l.run)
	return l, nil
}

func (p *poller) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	for _, l := range p.loops {
		l.post(command{verb: stopLoop})
	}
	p.running.Wait()
}
