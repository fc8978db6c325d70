package alarm

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A fineTimer reads a timerfd through Go's poller, so a sleeper holds no thread.
type fineTimer struct {
	fd   int
	file *os.File
}

func (t *fineTimer) sleep(d time.Duration) {
	if t.arm(d) != nil {
		time.Sleep(d)
		return
	}
	var expirations [8]byte
	_, _ = t.file.Read(expirations[:]) // only closing the file could fail it
}

func (t *fineTimer) arm(d time.Duration) (err error) {
	if t.file == nil {
		if t.fd, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err != nil {
			return err
		}
		t.file = os.NewFile(uintptr(t.fd), "timerfd")
	}
	return unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
}

func (t *fineTimer) close() {
	if t.file != nil {
		_ = t.file.Close()
	}
}
