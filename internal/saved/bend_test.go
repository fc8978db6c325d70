package saved_test

import (
	"slices"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestACurveBendsWhereLoadStopsBuyingThroughput(t *testing.T) {
	for name, test := range map[string]struct {
		throughputs []float64 // at concurrency 1, 2, 4 and so on
		last        int
	}{
		"it keeps rising":        {[]float64{1, 1.9, 3.5, 6}, 0},
		"it flattens":            {[]float64{1, 1.9, 3.5, 3.6, 3.6}, 4},
		"it falls":               {[]float64{1, 1.9, 1.2}, 2},
		"one flat step is noise": {[]float64{1, 1.1, 3.5, 6}, 0},
		"one point":              {[]float64{1}, 0},
	} {
		var runs []*saved.Run
		for i, throughput := range test.throughputs {
			r := &saved.Run{Pace: saved.Pace{Concurrency: 1 << i}, Diagnosis: []loadgen.Diagnosis{{Cause: loadgen.CauseCacheMisses}}}
			r.Figures = map[string]float64{"request_throughput": throughput, "mean_e2el_ms": float64(r.Pace.Concurrency) / throughput}
			if r.Pace.Concurrency > test.last {
				r.Diagnosis = append(r.Diagnosis, loadgen.Diagnosis{Cause: loadgen.CauseQueueing})
			}
			runs = slices.Insert(runs, 0, r)
		}
		switch bend := saved.FindBend(runs); {
		case (bend == nil) != (test.last == 0):
			t.Errorf("%s: got %+v", name, bend)
		case bend != nil && (bend.Last.Pace.Concurrency != test.last || bend.Diagnosis[0].Cause != loadgen.CauseQueueing):
			t.Errorf("%s: it bends after %v, for %v", name, bend.Last.Pace, bend.Diagnosis)
		}
	}
}
