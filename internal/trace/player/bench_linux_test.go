package player

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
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
	corpus := filepath.Join(dir, "traces.jsonl")
	ids := writeFullCorpus(b, corpus)
	measure(b, "compat", "aiperf", "profile", "--scenario", "inferencex-agentx-mvp",
		"--input-file", corpus, "--tokenizer", "none", "--concurrency", "256", "--random-seed", "42",
		"--trajectory-start-min-ratio", "0.25", "--trajectory-start-max-ratio", "0.75",
		"--benchmark-duration", "5", "--unsafe-override", "--output-artifact-dir", dir)
	b.ReportMetric(float64(ids)/1e6, "million-ids")
}

// BenchmarkLongLog does the same for ten seconds of a log with 10 million rows, at 1,000 a second.
// It takes 2 GB of temporary space.
func BenchmarkLongLog(b *testing.B) {
	const rows = 10_000_000
	for _, format := range []struct {
		name, header, row string
		stride            int // above 1, rows are out of order
	}{
		{"azure", "TIMESTAMP,ContextTokens,GeneratedTokens\n", "%s,%[2]d,%[3]d\n", 1},
		{"unsorted-sessions", "time,input_tokens,output_tokens,session\n", "%s,%d,%d,s%d\n", 6_180_339},
		{"json-lines", "", `{"time":%q,"input_tokens":%[2]d,"output_tokens":%[3]d}` + "\n", 1},
	} {
		b.Run(format.name, func(b *testing.B) {
			file, err := os.Create(filepath.Join(b.TempDir(), "log"))
			if err != nil {
				b.Fatal(err)
			}
			lines := bufio.NewWriter(file)
			fmt.Fprint(lines, format.header)
			for i := range rows {
				n := i * format.stride % rows
				at := time.Unix(1715472000, int64(n)*1e6).UTC().Format("2006-01-02 15:04:05.000000-07:00")
				fmt.Fprintf(lines, format.row, at, 100+n%2000, 1+n%20, n/4)
			}
			if err := errors.Join(lines.Flush(), file.Close()); err != nil {
				b.Fatal(err)
			}
			measure(b, "replay", file.Name(), "--tokenizer", "none", "--duration", "10s")
		})
	}
}

// measure runs the command against the simulator, and reports when its first request arrived and its peak memory.
func measure(b *testing.B, args ...string) {
	binary := filepath.Join(b.TempDir(), "loadgen.exe")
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
		cmd := exec.Command(binary, append(args, "--url", server.URL)...)
		cmd.Dir = b.TempDir() // the command saves its result below its folder
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		b.ReportMetric(first.Load().Sub(began).Seconds(), "s-to-first-request")
		b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, "peak-MB")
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
