package console

import (
	"os"
	"runtime/debug"
	"strings"

	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	manyStreams = 4096
	tightGC     = 25 // percent
)

// limitHeap has garbage collected sooner in a large run over HTTPS, unless the user has set GOGC.
// Each connection holds 8 KB in crypto/tls, and the heap would grow to twice all of that.
func limitHeap(cfg loadgen.Config) (undo func()) {
	streams := cfg.Concurrency
	for _, stage := range cfg.Stages {
		streams = max(streams, stage.Concurrency)
	}
	if streams < manyStreams || !strings.HasPrefix(strings.ToLower(cfg.URL), "https:") || os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(tightGC)
	return func() { debug.SetGCPercent(before) }
}
