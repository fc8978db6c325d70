package report

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// A curve is one deployment doing one kind of work, at every load.
type curve struct {
	Name string `json:"name"`
	// Family is shared by the curves of one config, which share a colour when there are many.
	Family string `json:"family"`
	// Workload is shared by the curves that can be ranked against each other.
	Workload string `json:"workload"`

	runs []*saved.Run // by load
}

func curvesOf(runs []*saved.Run) []*curve {
	traits := traitsOf(runs)
	var curves []*curve
	var firsts []*saved.Run
	shapes := map[*saved.Run]string{}
	for _, workload := range saved.Workloads(runs) {
		for _, group := range saved.GroupBy(workload, func(r *saved.Run) string { return saved.Key(traits(r)) }) {
			slices.SortStableFunc(group, func(a, b *saved.Run) int { return a.Pace.Compare(b.Pace) })
			curves = append(curves, &curve{runs: group})
			firsts = append(firsts, group[0])
			shapes[group[0]] = workload[0].Shape()
		}
	}
	workloadOf, common := saved.Distinguish(firsts, (*saved.Run).Model, func(r *saved.Run) string { return shapes[r] }, realness)
	names := map[*saved.Run]string{}
	for _, rivals := range saved.GroupBy(firsts, workloadOf) {
		stack, _ := saved.Distinguish(rivals, (*saved.Run).Stack)
		maps.Copy(names, saved.Names(rivals, func(r *saved.Run) string { return saved.Words(stack(r), r.Topology()) }, traits))
	}
	for i, c := range curves {
		c.Workload = cmp.Or(workloadOf(firsts[i]), common, "unnamed")
		c.Name = cmp.Or(names[firsts[i]], firsts[i].Stack())
		c.Family = cmp.Or(firsts[i].Stack(), c.Name)
	}
	slices.SortStableFunc(curves, func(a, b *curve) int {
		return cmp.Or(cmp.Compare(natural(a.Workload), natural(b.Workload)), cmp.Compare(natural(a.Name), natural(b.Name)))
	})
	return curves
}

func realness(r *saved.Run) string { return display.OnlyIf(r.Simulated, "(simulated)") }

// traitsOf returns a function that gives what puts a run on one curve and not another.
// A point that is in several of the folders named, such as old and new, gets a curve in each.
func traitsOf(runs []*saved.Run) func(*saved.Run) map[string]string {
	byFolder := false
	traits := func(r *saved.Run) map[string]string {
		all := maps.Clone(r.Labels)
		maps.DeleteFunc(all, func(name, _ string) bool { return saved.IsProvenance(name) && name != "image" })
		maps.Copy(all, r.Work)
		if r.Pace.Rate > 0 {
			all["loop"] = "open"
		}
		if byFolder && r.Root != r.Path {
			all["folder"] = r.Root
		}
		return all
	}
	points := saved.GroupBy(runs, func(r *saved.Run) string { return saved.Key(traits(r)) + r.Pace.String() })
	byFolder = slices.ContainsFunc(points, func(repeats []*saved.Run) bool {
		return slices.ContainsFunc(repeats, func(r *saved.Run) bool { return r.Root != repeats[0].Root })
	})
	return traits
}

var number = regexp.MustCompile(`\d+`)

// natural returns a key that sorts tp2 before tp16.
func natural(name string) string {
	const width = 12
	return number.ReplaceAllStringFunc(name, func(digits string) string {
		return strings.Repeat("0", max(width-len(digits), 0)) + digits
	})
}
