package template

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	maxTime   = 2 * time.Second // and a second for each 256 KiB of variables
	maxMemory = 128 << 20       // bytes, besides sixteen times the variables
	watchTick = 5 * time.Millisecond
	// leastTicks keeps a process that was paused or starved from blaming the template.
	leastTicks = 20
)

// watch returns what work does, unless it takes too much time or memory for the bytes that it was
// given. Then it calls stop, and does not wait: the engine cannot be interrupted within an operation.
func watch[T any](given int, stop func(error), work func() (T, error)) (T, error) {
	memory, patience := maxMemory+16*given, maxTime+time.Duration(given>>18)*time.Second
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() { done <- err }()
		defer recoverInto(&err)
		result, err = work()
	}()
	ticker := time.NewTicker(watchTick)
	defer ticker.Stop()
	for start, ceiling, ticks := time.Now(), 0, 0; ; ticks++ {
		select {
		case err := <-done:
			return result, err
		case <-ticker.C:
		}
		if ceiling == 0 { // most work is over before it has to be measured
			ceiling = memoryInUse() + memory
		} else if memoryInUse() > ceiling {
			runtime.GC() // garbage does not count
			if memoryInUse() > ceiling {
				err := fmt.Errorf("it needs more memory than the limit of %d MiB", memory>>20)
				stop(err)
				return none, err
			}
		}
		if time.Since(start) > patience && ticks >= leastTicks {
			err := fmt.Errorf("it takes longer than the limit of %v", patience)
			stop(err)
			return none, err
		}
	}
}

func memoryInUse() int {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return int(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}

// recoverInto makes an error of a panic, which is how a budget runs out, and how the engine
// meets some wrong types.
func recoverInto(err *error) {
	switch cause := recover().(type) {
	case nil:
	case limitError:
		*err = cause
	default:
		*err = fmt.Errorf("cannot be evaluated: %v", cause)
	}
}
