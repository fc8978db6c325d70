package saved

import (
	"slices"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// Check replaces the clauses on the whole run with those of another SLO. It reads the file
// again, and changes nothing if it cannot, or if the SLO is malformed.
func (r *Run) Check(slo string) {
	result, err := ReadResult(r.Path)
	if err != nil {
		return
	}
	if clauses, err := result.Check(slo); err == nil {
		r.setClauses(append(clauses, slices.DeleteFunc(result.SLO, func(c loadgen.Clause) bool { return c.Class == "" })...))
	}
}

func (r *Run) setClauses(clauses []loadgen.Clause) {
	r.SLO = nil
	for _, c := range clauses {
		for _, text := range []*string{&c.Text, &c.Figure, &c.Class, &c.Reason, &c.Doubt} {
			*text = printable(*text)
		}
		r.SLO = append(r.SLO, c)
	}
}
