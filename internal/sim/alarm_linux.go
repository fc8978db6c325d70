package sim

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A kernelAlarm keeps steps shorter than a millisecond evenly spaced, where Go's timers
// would deliver them in bunches.
type kernelAlarm struct {
	fd     int
	timer  *os.File
	done   <-chan struct{}
	unhook func() bool
}

func newAlarm(ctx context.Context) alarm {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return newTimerAlarm(ctx)
	}
	a := &kernelAlarm{fd: fd, timer: os.NewFile(uintptr(fd), "timerfd"), done: ctx.Done()}
	a.unhook = context.AfterFunc(ctx, func() { _ = a.timer.SetReadDeadline(time.Now()) })
	return a
}

func (a *kernelAlarm) sleepUntil(t time.Time) {
	wait := time.Until(t)
	if wait <= 0 {
		return
	}
	// The descriptor wakes an idle process on time, and the deadline a busy one, which polls rarely.
	// If either fails, the other still ends the read.
	_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(wait))}, nil)
	_ = a.timer.SetReadDeadline(t)
	select {
	case <-a.done:
	default:
		var expirations [8]byte
		_, _ = a.timer.Read(expirations[:])
	}
}

func (a *kernelAlarm) close() {
	a.unhook()
	_ = a.timer.Close()
}
