package wire

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// beforeDial keeps dialling quick in a large run. Linux tries every even port before any odd
// one, which takes a millisecond or two a dial once the even ones are taken. Recent kernels
// do not if the socket has a port range of its own, even one that narrows nothing.
func beforeDial(_, _ string, raw syscall.RawConn) error {
	const upTo65535 = -1 << 16 // the upper bound is the high half
	return raw.Control(func(fd uintptr) {
		_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_LOCAL_PORT_RANGE, upTo65535)
	})
}

// quickAck acknowledges what has come, and has the kernel do so at each read from now on. On a
// connection that takes turns it would wait 40 ms for data to send along, and a server without
// TCP_NODELAY would hold back its tokens meanwhile. Only a write brings that wait back, so one
// call after the first read of a reply is enough.
func quickAck(fd uintptr) {
	on := int32(1)
	_, _, _ = unix.RawSyscall6(unix.SYS_SETSOCKOPT, fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, uintptr(unsafe.Pointer(&on)), unsafe.Sizeof(on), 0)
}
