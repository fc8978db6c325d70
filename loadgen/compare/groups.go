package compare

import (
	"slices"

	"github.com/goloadgen/go-loadgen/internal/saved"
)

// A group with fewer requests than this in any run is too small for its figures to be judged.
const leastGroupRequests = 30

// findGroups gives the point a part for each class, stage, URL and turn that all its runs have.
// A loss in one of them can vanish in the figures of the whole.
func (p *point) findGroups() {
	for _, g := range p.before[0].Groups {
		part := &point{
			Name: p.Name + ", " + g.Kind + " " + g.Name, Kind: g.Kind, Group: g.Name, OldFiles: p.OldFiles, NewFiles: p.NewFiles,
			before: p.before.parts(g, leastGroupRequests), after: p.after.parts(g, leastGroupRequests), whole: p,
		}
		if len(part.before) == len(p.before) && len(part.after) == len(p.after) {
			p.Groups = append(p.Groups, part)
		}
	}
}

func (g group) parts(wanted saved.Group, leastRequests int) (parts group) {
	for _, r := range g {
		for _, part := range r.Groups {
			if part.Kind == wanted.Kind && part.Name == wanted.Name && part.Completed+part.Failed+part.Cancelled+part.Dropped >= leastRequests {
				parts = append(parts, part.Run)
			}
		}
	}
	return parts
}

// judges reports whether a metric says anything of the point. Only a stage has a throughput of its
// own: that of any other group follows from its share of the sessions.
func (p *point) judges(m metric) bool { return m != throughput || p.whole == nil || p.Kind == "stage" }

// leastVariance keeps a group, which has no timeline, from looking steadier than its whole run did.
// The variation in a run with stages is no noise.
func (p *point) leastVariance(m metric) float64 {
	if p.whole == nil || p.before[0].Pace.Stages > 1 {
		return 0
	}
	for _, c := range p.whole.Changes {
		if c.metric == m {
			return c.noise.value
		}
	}
	return 0
}

// withGroups returns each point followed by its groups.
func withGroups(points ...*point) (all []*point) {
	for _, p := range points {
		all = append(append(all, p), p.Groups...)
	}
	return all
}

// slowerGroups names the groups that got slower where their whole run did not.
func (c *Comparison) slowerGroups() (names []string) {
	for _, p := range withGroups(c.points...) {
		if p.whole != nil && slices.ContainsFunc(p.Changes, isRegression) && !slices.ContainsFunc(p.whole.Changes, isRegression) {
			names = append(names, p.Kind+" "+p.Group)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
