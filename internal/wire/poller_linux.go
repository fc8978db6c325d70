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

// A loop that has more streams finds more of them ready at each wake-up, and so costs less
// per token. Another is added only when each has connsPerLoop, up to one a core.
const (
	connsPerLoop = 128
	maxLoops     = 16
)

// A poller shares plain connections out among epoll loops.
type poller struct {
	client  *Client
	running sync.WaitGroup

	mu     sync.Mutex
	loops  []*loop
	closed bool
}

func newPoller(client *Client) *poller { return &poller{client: client} }

// adopt takes a connection away from Go's poller, which would wake for each of its tokens.
func (p *poller) adopt(tcp *net.TCPConn) (conn, error) {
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
	fd, err := duplicate(tcp)
	if err != nil {
		return nil, pollError(err)
	}
	enableStamps(fd)
	c := &polledConn{loop: l, fd: fd}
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
