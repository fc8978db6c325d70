package loadgentest_test

import (
	"errors"
	"flag"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/metrics"
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.benchtime", "1x") // for testing.Benchmark
	goleak.VerifyTestMain(m)
}

func point(server *loadgentest.Server) loadgen.Config {
	return loadgen.Config{URL: server.URL, Workload: loadgen.Synthetic{ISL: 16, OSL: 4}, Requests: 4}
}

func TestOptionsReachTheServer(t *testing.T) {
	var seen atomic.Int64
	cfg := point(loadgentest.NewServer(t, loadgentest.Options{
		Model: "m", APIKey: "open-sesame", Dialect: "sglang", ContextLength: 100,
		TTFT: 10 * time.Millisecond, ITL: 2 * time.Millisecond, Fault: "503", FaultEvery: 2,
		OnRequest: func(header http.Header, body []byte) {
			if header.Get("Authorization") == "Bearer open-sesame" && strings.Contains(string(body), `"model":"m"`) {
				seen.Add(1)
			}
		},
	}))
	cfg.APIKey = "open-sesame"
	res, err := loadgen.Run(t.Context(), cfg)
	if !errors.Is(err, loadgen.ErrInvalid) {
		t.Fatal(err)
	}
	if res.Completed != 2 || res.Failed != 2 || seen.Load() != 4 || res.Server.ContextLength != 100 || !res.Warned("simulated") {
		t.Errorf("the hook saw %d requests of %+v", seen.Load(), res)
	}
	if res.TTFT.Min() < 10*time.Millisecond || res.E2EL.Min() < 16*time.Millisecond {
		t.Errorf("TTFT was %v and E2EL %v", res.TTFT.Min(), res.E2EL.Min())
	}
}

func TestBenchmark(t *testing.T) {
	server := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)})
	units := func(cfg loadgen.Config) string {
		result := testing.Benchmark(func(b *testing.B) { loadgentest.Benchmark(b, cfg) })
		return strings.Join(slices.Sorted(maps.Keys(result.Extra)), " ")
	}
	cfg := point(server)
	if got, want := units(cfg), "ns/op p50-e2el-ns p50-tpot-ns p50-ttft-ns p99-tpot-ns p99-ttft-ns tokens/s"; got != want {
		t.Errorf("reported %q, want %q", got, want)
	}
	cfg.NoStream = true
	if got, want := units(cfg), "ns/op p50-e2el-ns tokens/s"; got != want {
		t.Errorf("without streaming, reported %q, want %q", got, want)
	}
	server.Close()
	if got := units(cfg); got != "" {
		t.Errorf("without a server, reported %q", got)
	}
}

func TestReport(t *testing.T) {
	report := func(results ...*loadgen.Result) map[string]float64 {
		return testing.Benchmark(func(b *testing.B) { loadgentest.Report(b, results...) }).Extra
	}
	slow := &loadgen.Result{OutputTokens: 100, Duration: time.Second}
	fast := &loadgen.Result{OutputTokens: 300, Duration: time.Second}
	fast.TTFT = new(metrics.Histogram[time.Duration])
	fast.TTFT.Record(5 * time.Millisecond)
	want := map[string]float64{"ns/op": 0, "tokens/s": 200, "p50-ttft-ns": 5e6, "p99-ttft-ns": 5e6}
	if got := report(slow, fast); !maps.Equal(got, want) {
		t.Errorf("reported %v, want %v", got, want)
	}
	slow.InvalidReasons = []string{"interrupted"}
	if got := report(slow, fast); len(got) > 0 {
		t.Errorf("reported %v of an invalid result", got)
	}
}
