package sweep

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestBracketFindsEveryLimit(t *testing.T) {
	for _, c := range []struct {
		span      [2]int
		tolerance float64
		most      int
	}{
		{[2]int{1, 4096}, 0.02, 10},
		{[2]int{1, 4096}, 0, 17},
		{[2]int{100, 1000}, 0.02, 8},
		{[2]int{7, 7}, 0.02, 1},
	} {
		for limit := range c.span[1] + 2 {
			known, tried := bracket{lowest: float64(c.span[0]), highest: float64(c.span[1]), tolerance: c.tolerance, round: math.Round}, map[int]bool{}
			for load, more := known.next(); more; load, more = known.next() {
				conc := int(load)
				if tried[conc] || conc < c.span[0] || conc > c.span[1] {
					t.Fatalf("%v, limit %d: tried %d after %v", c, limit, conc, tried)
				}
				tried[conc] = true
				if conc <= limit {
					known.meets = load
				} else {
					known.fails = load
				}
			}
			found := int(known.meets) <= limit && float64(min(limit, c.span[1])) <= known.meets*(1+c.tolerance)
			if limit < c.span[0] {
				found = known.meets == 0
			}
			if !found || len(tried) > c.most {
				t.Fatalf("%v, limit %d: found %g in %d points", c, limit, known.meets, len(tried))
			}
		}
	}
}

func TestSearchCountsFailuresAgainstAPointAndResumes(t *testing.T) {
	b := newBench(t)
	b.cfg.MaxErrorRate = 0.5
	b.tamper = func(res *loadgen.Result) error {
		if res.Settings.Concurrency > 11 {
			res.Failed = 1 // still valid
		}
		return nil
	}
	b.opts.SLO = "p99_ttft<=1h"
	for _, resumed := range []bool{false, true} {
		b.runs = nil
		answer, err := Search(t.Context(), b.grid(1, 64))
		if err != nil || resumed != (len(b.runs) == 0) {
			t.Fatalf("after %d runs: %v", len(b.runs), err)
		}
		saved, _ := os.ReadFile(filepath.Join(b.opts.Dir, "search.json"))
		if got := gjson.GetBytes(saved, "[best_concurrency,lowest_failing_concurrency,complete]").Raw; got != "[11,12,true]" {
			t.Errorf("search.json has %s", got)
		}
		b.wantFiles("workload_conc*.json", len(answer.Trials))
	}
}

func TestASearchTakesNoLighterLoadForAPass(t *testing.T) {
	for code, grid := range map[string]func(*bench) Config{
		"concurrency_not_reached": func(b *bench) Config { return b.grid(1, 8) },
		"rate_not_reached":        func(b *bench) Config { return b.rates(200, 2000) },
	} {
		b := newBench(t)
		b.opts.SLO = "p50_ttft<=1h"
		b.tamper = func(res *loadgen.Result) error {
			res.Warnings = append(res.Warnings, loadgen.Warning{Code: code, Message: "the cause"})
			return nil
		}
		answer, err := Search(t.Context(), grid(b))
		if err == nil || !strings.Contains(err.Error(), "the cause") || answer.Complete || answer.Best != nil || answer.BestRate != nil {
			t.Errorf("%s: %v\n%s", code, err, answer.Text())
		}
		if v := combine(rateVerdicts(&loadgen.Result{Warnings: []loadgen.Warning{{Code: code, Message: "the cause"}}}, "", cappedMargin)); v.met || v.clear {
			t.Errorf("%s: a run that may grow got the verdict %+v", code, v)
		}
	}
}
