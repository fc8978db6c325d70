//go:build integration

package loadgen_test

import (
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestIntegrationLlamaPastItsCapacityMeetsNoObjective(t *testing.T) {
	cfg := loadgen.Config{URL: fixture.Llama(t), Workload: loadgen.Synthetic{ISL: 64, OSL: 8}, Concurrency: 4, Duration: 2 * time.Second}
	capacity := runValid(t, cfg).RequestThroughput()

	cfg.Rate, cfg.Concurrency, cfg.Duration, cfg.SLO = 5*capacity, 8, 4*time.Second, "p99_ttft<=1m"
	res := runValid(t, cfg)
	opening, _, _ := strings.Cut(res.Summary(), "\n\n")
	if clausesHold(res) || res.Dropped == 0 || !strings.Contains(opening, "OVERLOADED") {
		t.Errorf("at five times its capacity:\n%s", res.Summary())
	}
}
