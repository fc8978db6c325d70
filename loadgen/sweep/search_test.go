package sweep

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestBracketFindsEveryLimit(t *testing.T) {
	for _, c := range []struct {
		span      inferencex.Span
		tolerance float64
		most      int
	}{
		{inferencex.Span{First: 1, Last: 4096}, 0.02, 10},
		{inferencex.Span{First: 1, Last: 4096}, 0, 17},
		{inferencex.Span{First: 100, Last: 1000}, 0.02, 8},
		{inferencex.Span{First: 7, Last: 7}, 0.02, 1},
	} {
		for limit := range c.span.Last + 2 {
			known, tried := bracket{span: c.span, tolerance: c.tolerance}, map[int]bool{}
			for conc, more := known.next(); more; conc, more = known.next() {
				if tried[conc] || conc < c.span.First || conc > c.span.Last {
					t.Fatalf("%v, limit %d: tried %d after %v", c, limit, conc, tried)
				}
				tried[conc] = true
				known.record(conc, conc <= limit)
			}
			found := known.meets <= limit && float64(min(limit, c.span.Last)) <= float64(known.meets)*(1+c.tolerance)
			if limit < c.span.First {
				found = known.meets == 0
			}
			if !found || len(tried) > c.most {
				t.Fatalf("%v, limit %d: found %d in %d points", c, limit, known.meets, len(tried))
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
	search := Search{Objective: "p99_ttft<=1h", Range: inferencex.Span{First: 1, Last: 64}, Shape: short, Point: b.point}
	for _, resumed := range []bool{false, true} {
		s := b.open()
		answer, err := s.Search(t.Context(), search)
		s.Close()
		if err != nil || resumed != (len(b.runs) == 0) {
			t.Fatalf("after %d runs: %v", len(b.runs), err)
		}
		saved, _ := os.ReadFile(filepath.Join(b.opts.Dir, "search.json"))
		if got := gjson.GetBytes(saved, "[best_concurrency,lowest_failing_concurrency,complete]").Raw; got != "[11,12,true]" {
			t.Errorf("search.json has %s", got)
		}
		b.wantFiles("8x3_conc*.json", len(answer.Trials))
	}
}
