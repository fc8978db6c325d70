package player

import (
	"slices"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestTokensMustCoverTheDuration(t *testing.T) {
	const s = time.Second
	start := time.Now()
	for name, test := range map[string]struct {
		duration       time.Duration
		last           loadgen.Record // it starts at 800 s and ends at 1000 s
		ended, stalled bool
	}{
		"a late first token":         {duration: 1000 * s, last: loadgen.Record{TTFT: 151 * s, E2EL: 151 * s}},
		"a long reply":               {duration: 1000 * s, last: loadgen.Record{TTFT: s, TPOT: s, E2EL: 151 * s}},
		"a reply that ends too soon": {duration: 1000 * s, last: loadgen.Record{TTFT: s, TPOT: s, E2EL: 149 * s}, stalled: true},
		"one token and a late end":   {duration: 1000 * s, last: loadgen.Record{TTFT: s, E2EL: 199 * s}, stalled: true},
		"a late failure":             {duration: 1000 * s, last: loadgen.Record{Error: loadgen.KindTimeout}, stalled: true},
		"a request that is cut off":  {duration: 1000 * s, last: loadgen.Record{Cancelled: true}, stalled: true},
		"a short run":                {duration: 899 * s, last: loadgen.Record{Cancelled: true}},
		"a run that ended early":     {duration: 1000 * s, last: loadgen.Record{Cancelled: true}, ended: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := &replay{Workload: Workload{Corpus: &Corpus{}, Scenario: AgentX()}}
			test.last.Start, test.last.End = start.Add(800*s), start.Add(1000*s)
			r.tally.add(test.last, &loadgen.Request{}, 0, 0)
			res := &loadgen.Result{Start: start, Settings: loadgen.Settings{Duration: test.duration}}
			if test.ended {
				res.InvalidReasons = []string{"interrupted"}
			}
			reasons := r.judge(res).Reasons
			stalled := slices.Contains(reasons, "insufficient_profile_metric_coverage")
			if stalled != test.stalled || res.Valid() != (!test.stalled && !test.ended) {
				t.Errorf("got the reasons %q, and invalid for %q", reasons, res.InvalidReasons)
			}
		})
	}
}
