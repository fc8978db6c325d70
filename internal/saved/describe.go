package saved

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Model returns the name of the model.
func (r *Run) Model() string { return r.Work["model"] }

// Shape returns a run's lengths in short, such as "8k/1k", or else the name of its workload.
func (r *Run) Shape() string {
	if isl, osl := r.Work["isl"], r.Work["osl"]; isl != "" && osl != "" {
		return inK(isl) + "/" + inK(osl)
	}
	if isl, batch := r.Work["isl"], r.Work["batch"]; isl != "" && batch != "" {
		return batch + "×" + inK(isl)
	}
	if strings.HasPrefix(r.Work["generator"], "traffic/") {
		return r.Work["name"] // the names of its classes, and no path
	}
	for _, key := range []string{"scenario_type", "dataset", "dataset_name", "name", "generator", "kind"} {
		if name := r.Work[key]; name != "" {
			return filepath.Base(name)
		}
	}
	if r.Output.Mean > 0 {
		return fmt.Sprintf("~%.0f/%.0f", r.Input.Mean, r.Output.Mean)
	}
	return ""
}

func inK(tokens string) string {
	if n, err := strconv.Atoi(tokens); err == nil && n > 0 && n%1024 == 0 {
		return strconv.Itoa(n/1024) + "k"
	}
	return tokens
}

// Topology returns a run's layout in short, such as "tp8-ep8", or else its number of GPUs.
func (r *Run) Topology() string {
	if topology := r.Labels["topology"]; topology != "" || r.GPUs == 0 {
		return topology
	}
	return strconv.Itoa(r.GPUs) + "×GPU"
}

// Stack returns the key of a run's config, or else what it ran on, such as "b200 vllm fp8".
func (r *Run) Stack() string {
	return cmp.Or(r.Labels["config"], Words(r.Labels["hardware"], r.Labels["framework"], r.Labels["precision"]))
}

// Words joins the parts that are not empty.
func Words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// Workloads sorts runs into groups that were given the same work, in order of first appearance.
func Workloads(runs []*Run) [][]*Run {
	var groups [][]*Run
	for _, group := range GroupBy(runs, func(r *Run) string { return Key(r.Work) }) {
		groups = append(groups, splitByLength(group)...)
	}
	return groups
}

// splitByLength tells workloads apart where files record only the lengths that came out.
func splitByLength(runs []*Run) [][]*Run {
	var groups [][]*Run
	for _, r := range runs {
		i := slices.IndexFunc(groups, func(group []*Run) bool {
			return r.Source != Serving || r.Work["isl"] != "" || near(r.Input, group[0].Input) && near(r.Output, group[0].Output)
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

func near(a, b Length) bool {
	const slack = 0.2 // lengths are commonly drawn from 80% to 100% of the nominal one
	return a.Mean == 0 || b.Mean == 0 || math.Abs(a.Mean-b.Mean) <= slack*max(a.Mean, b.Mean)
}

// GroupBy groups items with equal keys, in order of first appearance.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, ok := index[k]; !ok {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// Key returns a string that is equal for equal settings.
func Key(settings map[string]string) string {
	return fmt.Sprintf("%q", settings) // fmt sorts a map's keys
}

// Distinguish sorts descriptions of runs into those that are the same for all, which it
// joins as common, and the rest, which distinct joins for one run.
func Distinguish(runs []*Run, parts ...func(*Run) string) (distinct func(*Run) string, common string) {
	var varying []func(*Run) string
	for _, part := range parts {
		if len(GroupBy(runs, part)) > 1 {
			varying = append(varying, part)
		} else {
			common = Words(common, part(runs[0]))
		}
	}
	return func(r *Run) (name string) {
		for _, part := range varying {
			name = Words(name, part(r))
		}
		return name
	}, common
}

// Names gives each run a short name that tells it from the others. The name starts with the
// run's brief. Where briefs are equal, the traits that differ are added, as name=value.
func Names(runs []*Run, brief func(*Run) string, traits func(*Run) map[string]string) map[*Run]string {
	names := map[*Run]string{}
	for _, group := range GroupBy(runs, brief) {
		values := make([]map[string]string, len(group))
		for i, r := range group {
			values[i] = traits(r)
		}
		varying := Varying(values)
		for i, r := range group {
			name := brief(r)
			for _, trait := range varying {
				if value, ok := values[i][trait]; ok {
					name += " " + trait + "=" + value
				}
			}
			names[r] = strings.TrimSpace(name)
		}
	}
	return names
}

// Varying returns the keys whose value is not the same in all the maps, in order.
func Varying(all []map[string]string) []string {
	varying := map[string]bool{}
	for _, settings := range all {
		for _, source := range []map[string]string{settings, all[0]} {
			for key := range source {
				if settings[key] != all[0][key] {
					varying[key] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(varying))
}
