// Package selfcheck reports what this process has used of the machine, and what it was denied.
package selfcheck

import (
	"runtime"
	"time"
)

// Usage counts from the start of the process. What a system cannot tell is zero.
type Usage struct {
	CPU        time.Duration // user and system time
	Waiting    time.Duration // that its threads were ready to run, while others had the cores
	Idle, Busy time.Duration // of the cores that it may run on, summed; interrupts are in neither
	Throttled  time.Duration // that its control group was stopped for being over its CPU quota
	PeakMemory int64         // resident bytes
	Quota      float64       // cores that its control group may use; zero if there is no limit
}

// StarvedSince reports whether, since an earlier reading, other processes have kept this one
// waiting and left none of its cores free. Waiting alone proves little: a server on the same
// machine wakes the client on its own core, even while another is idle.
func (u Usage) StarvedSince(before Usage, elapsed time.Duration) bool {
	ran, waited, idle := u.CPU-before.CPU, u.Waiting-before.Waiting, u.Idle-before.Idle
	others := u.Busy - before.Busy - ran
	return idle < elapsed/20 && others > elapsed/5 && waited > ran/2
}

// Cores returns how many cores the process can keep busy.
func (u Usage) Cores() float64 {
	cores := float64(min(runtime.NumCPU(), runtime.GOMAXPROCS(0)))
	if u.Quota > 0 {
		return min(cores, u.Quota)
	}
	return cores
}
