package player

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/internal/trace/tracetest"
)

// BenchmarkFullCorpus runs the command with 256 lanes on a generated corpus as large as
// AgentX's, and reports when its first request arrived and its peak memory. The corpus
// takes 2 GB of temporary space.
func BenchmarkFullCorpus(b *testing.B) {
	dir := b.TempDir()
	corpus, binary := filepath.Join(dir, "traces.jsonl"), filepath.Join(dir, "loadgen.exe")
	ids := writeFullCorpus(b, corpus)
	if out, err := exec.Command("go", "build", "-o", binary, "../../../cmd/loadgen").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	var first atomic.Pointer[time.Time]
	server, err := sim.Start(sim.Options{Speed: 100, OnRequest: func(r sim.Request) {
		if now := time.Now(); r.Generates {
			first.CompareAndSwap(nil, &now)
		}
	}})
	if err != nil {
		b.Fatal(err)
	}
	defer server.Close()

	for b.Loop() {
		first.Store(nil)
		began := time.Now()
		cmd := exec.Command(binary, "compat", "aiperf", "profile", "--scenario", "inferencex-agentx-mvp", "--url", server.URL,
			"--input-file", corpus, "--tokenizer", "none", "--concurrency", "256", "--random-seed", "42",
			"--trajectory-start-min-ratio", "0.25", "--trajectory-start-max-ratio", "0.75",
			"--benchmark-duration", "5", "--unsafe-override", "--output-artifact-dir", dir)
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		b.ReportMetric(first.Load().Sub(began).Seconds(), "s-to-first-request")
		b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, "peak-MB")
		b.ReportMetric(float64(ids)/1e6, "million-ids")
	}
}

// writeFullCorpus writes 393 traces with 99,036 requests, and returns how many ids they hold.
func writeFullCorpus(b *testing.B, path string) (ids int) {
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	lines := bufio.NewWriter(file)
	for seed := range 393 {
		size := 1 + seed%8 // so that the longest prompts near a million tokens
		trace := tracetest.Generate(uint64(seed), tracetest.Shape{Requests: 252, Opening: 405 * size, Growth: 22 * size})
		for _, entry := range trace.Requests {
			ids += len(entry.IDs)
			for _, inner := range entry.Requests {
				ids += len(inner.IDs)
			}
		}
		err = errors.Join(err, json.NewEncoder(lines).Encode(trace))
	}
	if err := errors.Join(err, lines.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return ids
}
