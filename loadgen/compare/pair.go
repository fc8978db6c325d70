package compare

import (
	"cmp"
	"maps"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/saved"
)

// A group is the repeats of one point in one set. It is never empty until valid filters it.
type group []*saved.Run

func (g group) valid() group {
	return slices.DeleteFunc(slices.Clone(g), func(r *saved.Run) bool { return !r.Valid() })
}

func (g group) files() (paths []string) {
	for _, r := range g {
		paths = append(paths, r.Path)
	}
	return paths
}

// load leaves out what a rate counts, so that adding turns shows as other work at the same point.
func (g group) load() saved.Pace {
	pace := g[0].Pace
	pace.Sessions = false
	return pace
}

type pairing struct {
	points         []*point
	missing, added []string
	subject        string
}

// A matcher knows which labels tell points apart.
type matcher struct {
	ignored []string
	// shared are the labels that have some value in both sets. One that has none, such as
	// version=1 against version=2, describes the change under test and not the point.
	shared map[string]bool
}

func pairUp(before, after []*saved.Run, ignoreLabels []string) pairing {
	m := matcher{shared: sharedLabels(before, after)}
	for _, name := range ignoreLabels {
		m.ignored = append(m.ignored, saved.LabelName(name))
	}
	olds, news := m.groups(before), m.groups(after)
	partners := choose(m.candidates(olds, news))

	paired := pairing{missing: []string{}, added: []string{}}
	taken := map[int]bool{}
	for _, partner := range partners {
		taken[partner.new] = true
	}
	all := slices.Clone(olds)
	for j, g := range news {
		if !taken[j] {
			all = append(all, g)
		}
	}
	var names []string
	names, paired.subject = m.names(all)
	for i, g := range all {
		switch partner, ok := partners[i]; {
		case ok:
			paired.points = append(paired.points, &point{Name: names[i], Unlike: partner.unlike, before: g, after: news[partner.new]})
		case i < len(olds):
			paired.missing = append(paired.missing, names[i])
		default:
			paired.added = append(paired.added, names[i])
		}
	}
	return paired
}

func sharedLabels(before, after []*saved.Run) map[string]bool {
	shared := map[string]bool{}
	for _, r := range slices.Concat(before, after) {
		for name := range r.Labels {
			shared[name] = false
		}
	}
	for name := range shared {
		old := map[string]bool{}
		for _, r := range before {
			old[r.Labels[name]] = true
		}
		shared[name] = slices.ContainsFunc(after, func(r *saved.Run) bool { return old[r.Labels[name]] })
	}
	return shared
}

// labels returns those of a run's labels that may take part in pairing.
func (m matcher) labels(r *saved.Run) map[string]string {
	labels := maps.Clone(r.Labels)
	anyTopology := slices.ContainsFunc(m.ignored, saved.IsTopology) // they follow from each other
	maps.DeleteFunc(labels, func(name, _ string) bool {
		return saved.IsProvenance(name) || slices.Contains(m.ignored, name) || anyTopology && saved.IsTopology(name)
	})
	return labels
}

// groups gathers repeats, and orders the points by workload, deployment and load.
func (m matcher) groups(runs []*saved.Run) (groups []group) {
	for _, workload := range saved.Workloads(runs) {
		for _, curve := range saved.GroupBy(workload, func(r *saved.Run) string { return saved.Key(m.labels(r)) }) {
			slices.SortStableFunc(curve, func(a, b *saved.Run) int { return a.Pace.Compare(b.Pace) })
			for _, repeats := range saved.GroupBy(curve, func(r *saved.Run) saved.Pace { return r.Pace }) {
				groups = append(groups, repeats)
			}
		}
	}
	return groups
}

// A candidate is an old and a new group, by index, that may be the same point.
type candidate struct {
	old, new int
	unlike   []difference
	relabels int
}

func (c candidate) compare(other candidate) int {
	return cmp.Or(cmp.Compare(len(c.unlike), len(other.unlike)), cmp.Compare(c.relabels, other.relabels))
}

func (m matcher) candidates(olds, news []group) (all []candidate) {
	byPace, newLabels := map[saved.Pace][]int{}, make([]map[string]string, len(news))
	for j, g := range news {
		byPace[g.load()], newLabels[j] = append(byPace[g.load()], j), m.labels(g[0])
	}
	for i, old := range olds {
		oldLabels := m.labels(old[0])
		for _, j := range byPace[old.load()] {
			if relabels, ok := m.sameDeployment(oldLabels, newLabels[j]); ok {
				all = append(all, candidate{i, j, unlike(old, news[j]), relabels})
			}
		}
	}
	return all
}

// sameDeployment reports whether two sets of labels may be those of one point, and in how
// many they differ all the same.
func (m matcher) sameDeployment(old, current map[string]string) (relabels int, ok bool) {
	for _, name := range saved.Varying([]map[string]string{old, current}) {
		if m.shared[name] || saved.IsTopology(name) && old[name] != "" && current[name] != "" {
			return 0, false
		}
		relabels++
	}
	return relabels, true
}

// choose gives each old group its nearest new one. Where two are equally near, it picks
// neither: a missing point is better than a wrong pair.
func choose(candidates []candidate) map[int]candidate {
	slices.SortStableFunc(candidates, candidate.compare)
	partners, oldDone, newDone := map[int]candidate{}, map[int]bool{}, map[int]bool{}
	for _, tier := range saved.GroupBy(candidates, func(c candidate) [2]int { return [2]int{len(c.unlike), c.relabels} }) {
		tier = slices.DeleteFunc(tier, func(c candidate) bool { return oldDone[c.old] || newDone[c.new] })
		oldChoices, newChoices := map[int]int{}, map[int]int{}
		for _, c := range tier {
			oldChoices[c.old]++
			newChoices[c.new]++
		}
		for _, c := range tier {
			oldDone[c.old], newDone[c.new] = true, true
			if oldChoices[c.old] == 1 && newChoices[c.new] == 1 {
				partners[c.old] = c
			}
		}
	}
	return partners
}

// names names each group by what sets it apart, and the subject by what they all share.
func (m matcher) names(groups []group) (names []string, subject string) {
	firsts := make([]*saved.Run, len(groups))
	for i, g := range groups {
		firsts[i] = g[0]
	}
	distinct, subject := saved.Distinguish(firsts, (*saved.Run).Model, (*saved.Run).Stack, (*saved.Run).Topology, (*saved.Run).Shape)
	byRun := saved.Names(firsts,
		func(r *saved.Run) string { return saved.Words(distinct(r), r.Pace.String()) },
		func(r *saved.Run) map[string]string {
			traits := m.labels(r)
			maps.Copy(traits, r.Work)
			return traits
		})
	for _, r := range firsts {
		names = append(names, byRun[r])
	}
	return names, subject
}
