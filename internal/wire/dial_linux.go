package wire

import (
	"syscall"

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
