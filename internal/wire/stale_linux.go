package wire

import (
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// inspect asks the kernel about a connection.
func inspect(conn io.Closer) (state tcpState) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return state
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return state
	}
	_ = raw.Control(func(fd uintptr) {
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		// The SYN counts as one byte acknowledged. Old kernels and sandboxes leave the counts out.
		if err != nil || info.Bytes_acked == 0 || info.Bytes_sent+1 < info.Bytes_acked {
			return
		}
		state = tcpState{
			known:   true,
			sent:    int64(info.Bytes_sent),
			acked:   int64(info.Bytes_acked) - 1,
			rtt:     time.Duration(info.Rtt) * time.Microsecond,
			lastAck: now() - time.Duration(info.Last_ack_recv)*time.Millisecond,
		}
	})
	return state
}
