package saved

import (
	"regexp"
	"slices"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// Clauses returns the verdict on each clause of an SLO, unless it is malformed, and then on the classes' own.
func Clauses(res *loadgen.Result, slo string) []loadgen.Clause {
	clauses, _ := res.Check(slo)
	return append(clauses, slices.DeleteFunc(slices.Clone(res.SLO), func(c loadgen.Clause) bool { return c.Class == "" })...)
}

// Check replaces the clauses on the whole run with those of another SLO. It reads the file
// again, and changes nothing if it cannot.
func (r *Run) Check(slo string) {
	if result, err := ReadResult(r.Path); err == nil {
		r.setClauses(Clauses(result, slo))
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

var floorOnLoad = regexp.MustCompile(`(put|_second)\s*>|(cost|joules)_per_\w+\s*<`)

// NeedsLoad reports whether a clause is a floor on throughput or a cap on cost, which a light load misses by nature.
func NeedsLoad(c loadgen.Clause) bool { return floorOnLoad.MatchString(c.Text) }
