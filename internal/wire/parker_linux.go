package wire

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// roomyTable is the size to which a punctual client grows the table of descriptors.
const roomyTable = 1 << 14

// A parker waits for an epoll descriptor through Go's poller. A loop that waits in the system
// call keeps its processor, and while tokens keep waking it the runtime never takes that away.
// With no processor to spare, timers and dials are then looked at only every 10 ms.
type parker struct {
	file  *os.File
	raw   syscall.RawConn
	look  func(fd uintptr) bool // made once, so that waiting allocates nothing
	found int
}

// newParker returns nil if Go's poller cannot be used.
func newParker(epoll int, ready []unix.EpollEvent) *parker {
	growTable(epoll)
	fd, err := unix.FcntlInt(uintptr(epoll), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	_ = unix.SetNonblock(fd, true) // without it, setting a deadline fails below
	p := &parker{file: os.NewFile(uintptr(fd), "epoll")}
	if p.raw, err = p.file.SyscallConn(); err != nil || p.file.SetReadDeadline(time.Time{}) != nil {
		p.close()
		return nil
	}
	p.look = func(fd uintptr) bool {
		p.found, _ = unix.EpollWait(int(fd), ready, 0)
		return p.found != 0
	}
	return p
}

// wait is EpollWait. The timeout is in milliseconds, and a negative one is none.
func (p *parker) wait(timeout int) int {
	var deadline time.Time
	if timeout >= 0 {
		deadline = time.Now().Add(time.Duration(timeout) * time.Millisecond)
	}
	p.found = 0
	_ = p.file.SetReadDeadline(deadline)
	_ = p.raw.Read(p.look) // it fails only at the deadline
	return p.found
}

func (p *parker) close() { _ = p.file.Close() }

// growTable has the kernel enlarge the table of descriptors now. Each time that it doubles,
// every dial stands still for tens of milliseconds.
func growTable(fd int) {
	limit, _ := fileLimit()
	if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, int(min(limit, roomyTable))-1); err == nil {
		_ = unix.Close(high)
	}
}
