//go:build integration

package loadgen_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// diagnoseReal sends short prompts of plain words.
func diagnoseReal(t *testing.T, s fixture.Server, osl int, cfg loadgen.Config) *loadgen.Result {
	t.Helper()
	cfg.URL, cfg.APIKey, cfg.Workload = s.URL, s.APIKey, loadgen.Synthetic{ISL: 16, OSL: osl}
	res := runValid(t, cfg)
	t.Log(res.Diagnosis)
	return res
}

// wantCause allows a few rounds, since other work on the machine can hide a cause or add one.
func wantCause(t *testing.T, s fixture.Server, cause loadgen.Cause, osl int, cfg loadgen.Config) {
	t.Helper()
	var res *loadgen.Result
	for range 5 {
		if res = diagnoseReal(t, s, osl, cfg); firstCause(res) == cause {
			return
		}
	}
	t.Errorf("with NoMetrics %v, want %s first:\n%s", cfg.NoMetrics, cause, res.Summary())
}

func TestIntegrationTooFewSlotsAreQueueing(t *testing.T) {
	fixture.WithServer(t, "llama", func(s fixture.Server) {
		for _, alone := range []bool{false, true} {
			wantCause(t, s, loadgen.CauseQueueing, 32, loadgen.Config{Concurrency: 16, Requests: 48, NoMetrics: alone})
		}
	})
}

func TestIntegrationABusyGatewayIsOutsideTheEngine(t *testing.T) {
	fixture.WithServer(t, "litellm", func(s fixture.Server) {
		wantCause(t, s, loadgen.CauseOutsideTheEngine, 4, loadgen.Config{Concurrency: 16, Duration: 3 * time.Second, MetricsURLs: s.MetricsURLs})
	})
}

func TestIntegrationASlowWorkerIsImbalance(t *testing.T) {
	fixture.WithServer(t, "dynamo", func(s fixture.Server) {
		slow := exec.CommandContext(t.Context(), filepath.Join(s.Tokenizer, "..", "bin", "python"), filepath.Join(fixture.Root(t), ".ci", "mocker.py"),
			"--model-path", s.Tokenizer, "--model-name", "tiny", "--max-model-len", "2048", "--speedup-ratio", "0.25")
		slow.Env = append(os.Environ(), "DYN_SYSTEM_PORT=8082")
		if err := slow.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = slow.Wait() })

		// The frontend's page names each worker once that has served a request.
		for joined, began := false, time.Now(); !joined; time.Sleep(time.Second) {
			workers := map[string]bool{}
			for _, series := range diagnoseReal(t, s, 2, loadgen.Config{Requests: 2}).Server.Metrics.Series {
				if series.Name == "dynamo_frontend_worker_last_input_sequence_tokens" {
					workers[series.Labels["worker_id"]] = true
				}
			}
			if joined = len(workers) == 2; time.Since(began) > 2*time.Minute {
				t.Fatal("the second worker did not join")
			}
		}
		for _, alone := range []bool{false, true} {
			wantCause(t, s, loadgen.CauseImbalance, 32, loadgen.Config{Concurrency: 8, Requests: 48, NoMetrics: alone})
		}
	})
}
