// The headline benchmarks run the whole library against the simulator. That runs in a child
// process, so the CPU time that they report is the client's alone.
package loadgen_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/selfcheck"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

// serverVariable makes the test binary a server. Its value is the step, 0s for unpaced, and the scheme.
const serverVariable = "LOADGEN_BENCH_SERVER"

func TestMain(m *testing.M) {
	pace, scheme, isServer := strings.Cut(os.Getenv(serverVariable), " ")
	if !isServer {
		os.Exit(m.Run())
	}
	step, _ := time.ParseDuration(pace)
	server, err := sim.Start(sim.Options{
		Unpaced: step == 0, Timing: sim.Timing{Step: step}, TLS: scheme == "https", MaxBatch: 1 << 14,
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the benchmark ends, however it does
	server.Close()
}

func startServer(b *testing.B, step time.Duration, scheme string) (url string) {
	b.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), serverVariable+"="+step.String()+" "+scheme), os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		b.Fatal(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait()
	})
	if url, err = bufio.NewReader(stdout).ReadString('\n'); err != nil {
		b.Fatal("the server did not start:", err)
	}
	return strings.TrimSpace(url)
}

// measure repeats a run. It reports how many units the client handles in a second of its own
// CPU time, which is its rate per core.
func measure(b *testing.B, step time.Duration, scheme string, cfg loadgen.Config, unit string, count func(*loadgen.Result) int64) {
	b.Helper()
	cfg.URL, cfg.TLS = startServer(b, step, scheme), &tls.Config{InsecureSkipVerify: true}
	var units int64
	before, allocs := selfcheck.Read().CPU, memory().Mallocs
	for b.Loop() {
		res, err := loadgen.Run(b.Context(), cfg)
		if err != nil {
			b.Fatal(err)
		}
		units += count(res)
	}
	cpu := selfcheck.Read().CPU - before
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(units)/cpu.Seconds(), unit+"s/cpu-s")
	b.ReportMetric(float64(cpu)/float64(units), "cpu-ns/"+unit)
	b.ReportMetric(float64(memory().Mallocs-allocs)/float64(units), "allocs/"+unit)
}

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func events(res *loadgen.Result) int64   { return res.Tokens.Events }
func requests(res *loadgen.Result) int64 { return int64(res.Completed) }

// A path is one row of docs/performance.md's first table.
type path struct {
	name, scheme string
	loadgen.Config
}

func paths(streams, isl, osl int) []path {
	prompts := loadgen.Synthetic{ISL: isl, OSL: osl}
	plain := loadgen.Config{Workload: prompts, Concurrency: streams, Requests: streams}
	turns, responses, messages, mix := plain, plain, plain, plain
	turns.API, turns.Workload = "chat", traffic.Mix{{Prompts: prompts, Turns: traffic.Fixed(4)}}
	responses.API, messages.API = "responses", "messages"
	var classes traffic.Mix
	for i := range 8 {
		classes = append(classes, traffic.Class{Name: fmt.Sprint("class", i), Prompts: prompts})
	}
	mix.Workload, mix.Stages = classes, slices.Repeat([]loadgen.Stage{{Duration: time.Second, Concurrency: streams}}, 4)
	return []path{
		{"plain", "http", plain}, {"https", "https", plain}, {"conversations", "http", turns},
		{"responses", "http", responses}, {"messages", "http", messages}, {"traffic", "http", mix},
	}
}

// BenchmarkPacedEvents is the usual case: each token comes in a packet of its own.
func BenchmarkPacedEvents(b *testing.B) {
	for _, streams := range []int{256, 1024} {
		for _, p := range paths(streams, 1024, 128) {
			b.Run(fmt.Sprintf("streams=%d/path=%s", streams, p.name), func(b *testing.B) {
				measure(b, 20*time.Millisecond, p.scheme, p.Config, "event", events)
			})
		}
	}
}

// BenchmarkStreamMemory reports what an open stream keeps alive, when the first reply ends.
func BenchmarkStreamMemory(b *testing.B) {
	const streams = 4096
	live := func() float64 {
		runtime.GC()
		stats := memory()
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	for _, p := range paths(streams, 16, 16) { // the simulator admits long prompts a few at a step
		b.Run("path="+p.name, func(b *testing.B) {
			p.URL, p.TLS = startServer(b, 250*time.Millisecond, p.scheme), &tls.Config{InsecureSkipVerify: true}
			defer b.ReportMetric(0, "ns/op")
			for b.Loop() {
				var first sync.Once
				runtime.GC() // and again below, which empties the pools
				before := live()
				p.OnRecord = func(loadgen.Record) { first.Do(func() { b.ReportMetric((live()-before)/streams, "B/stream") }) }
				if _, err := loadgen.Run(b.Context(), p.Config); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func onEachScheme(b *testing.B, cfg loadgen.Config, unit string, count func(*loadgen.Result) int64) {
	b.Helper()
	for _, scheme := range []string{"http", "https"} {
		b.Run("scheme="+scheme, func(b *testing.B) { measure(b, 0, scheme, cfg, unit, count) })
	}
}

// BenchmarkUnpacedEvents has the server send as fast as it can, so a read holds many events.
func BenchmarkUnpacedEvents(b *testing.B) {
	onEachScheme(b, loadgen.Config{Workload: loadgen.Synthetic{OSL: 4096}, Concurrency: 16, Requests: 256}, "event", events)
}

// BenchmarkRequests is the cost of a request: small ones, not streamed, answered at once.
func BenchmarkRequests(b *testing.B) {
	cfg := loadgen.Config{Workload: loadgen.Synthetic{ISL: 32, OSL: 8}, NoStream: true, Concurrency: 64, Requests: 20_000}
	onEachScheme(b, cfg, "request", requests)
}
