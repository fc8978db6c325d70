package wire

import (
	"errors"
	"io"
	"net"
	"os"
)

// maxBacklog bounds the answers to key updates that wait for a request.
const maxBacklog = 1 << 20

var errKeyUpdates = errors.New("tls: too many key updates")

// A pipe is the connection that crypto/tls runs over when a loop owns the socket. During the
// handshakes it uses the socket. Once detached, it hands TLS the bytes that the loop received, and
// collects those that the loop is to send.
type pipe struct {
	net.Conn
	stream   net.Conn // TLS over the pipe, in two layers if a proxy speaks it too
	detached bool
	ended    bool   // nothing follows in
	in, out  []byte // encrypted
}

// Read fails with a temporary error when it has nothing, after which TLS can go on where it stopped.
func (p *pipe) Read(b []byte) (int, error) {
	switch {
	case !p.detached:
		return p.readHandshake(b)
	case len(p.in) > 0:
		n := copy(b, p.in)
		p.in = p.in[n:]
		return n, nil
	case p.ended:
		return 0, io.EOF
	}
	return 0, os.ErrDeadlineExceeded
}

// readHandshake gives TLS a byte at a time. It keeps its input buffer for good, and one that has
// read ahead into the next record ends up twice as large.
func (p *pipe) readHandshake(b []byte) (int, error) {
	if len(p.in) == 0 {
		buf := make([]byte, 4<<10)
		n, err := p.Conn.Read(buf)
		if n == 0 {
			return 0, err
		}
		p.in = buf[:n]
	}
	n := copy(b, p.in[:1])
	p.in = p.in[n:]
	return n, nil
}

// Write never fails once the pipe is detached, since TLS cannot go on after a write that did.
// The answer to a key update waits here for the next request, as RFC 8446 allows.
func (p *pipe) Write(b []byte) (int, error) {
	if !p.detached {
		return p.Conn.Write(b)
	}
	p.out = append(p.out, b...)
	return len(b), nil
}

// decrypt fills buf with the text of the whole records that have come. Unless it is full, there
// are no more. The error is io.EOF at an orderly end, with close_notify or between two records.
func (p *pipe) decrypt(buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = p.stream.Read(buf[n:])
		n += more
	}
	switch {
	case len(p.out) > maxBacklog:
		return n, errKeyUpdates
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, nil
	}
	return n, err
}

// encrypt adds the records of text to out, which borrows scratch until the next call of sent.
func (p *pipe) encrypt(text, scratch []byte) error {
	p.out = append(scratch[:0], p.out...)
	_, err := p.stream.Write(text)
	return err
}

// sent drops n bytes of out, and moves any others to memory of their own.
func (p *pipe) sent(n int) { p.out = append([]byte(nil), p.out[n:]...) }
