package saved

import (
	"fmt"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A curve bends where throughput grows by less than this share of the growth in load.
const bendEfficiency = 0.25

// A Bend is the step of a curve at which more load stopped buying throughput.
type Bend struct {
	Last, Next *Run   // the points on either side of it
	Evidence   string // a sentence with the changes in load, throughput and latency
	// Diagnosis is Next's, with the causes that Last did not have first. It may be empty.
	Diagnosis []loadgen.Diagnosis
}

// FindBend returns the bend of one deployment's curve, or nil. The runs may be in any order.
func FindBend(curve []*Run) *Bend {
	runs := slices.DeleteFunc(slices.Clone(curve), func(r *Run) bool { return !r.Valid() || r.load() == 0 || r.Pace.Stages > 0 })
	slices.SortStableFunc(runs, func(a, b *Run) int { return a.Pace.Compare(b.Pace) })
	var bend *Bend
	for i := 1; i < len(runs); i++ {
		last, next := runs[i-1], runs[i]
		load := next.load()/last.load() - 1
		gain, latency := growth(last, next, "request_throughput"), growth(last, next, "mean_e2el_ms")
		switch {
		case load <= 0 || (last.Pace.Rate > 0) != (next.Pace.Rate > 0): // a repeat, or another kind of load
		case !next.Warned("overloaded") && (gain >= bendEfficiency*load || latency < load/2):
			bend = nil // the curve went on rising, so an earlier flat step was noise
		case bend == nil:
			bend = &Bend{Last: last, Next: next, Diagnosis: slices.Concat(
				NewCauses([]*Run{last}, []*Run{next}),
				slices.DeleteFunc(slices.Clone(next.Diagnosis), func(d loadgen.Diagnosis) bool { return !last.has(d.Cause) }),
			), Evidence: fmt.Sprintf("from %v to %v, throughput changed by %+.0f%% and mean E2EL by %+.0f%%, to %s ms",
				last.Pace, next.Pace, 100*gain, 100*latency, display.Number(next.Figures["mean_e2el_ms"]))}
		}
	}
	return bend
}

// NewCauses returns the causes that most runs after a change have, and most before it do not.
func NewCauses(before, after []*Run) (causes []loadgen.Diagnosis) {
	most := func(runs []*Run, cause loadgen.Cause) bool {
		without := slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return r.has(cause) })
		return 2*len(without) < len(runs)
	}
	for _, r := range after {
		for _, d := range r.Diagnosis {
			listed := slices.ContainsFunc(causes, func(other loadgen.Diagnosis) bool { return other.Cause == d.Cause })
			if !listed && most(after, d.Cause) && !most(before, d.Cause) {
				causes = append(causes, d)
			}
		}
	}
	return causes
}

func (r *Run) has(cause loadgen.Cause) bool {
	return slices.ContainsFunc(r.Diagnosis, func(d loadgen.Diagnosis) bool { return d.Cause == cause })
}

// load is the rate of an open loop, and the concurrency of a closed one.
func (r *Run) load() float64 {
	if r.Pace.Rate > 0 {
		return r.Pace.Rate
	}
	return float64(r.Pace.Concurrency)
}

// growth returns by what share a figure rose, or 0 if either run lacks it.
func growth(from, to *Run, figure string) float64 {
	if from.Figures[figure] == 0 || to.Figures[figure] == 0 {
		return 0
	}
	return to.Figures[figure]/from.Figures[figure] - 1
}
