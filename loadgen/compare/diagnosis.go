package compare

import (
	"cmp"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// diagnose lists each cause once, with the evidence of the first point that has it.
func (c *Comparison) diagnose(after []*saved.Run) {
	points := map[loadgen.Cause]int{}
	add := func(where string, causes []loadgen.Diagnosis) {
		for _, d := range causes {
			if points[d.Cause]++; points[d.Cause] == 1 {
				d.Evidence = where + ": " + d.Evidence
				c.Diagnosis = append(c.Diagnosis, d)
			}
		}
	}
	slower := func(p *point) bool { return slices.ContainsFunc(p.Changes, isRegression) }
	for _, p := range c.points {
		if len(p.Shortfalls) > 0 || slices.ContainsFunc(withGroups(p), slower) {
			p.Diagnosis = saved.NewCauses(p.before, p.after)
			add(p.Name, p.Diagnosis)
		}
	}
	for _, r := range after {
		if !r.Valid() {
			add(r.Pace.String(), r.Diagnosis)
		}
	}
	slices.SortStableFunc(c.Diagnosis, func(a, b loadgen.Diagnosis) int { return cmp.Compare(points[b.Cause], points[a.Cause]) })
}
