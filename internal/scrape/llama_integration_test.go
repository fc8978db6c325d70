//go:build integration

package scrape_test

import (
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestIntegrationLlamaMetrics(t *testing.T) {
	// Six streams on four slots keep two requests waiting. This server's page needs its key too.
	cfg := loadgen.Config{
		URL: fixture.Llama(t, "--metrics", "--api-key", "open-sesame"), Workload: loadgen.Synthetic{ISL: 32, OSL: 64},
		Concurrency: 6, Duration: 4 * time.Second,
	}
	if res, err := loadgen.Run(t.Context(), cfg); res != nil || !strings.Contains(err.Error(), "set Config.APIKey") {
		t.Errorf("without the key, got %v", err)
	}
	cfg.APIKey = "open-sesame"
	res, err := loadgen.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	m := res.Server.Metrics
	if len(m.URLs) != 1 || m.Running == nil || m.Running.Max != 4 || m.Queued == nil || m.Queued.Max < 1 || m.Queued.Max > 2 {
		t.Errorf("from %v: running %+v, queued %+v, notes %q", m.URLs, m.Running, m.Queued, m.Notes)
	}
	totals := map[string]int64{}
	for _, series := range m.Series {
		totals[series.Name] = int64(series.Total)
	}
	if got := totals["llamacpp:tokens_predicted_total"]; got != res.OutputTokens {
		t.Errorf("the server counted %d output tokens, and the client %d", got, res.OutputTokens)
	}
	if got, want := totals["llamacpp:prompt_tokens_total"], res.InputTokens-res.Tokens.Cached; got != want {
		t.Errorf("the server computed %d prompt tokens, and the client expects %d", got, want)
	}
}
