// Package filelock takes locks that the system releases when their holder ends, however it ends.
package filelock

import (
	"errors"
	"os"
)

// ErrHeld means that another holder has the lock.
var ErrHeld = errors.New("the lock is held")

// Try takes the lock at path without waiting, and creates the file if need be. Closing
// the file releases it. Where the file system has no locks, every caller gets it.
func Try(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if heldElsewhere(file) {
		_ = file.Close()
		return nil, ErrHeld
	}
	return file, nil
}
