//go:build unix

package selfcheck

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

// Read returns the usage so far.
func Read() Usage {
	var usage Usage
	var rusage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &rusage) == nil {
		usage.CPU = time.Duration(rusage.Utime.Nano() + rusage.Stime.Nano())
	}
	switch runtime.GOOS {
	case "linux":
		usage.readLinux(os.DirFS("/")) // here Maxrss would start at the parent's peak
	case "darwin":
		usage.PeakMemory = int64(rusage.Maxrss) //nolint:unconvert // It has 32 bits on some systems.
	}
	return usage
}
