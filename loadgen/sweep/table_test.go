package sweep_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

func TestTheTableFitsTheRun(t *testing.T) {
	for name, tc := range map[string]struct {
		slowness     float64
		edit         func(*loadgen.Result)
		want, absent string
	}{
		"plain":        {1, func(*loadgen.Result) {}, " 100.0 ", "Accept"},
		"speculation":  {1, func(r *loadgen.Result) { r.Server.Metrics.AcceptLength = new(2.5) }, " 2.50 ", "E2EL"},
		"not streamed": {1, func(r *loadgen.Result) { r.TTFT, r.TPOT = nil, nil }, "E2EL p99", "TPOT"},
		"no TPOT":      {0.001, func(*loadgen.Result) {}, " - ", "100,000"},
		"held back":    {1, func(r *loadgen.Result) { r.Warnings = []loadgen.Warning{{Code: "buffered_stream"}} }, " - ", " 100.0 "},
	} {
		res := resultstest.Point{TP: 2, Concurrency: 32, Waves: resultstest.Steady(tc.slowness)}.Result()
		tc.edit(res)
		if got := sweep.Table([]sweep.Outcome{{Result: res}}); !strings.Contains(got, tc.want) || strings.Contains(got, tc.absent) {
			t.Errorf("%s: want %q and no %q in%s", name, tc.want, tc.absent, got)
		}
	}
}

func TestAResumedSweepIsJudgedByItsOwnObjective(t *testing.T) {
	cfg := sweep.Config{Dir: t.TempDir(), Concurrency: []int{2}, Base: loadgen.Config{
		URL: loadgentest.NewServer(t, loadgentest.Options{}).URL, Workload: loadgen.Synthetic{ISL: 8, OSL: 2}, Requests: 4,
	}}
	for objective, want := range map[string]string{"mean_ttft<=1h": "meets", "mean_ttft<=1ns": "misses"} {
		cfg.Base.SLO = objective
		outcomes, err := sweep.Run(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		res, err := saved.ReadResult(filepath.Join(cfg.Dir, outcomes[0].Name+".json"))
		if table := sweep.Table(outcomes); err != nil || res.SLO[0].Text != objective || !strings.Contains(table, want) {
			t.Errorf("%s: error %v, table%s", objective, err, table)
		}
	}
}
