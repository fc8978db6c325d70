package wire

import (
	"net"
	"sync/atomic"
	"syscall"
)

// A socket is a connection that knows when the bytes of its latest read arrived. TLS reads
// from it only when it has no whole record, so that is when the record it returns arrived.
type socket struct {
	net.Conn
	stamper *stamper // nil without kernel timestamps
	latest  arrival
	written atomic.Int64 // bytes

	raw      syscall.RawConn // nil if a dialler hides it
	answered int64           // bytes written before the latest read
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn}
	// A type that wraps a TCP connection may have a Read of its own, which must not be bypassed.
	if tcp, ok := conn.(*net.TCPConn); ok {
		s.stamper = newStamper(tcp)
	}
	if c, ok := conn.(syscall.Conn); ok {
		s.raw, _ = c.SyscallConn()
	}
	return s
}

func (s *socket) Write(p []byte) (int, error) {
	s.written.Add(int64(len(p))) // first, as the reply may come before the write returns
	return s.Conn.Write(p)
}

func (s *socket) Read(p []byte) (n int, err error) {
	if s.stamper != nil {
		n, s.latest, err = s.stamper.read(p)
	} else {
		n, err = s.Conn.Read(p)
		s.latest = unstamped()
	}
	if written := s.written.Load(); written != s.answered && s.raw != nil {
		s.answered = written
		_ = s.raw.Control(quickAck)
	}
	return n, err
}
