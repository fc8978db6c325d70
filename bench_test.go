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
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/selfcheck"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// serverVariable makes the test binary a server. Its value is the pace and the scheme.
const serverVariable = "LOADGEN_BENCH_SERVER"

func TestMain(m *testing.M) {
	pace, scheme, isServer := strings.Cut(os.Getenv(serverVariable), " ")
	if !isServer {
		os.Exit(m.Run())
	}
	server, err := sim.Start(sim.Options{
		Unpaced: pace == "unpaced", Timing: sim.Timing{Step: 20 * time.Millisecond}, TLS: scheme == "https",
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the benchmark ends, however it does
	server.Close()
}

func startServer(b *testing.B, pace, scheme string) (url string) {
	b.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), serverVariable+"="+pace+" "+scheme), os.Stderr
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

// measure repeats a run in clear and under TLS. It reports how many units the client handles
// in a second of its own CPU time, which is its rate per core.
func measure(b *testing.B, pace string, cfg loadgen.Config, unit string, count func(*loadgen.Result) int64) {
	b.Helper()
	for _, scheme := range []string{"http", "https"} {
		b.Run(scheme, func(b *testing.B) {
			cfg.URL = startServer(b, pace, scheme)
			cfg.TLS = &tls.Config{InsecureSkipVerify: true}
			var units int64
			before := selfcheck.Read().CPU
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
		})
	}
}

func events(res *loadgen.Result) int64   { return res.Tokens.Events }
func requests(res *loadgen.Result) int64 { return int64(res.Completed) }

// BenchmarkPacedEvents is the usual case: each token comes in a packet of its own.
func BenchmarkPacedEvents(b *testing.B) {
	cfg := loadgen.Config{Workload: loadgen.Synthetic{OSL: 128}, Concurrency: 256, Requests: 256}
	measure(b, "paced", cfg, "event", events)
}

// BenchmarkUnpacedEvents has the server send as fast as it can, so a read holds many events.
func BenchmarkUnpacedEvents(b *testing.B) {
	cfg := loadgen.Config{Workload: loadgen.Synthetic{OSL: 4096}, Concurrency: 16, Requests: 256}
	measure(b, "unpaced", cfg, "event", events)
}

// BenchmarkRequests is the cost of a request: small ones, not streamed, answered at once.
func BenchmarkRequests(b *testing.B) {
	cfg := loadgen.Config{Workload: loadgen.Synthetic{ISL: 32, OSL: 8}, NoStream: true, Concurrency: 64, Requests: 20_000}
	measure(b, "unpaced", cfg, "request", requests)
}
