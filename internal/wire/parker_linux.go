package wire

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// roomyTable is the size to which a punctual client grows the table of descriptors.
const roomyTable = 1 << 14

// A parker waits for an epoll descriptor through Go's poller, which leaves the processor to other
// goroutines. An ordinary system call would do that late, and each time set the runtime's monitor
// thread waking every 20 µs, for a fifth of a loop's CPU.
//
// Go polls a gate, a second epoll descriptor that holds the first. While the gate is shut,
// tokens wake none of the runtime's idle threads.
type parker struct {
	epoll, gate  int
	open         bool
	file         *os.File // of the gate
	raw          syscall.RawConn
	look         func(uintptr) bool // made once, so that waiting allocates nothing
	found, looks int
	owed         bool // goroutines have been started since it last slept, and may not have run
}

func newParker(epoll int, ready []unix.EpollEvent) (*parker, error) {
	gate, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(gate, true) // without it, setting a deadline fails below
	p := &parker{epoll: epoll, gate: gate, file: os.NewFile(uintptr(gate), "epoll")}
	p.look = func(uintptr) bool {
		p.found = rawWait(epoll, ready, 0)
		p.looks++
		return p.found > 0
	}
	err = unix.EpollCtl(gate, unix.EPOLL_CTL_ADD, epoll, new(unix.EpollEvent))
	if err == nil {
		err = p.file.SetReadDeadline(time.Time{})
	}
	if err == nil {
		p.raw, err = p.file.SyscallConn()
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// wait returns how many events are ready, or 0 at the deadline. A zero deadline is none.
func (p *parker) wait(deadline time.Time) int {
	p.setGate(true)
	p.found, p.looks = 0, 0
	_ = p.file.SetReadDeadline(deadline)
	_ = p.raw.Read(p.look) // it fails only at the deadline
	p.owed = p.owed && p.looks == 1 && p.found > 0
	return p.found
}

func (p *parker) setGate(open bool) {
	if p.open == open {
		return
	}
	p.open = open
	var event unix.EpollEvent
	if open {
		event.Events = unix.EPOLLIN
	}
	_ = unix.EpollCtl(p.gate, unix.EPOLL_CTL_MOD, p.epoll, &event)
}

func (p *parker) close() { _ = p.file.Close() }

// rawWait is epoll_wait without a word to the scheduler, so the goroutine keeps its processor.
// The signal with which the runtime preempts a goroutine ends the wait.
func rawWait(epoll int, ready []unix.EpollEvent, timeout time.Duration) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll),
		uintptr(unsafe.Pointer(&ready[0])), uintptr(len(ready)), uintptr(timeout.Milliseconds()), 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}

// growTable has the kernel enlarge the table of descriptors now. Each time that it doubles,
// every dial stands still for tens of milliseconds.
func growTable(fd int) {
	limit, _ := fileLimit()
	if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, int(min(limit, roomyTable))-1); err == nil {
		_ = unix.Close(high)
	}
}
