package live

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/selfcheck"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// serverVariable makes the test binary a server, whose CPU time is then not the client's.
const serverVariable = "LOADGEN_BENCH_SERVER"

func TestMain(m *testing.M) {
	if os.Getenv(serverVariable) == "" {
		os.Exit(m.Run())
	}
	server, err := sim.Start(sim.Options{MaxBatch: 1024, Timing: sim.Timing{Step: 20 * time.Millisecond}})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(server.URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the benchmark ends, however it does
	server.Close()
}

func startServer(b *testing.B) (url string) {
	b.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), serverVariable+"=1"), os.Stderr
	stdin, _ := cmd.StdinPipe() // without a pipe, there is no URL below
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		stdin.Close()
		_ = cmd.Wait()
	})
	url, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		b.Fatal("the server did not start:", err)
	}
	return strings.TrimSpace(url)
}

// BenchmarkWatching compares the client's CPU time at 1,024 streams with no OnProgress, and with the view
// and a page that is read each second (by this process, which counts against it). The two take
// turns, and the ratio is the median of the pairs. It takes about 45 seconds.
func BenchmarkWatching(b *testing.B) {
	cfg := loadgen.Config{URL: startServer(b), Workload: loadgen.Synthetic{ISL: 128, OSL: 100}, Concurrency: 1024, Requests: 1024}
	screen, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		b.Fatal(err)
	}
	defer screen.Close()
	page := listen(b)
	cpu := func(watched bool) float64 {
		cfg, run, reports := cfg, loadgen.Run, 0
		if watched {
			view := &View{out: screen, colour: true, size: func() (int, int) { return 80, 24 }, history: slices.Repeat([]loadgen.Progress{busy}, maxHistory)}
			run, cfg.OnProgress = page.Run, func(p loadgen.Progress) {
				view.Show(p)
				if reports++; reports%4 == 0 {
					scrape(b, page)
				}
			}
		}
		runtime.GC()
		before := selfcheck.Read().CPU
		if _, err := run(b.Context(), cfg); err != nil {
			b.Fatal(err)
		}
		return (selfcheck.Read().CPU - before).Seconds()
	}
	cpu(true) // fills the pools
	var ratios []float64
	for b.Loop() {
		for pair := range 9 {
			watchedFirst := pair%2 == 0
			seconds := map[bool]float64{watchedFirst: cpu(watchedFirst)}
			seconds[!watchedFirst] = cpu(!watchedFirst)
			ratios = append(ratios, seconds[true]/seconds[false])
		}
	}
	slices.Sort(ratios)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ratios[len(ratios)/2], "watched/unwatched")
	b.ReportMetric(ratios[len(ratios)*3/4]-ratios[len(ratios)/4], "interquartile")
}
