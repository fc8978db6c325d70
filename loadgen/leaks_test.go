package loadgen_test

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"runtime/debug"
	"testing"

	"go.uber.org/goleak"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// openDescriptors returns 0 on systems that do not list them.
func openDescriptors() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	return len(entries)
}

func TestRunLeavesNothingBehind(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // the collector would close a forgotten socket
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(512 << 20))
	t.Run("start the poller", func(t *testing.T) { trial{}.run(t) })
	goroutines, descriptors := goleak.IgnoreCurrent(), openDescriptors()

	trials := map[string]trial{
		"healthy":     {config: loadgen.Config{Concurrency: 4, Warmup: 2}},
		"open loop":   {config: loadgen.Config{Rate: 1000}},
		"TLS":         {sim.Options{TLS: true}, loadgen.Config{TLS: &tls.Config{InsecureSkipVerify: true}}},
		"untrusted":   {server: sim.Options{TLS: true}},
		"wrong key":   {server: sim.Options{APIKey: "open-sesame"}},
		"wrong model": {config: loadgen.Config{Model: "other"}},
	}
	for _, c := range faultCases() {
		if !c.config.NoStream && c.server.Fault != sim.EndlessLine {
			trials[c.name] = c.trial
		}
	}
	for name, tr := range trials {
		onBothReadPaths(t, name, tr, func(t *testing.T, tr trial) { tr.try(t) })
	}
	onBothReadPaths(t, "interrupted", trial{}, interruptSilence)

	goleak.VerifyNone(t, goroutines)
	if now := openDescriptors(); now > descriptors {
		t.Errorf("%d descriptors are open, after %d before", now, descriptors)
	}
}

func interruptSilence(t *testing.T, tr trial) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	tr.config.Workload = wordy{20, 16}
	tr.config.URL = simulate(t, sim.Options{Fault: sim.Silent, OnRequest: func(r sim.Request) {
		if r.Generates {
			interrupt()
		}
	}}).URL
	res, err := loadgen.Run(ctx, tr.config)
	if !errors.Is(err, loadgen.ErrInterrupted) || res == nil || res.Cancelled != 1 || res.Failed != 0 || res.Valid() {
		t.Errorf("got %v with %+v, want one cancelled request", err, res)
	}
}
