//go:build unix

package wire

import (
	"math"
	"os"
	"syscall"
)

const (
	errProcessFiles = syscall.EMFILE
	errSystemFiles  = syscall.ENFILE
	errNoAddress    = syscall.EADDRNOTAVAIL
	errAddressInUse = syscall.EADDRINUSE
	errNoBuffers    = syscall.ENOBUFS
)

// fileLimit returns how many files the process may have open, and how many it has. Go raises
// the soft limit to the hard one at start-up.
func fileLimit() (limit uint64, open int) {
	var rlimit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &rlimit); err != nil {
		return math.MaxUint64, 0
	}
	files, _ := os.ReadDir("/dev/fd")
	return uint64(rlimit.Cur), len(files) //nolint:unconvert // It is signed on some systems.
}
