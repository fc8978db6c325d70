package console

import (
	"os"
	"runtime/debug"

	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	manyStreams = 4096
	tightGC     = 25 // percent
)

// limitHeap has garbage collected sooner in a large run, unless the user has set GOGC.
// Nearly all of its heap is open streams, and would otherwise grow to twice their size.
func limitHeap(cfg loadgen.Config) (undo func()) {
	streams := cfg.Concurrency
	for _, stage := range cfg.Stages {
		streams = max(streams, stage.Concurrency)
	}
	if streams < manyStreams || os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(tightGC)
	return func() { debug.SetGCPercent(before) }
}
