package live

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func listen(tb testing.TB) *Page {
	tb.Helper()
	page, err := Listen("127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(page.Close)
	return page
}

// scrape reads a page with Prometheus's parser. A series' key is its name and its labels' values.
func scrape(tb testing.TB, page *Page) map[string]float64 {
	tb.Helper()
	reply, err := http.Get(page.URL)
	if err != nil {
		tb.Error(err)
		return nil
	}
	defer reply.Body.Close()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(reply.Body)
	if err != nil {
		tb.Error(err)
	}
	values := map[string]float64{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			key := strings.TrimPrefix(name, "loadgen_")
			for _, label := range series.GetLabel() {
				key += " " + label.GetValue()
			}
			values[key] = series.GetGauge().GetValue() + series.GetCounter().GetValue()
		}
	}
	return values
}

func wantSeries(t *testing.T, got, want map[string]float64) {
	t.Helper()
	if !maps.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestPrometheusReadsThePage(t *testing.T) {
	page := listen(t)
	page.mu.Lock()
	page.cfg, page.now = &loadgen.Config{Concurrency: 64}, busy
	page.now.Stage = hostile
	page.mu.Unlock()
	wantSeries(t, scrape(t, page), map[string]float64{
		"state measuring " + strings.ToValidUTF8(hostile, "\uFFFD"): 1,

		"requests_completed_total": 1200, "requests_failed_total": 3, "errors_total dial": 2, "errors_total timeout": 1,
		"point_concurrency": 64, "elapsed_seconds": 30, "remaining_seconds": 90,
		"tokens_per_second": 4000, "ttft_seconds": 0.8, "tpot_seconds": 0.016,
		"requests_open": 64, "requests_unanswered": 9, "requests_waiting": 17,
		"server_requests_running": 55, "server_requests_queued": 9, "server_kv_cache_usage_ratio": 0.934,
	})
}

func TestCountersAddUpOverPoints(t *testing.T) {
	server, err := sim.Start(sim.Options{Unpaced: true, Fault: "502", FaultEvery: 5})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	page := listen(t)
	for range 2 {
		cfg := loadgen.Config{URL: server.URL, Workload: loadgen.Synthetic{ISL: 8, OSL: 4}, Concurrency: 1, Requests: 10, MaxErrorRate: 0.5}
		cfg.OnProgress = func(loadgen.Progress) {}
		if res, err := page.Run(t.Context(), cfg); res == nil {
			t.Fatal(err)
		}
	}
	wantSeries(t, scrape(t, page), map[string]float64{
		"state idle ": 1, "requests_completed_total": 16, "requests_failed_total": 4, "errors_total http_status": 4,
	})
}

func TestAnAddressWithNoHostIsLoopback(t *testing.T) {
	for text, want := range map[string]string{
		"9090": "127.0.0.1:9090", ":9090": "127.0.0.1:9090", "0": "127.0.0.1:0",
		"0.0.0.0:9090": "0.0.0.0:9090", "[::1]:9090": "[::1]:9090", "localhost:9090": "localhost:9090",
		"": "", "localhost": "", "65536": "", "-1": "", "::1": "", "http://localhost:9090": "",
	} {
		if got, err := ParseAddress(text); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q and %v, want %q", text, got, err, want)
		}
	}
}
