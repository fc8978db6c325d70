package loadgen_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestAnExporterGetsNoCredentialsAndFailsNoRun(t *testing.T) {
	var pages atomic.Int64
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" || r.Header.Get("X-Key") != "" {
			t.Errorf("the exporter was sent %v", r.Header)
		}
		if r.URL.Path != "/metrics" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, "DCGM_FI_DEV_POWER_USAGE{gpu=\"0\"} 300\nDCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{gpu=\"0\"} %d\n", pages.Add(1))
	}))
	defer exporter.Close()
	cfg := loadgen.Config{
		URL: newStub(t, nil).URL, Workload: indexed, Requests: 3, APIKey: "server-key", Header: http.Header{"X-Key": {"other-key"}},
		PowerURLs: []string{exporter.URL},
	}
	res, _ := throughFile(t, runValid(t, cfg))
	if watts, _ := res.Figure("avg_power_w"); math.Abs(watts-300) > 1 {
		t.Errorf("got %v W and %+v, want 300 W", watts, res.Power)
	}

	cfg.PowerURLs = append(cfg.PowerURLs, exporter.URL+"/gone?token=page-secret")
	broken := runValid(t, cfg)
	_, hasFigure := broken.Figure("joules_per_total_token")
	if summary := broken.Summary(); hasFigure || !strings.Contains(summary, "/gone: HTTP 404") || strings.Contains(summary, "page-secret") {
		t.Errorf("want a reason and no figure, got\n%s", summary)
	}
	for _, warning := range broken.Warnings { // any would fail a strict run
		if strings.Contains(warning.Message, "404") {
			t.Errorf("the exporter drew %v", warning)
		}
	}
}

func TestMergedShardsCountEachMomentOnce(t *testing.T) {
	// The GPU draws one watt more each second, so its mean is what it draws halfway through.
	zero, log := time.Now().Unix()-10, "timestamp,gpu,socket_power\n"
	for second := range int64(400) {
		log += fmt.Sprintf("%d,0,%d\n", zero+second, second)
	}
	cfg := loadgen.Config{URL: newStub(t, nil).URL, Workload: indexed, Concurrency: 2, Requests: 6, Salt: "s", PowerLog: filepath.Join(t.TempDir(), "log")}
	if err := os.WriteFile(cfg.PowerLog, []byte(log), 0o600); err != nil {
		t.Fatal(err)
	}
	shards, _ := runShards(t, cfg, 2)
	if _, ok := shards["0.json"].Figure("joules_per_output_token"); ok {
		t.Error("a shard has joules per token, though it saw only some of the tokens")
	}
	overlapping(shards)["1.json"].Start = shards["0.json"].Start.Add(shards["0.json"].Duration / 4)
	for _, broken := range []bool{false, true} {
		if broken {
			shards["1.json"].Power = &loadgen.Power{Reasons: []string{"telemetry_file_missing"}, Notes: []string{"no file"}}
		}
		merged, err := loadgen.Merge(shards)
		if err != nil {
			t.Fatal(err)
		}
		watts := merged.Start.Add(merged.Duration / 2).Sub(time.Unix(zero, 0)).Seconds()
		want := watts * merged.Duration.Seconds() / float64(merged.OutputTokens)
		if got, _ := merged.Figure("joules_per_output_token"); math.Abs(got/want-1) > 0.01 {
			t.Errorf("got %v J a token and %+v, want %v", got, merged.Power, want)
		}
	}
}
