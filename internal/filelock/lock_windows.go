package filelock

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// heldElsewhere takes the lock, unless another has it.
func heldElsewhere(file *os.File) bool {
	const flags = windows.LOCKFILE_EXCLUSIVE_LOCK | windows.LOCKFILE_FAIL_IMMEDIATELY
	farByte := &windows.Overlapped{OffsetHigh: 1} // so that others can still read the file
	return errors.Is(windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, farByte), windows.ERROR_LOCK_VIOLATION)
}
