//go:build !linux

package wire

import (
	"errors"
	"io"
	"net"
	"syscall"
)

// Only Linux gives a TCP stream's times of arrival. Elsewhere there is neither a stamper nor a
// poller, and a goroutine reads each connection.

const kernelClock = false

func beforeDial(_, _ string, _ syscall.RawConn) error { return nil }

func quickAck(uintptr) {}

type stamper struct{}

func newStamper(*net.TCPConn) *stamper             { return nil }
func (*stamper) read([]byte) (int, arrival, error) { return 0, arrival{}, errors.ErrUnsupported }

func inspect(io.Closer) tcpState { return tcpState{} }

type poller struct{}

func newPoller(*Client) *poller                                { return nil }
func (*poller) adopt(*net.TCPConn, *pipe, int64) (conn, error) { return nil, errors.ErrUnsupported }
func (*poller) close()                                         {}
