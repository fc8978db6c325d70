package saved

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Group is one class, stage, URL or turn of a native run. Its Run has only counts, lengths and figures.
type Group struct {
	Kind, Name string
	*Run
}

func (r *Run) readGroups(result *loadgen.Result, saved gjson.Result) {
	for _, kind := range slices.Sorted(maps.Keys(result.Groups)) {
		objects := saved.Map()[kind].Map()
		for _, name := range result.GroupNames(kind) {
			group := &Run{
				Path: r.Path, Source: Native, Pace: r.Pace, CountsDropped: true, Result: result.Groups[kind][name],
				Figures: map[string]float64{}, Percentiles: map[string][]Percentile{},
			}
			group.readCounts(group.Result)
			group.readFigures(objects[name])
			group.readDistributions(group.Result)
			r.Groups = append(r.Groups, Group{printable(kind), printable(name), group})
		}
	}
}
