package wire

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	napLength  = 100 * time.Microsecond // the kernel adds up to 50 µs
	napYield   = 4                      // the reads that a nap must gather to pay for itself
	closeGap   = 20 * napLength         // a nap might move a token that follows its stream's last bytes this soon
	wakefulFor = time.Second            // after such a token
)

// A napper lets the tokens of a dense burst gather between a loop's rounds. A loop that keeps right
// behind the server is woken for every few of them, which takes a sixth of its CPU.
//
// The kernel has stamped each arrival, so reading it a moment later moves no time. The exceptions
// are two tokens of one stream, which would share a stamp, and a token that the server holds until
// the bytes before it are acknowledged. Any sign of either stops the naps.
type napper struct {
	dense        bool
	wakefulUntil instant
}

// sawRound notes how many connections a round found ready, and how long after the round before.
func (n *napper) sawRound(ready int, elapsed time.Duration) {
	n.dense = elapsed*napYield < time.Duration(ready)*napLength
}

// sawRead notes how many token events a read completed, and when its stream's last bytes came.
func (n *napper) sawRead(when arrival, events int, before instant) {
	if !when.stamped || events > 1 || events == 1 && when.at-before < closeGap {
		n.wakefulUntil = when.read + wakefulFor
	}
}

// nextRound returns the earliest time for the round after one that began at polled.
func (n *napper) nextRound(polled instant) instant {
	if n.dense && polled >= n.wakefulUntil {
		return polled + napLength
	}
	return polled
}

// rawSleepUntil sleeps without a word to the scheduler, as [rawWait] does.
func rawSleepUntil(t instant) {
	if rest := t - now(); rest > 0 {
		length := unix.NsecToTimespec(int64(rest))
		_, _, _ = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&length)), 0, 0)
	}
}
