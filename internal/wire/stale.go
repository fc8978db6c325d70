package wire

import (
	"errors"
	"io"
	"sync/atomic"
	"syscall"
	"time"
)

// A close that crosses a request comes within a round trip of it. These allow for a busy machine on top.
const (
	crossing     = 25 * time.Millisecond
	slowCrossing = 250 * time.Millisecond // where the server was expected to close
)

// habits are what a server has been seen to do with idle connections.
type habits struct {
	keeps   atomic.Bool  // it has answered a second request on one
	llama   atomic.Bool  // it says that it is llama.cpp, which closes after every stream
	awaited atomic.Bool  // awaitKeeps has had its turn
	open    atomic.Int64 // requests on connections
	// How long the latest that it closed had lain idle, or 0 if it has closed none.
	closesFresh, closesUsed atomic.Int64
}

// A tcpState is what the kernel knows of a connection. It is zero where the kernel cannot be asked.
type tcpState struct {
	known       bool
	sent, acked int64 // bytes, over the connection's life
	rtt         time.Duration
	lastAck     instant // a FIN counts, and a reset does not
}

func (x *connState) closesAfter() *atomic.Int64 {
	if x.used {
		return &x.client.habits.closesUsed
	}
	return &x.client.habits.closesFresh
}

// closedIdle notes that the server had closed the connection by the given time, with no request on it.
func (x *connState) closedIdle(at instant) { x.closesAfter().Store(int64(max(at-x.idleSince, 1))) }

// stale reports whether the server gave up a connection that has died without having read the
// request. One that was not pooled never lay idle, and needs proof. It may wait a moment, and it
// closes what remains of the connection.
func (x *connState) stale(pooled bool) bool {
	if x.remains == nil {
		if x.died { // before the request's turn
			x.closedIdle(x.ended)
		}
		return x.died
	}
	defer x.remains.Close()
	tcp := inspect(x.remains)
	reset := x.broke != nil && !errors.Is(x.broke, syscall.EPIPE) // EPIPE is a reset after a FIN

	// A FIN acknowledges all that came before it, so this one left before the request arrived.
	if tcp.known && (tcp.sent <= x.earlier || !reset && tcp.acked <= x.earlier) {
		x.closedIdle(x.started)
		return true
	}
	return pooled && x.crossed(tcp, reset)
}

// crossed reports whether the server's close crossed the request, where the two came close together.
func (x *connState) crossed(tcp tcpState, reset bool) bool {
	closed := x.ended
	if tcp.known && !reset {
		closed = min(closed, tcp.lastAck) // however late this process came to look
	}
	window := crossing + 2*tcp.rtt
	held := closed - x.started
	if held > window+slowCrossing {
		return false
	}

	// A close that was to be expected needs no more proof. A relay, which acknowledges what it
	// never delivers, would give none.
	habits := &x.client.habits
	closesAfter := time.Duration(x.closesAfter().Load())
	due := closesAfter > 0 && x.started-x.idleSince+window >= closesAfter
	neverKept := x.used && !habits.keeps.Load()
	switch {
	case due && closesAfter > slowCrossing, neverKept && (due || habits.llama.Load()):
		return true
	case neverKept:
		window += slowCrossing
	case held > window:
		return false
	}

	// A socket that is closed with bytes unread sends a reset, after the FIN if it was shut down first.
	if !reset {
		err := awaitReset(x.remains, window)
		if errors.Is(err, syscall.EPIPE) {
			return true
		}
		reset = errors.Is(err, syscall.ECONNRESET) // TLS ended, with no FIN
	}
	// A bare reset also aborts a request that was read, so the server's habits decide.
	doubtful := reset || !tcp.known && held <= crossing
	return doubtful && (due || neverKept && !habits.awaitKeeps())
}

// awaitKeeps gives the other open requests one chance to show that the server keeps its connections.
func (h *habits) awaitKeeps() bool {
	for until := now() + slowCrossing; !h.awaited.Load() && !h.keeps.Load(); time.Sleep(time.Millisecond) {
		if h.open.Load() == 0 || h.closesUsed.Load() != 0 || now() > until {
			h.awaited.Store(true)
		}
	}
	return h.keeps.Load()
}

// awaitReset returns the error of a connection that is reset in time. An empty write sends
// nothing, but fails from then on: with EPIPE if a FIN came first.
func awaitReset(conn io.WriteCloser, patience time.Duration) error {
	giveUp := time.AfterFunc(patience+time.Second, func() { _ = conn.Close() }) // in case the write blocks
	defer giveUp.Stop()
	for until := now() + patience; ; time.Sleep(time.Millisecond) {
		last := now() > until
		_, err := conn.Write(nil)
		if err != nil || last {
			return err
		}
	}
}
