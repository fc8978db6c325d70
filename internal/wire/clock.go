package wire

import (
	"math"
	"time"
)

// An instant is a time on the monotonic clock, as the distance from epoch. Zero means absent.
// It costs half as much to read as a time.Time, and takes a third of the room.
type instant = time.Duration

const never = instant(math.MaxInt64)

// epoch lies in the past, so that no instant is zero.
var epoch = time.Now().Add(-time.Second)

func now() instant { return time.Since(epoch) }

func timeOf(t instant) time.Time {
	if t == 0 {
		return time.Time{}
	}
	return epoch.Add(t)
}

// after returns the deadline that a timeout sets at t. A timeout of zero sets none.
func after(t instant, timeout time.Duration) instant {
	if timeout == 0 || timeout > never-t {
		return never
	}
	return t + timeout
}
