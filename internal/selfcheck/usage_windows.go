package selfcheck

import (
	"time"

	"golang.org/x/sys/windows"
)

// Read returns the usage so far.
func Read() Usage {
	var created, exited, kernel, user windows.Filetime
	if windows.GetProcessTimes(windows.CurrentProcess(), &created, &exited, &kernel, &user) != nil {
		return Usage{}
	}
	return Usage{CPU: duration(kernel) + duration(user)}
}

func duration(t windows.Filetime) time.Duration {
	return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
}
