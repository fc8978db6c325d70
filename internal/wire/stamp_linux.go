package wire

import (
	"io"
	"net"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const kernelClock = true

// enableStamps asks the kernel to note when each packet arrives. If it will not, reads come
// without a stamp and are timed by the client.
func enableStamps(fd int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1) }

// A receiver reads from non-blocking sockets, with the kernel's time of arrival. It calls
// recvmsg itself, as the wrappers allocate and tell the scheduler of a call that cannot block.
type receiver struct {
	message unix.Msghdr
	vector  unix.Iovec
	control struct {
		header unix.Cmsghdr
		stamp  unix.Timespec
	}
	offset     time.Duration // of the wall clock, which stamps are on, from the monotonic one
	calibrated instant
}

// receive reads into p, which must not be empty. It returns 0 and no error at the end of the stream.
func (r *receiver) receive(fd int, p []byte) (int, arrival, syscall.Errno) {
	r.vector.Base = &p[0]
	r.vector.SetLen(len(p))
	r.message = unix.Msghdr{Iov: &r.vector, Iovlen: 1, Control: (*byte)(unsafe.Pointer(&r.control))}
	r.message.SetControllen(int(unsafe.Sizeof(r.control)))
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVMSG, uintptr(fd), uintptr(unsafe.Pointer(&r.message)), 0, 0, 0, 0)
	if errno != 0 {
		return 0, arrival{}, errno
	}
	when := unstamped()
	if r.message.Controllen > 0 && r.control.header.Type == unix.SCM_TIMESTAMPNS {
		if when.read-r.calibrated > time.Millisecond {
			r.calibrate()
		}
		when.at, when.stamped = min(time.Duration(r.control.stamp.Nano())-r.offset, when.read), true
	}
	return int(n), when, 0
}

// calibrate follows steps of the wall clock. The two clocks cannot be read at once, so it
// tries again if the thread was interrupted in between.
func (r *receiver) calibrate() {
	for range 4 {
		before := now()
		t := time.Now()
		r.calibrated = t.Sub(epoch)
		r.offset = time.Duration(t.UnixNano()) - r.calibrated
		if r.calibrated-before < 10*time.Microsecond {
			return
		}
	}
}

// A stamper reads one connection through Go's poller, with kernel timestamps.
type stamper struct {
	receiver
	raw syscall.RawConn
	try func(fd uintptr) bool // made once, so that a read allocates nothing

	buf   []byte
	n     int
	when  arrival
	errno syscall.Errno
}

func newStamper(conn *net.TCPConn) *stamper {
	raw, err := conn.SyscallConn()
	if err != nil || raw.Control(func(fd uintptr) { enableStamps(int(fd)) }) != nil {
		return nil
	}
	s := &stamper{raw: raw}
	s.try = func(fd uintptr) bool {
		s.n, s.when, s.errno = s.receive(int(fd), s.buf)
		return s.errno != unix.EAGAIN
	}
	return s
}

func (s *stamper) read(p []byte) (int, arrival, error) {
	if len(p) == 0 {
		return 0, s.when, nil
	}
	s.buf = p
	err := s.raw.Read(s.try)
	s.buf, s.vector.Base = nil, nil
	switch {
	case err != nil:
		return 0, unstamped(), err
	case s.errno != 0:
		return 0, unstamped(), s.errno
	case s.n == 0:
		return 0, unstamped(), io.EOF
	}
	return s.n, s.when, nil
}
