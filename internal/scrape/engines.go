package scrape

import (
	"maps"
	"slices"
	"strings"
)

// The ranks of one engine all report the same requests. Those of data parallelism are engines of their own.
var rankLabels = []string{"tp_rank", "pp_rank", "moe_ep_rank", "ep_rank", "attn_tp_rank", "attn_cp_rank", "cp_rank"}

// A gauge with this label is a part of the one in which the label is empty. Counters have no such total.
const partLabel = "priority"

// An engineTable takes the readings of many pages, and counts each engine's value once.
type engineTable map[engineMetric]map[string]float64 // by part

type engineMetric struct{ name, source, labels string }

func (t engineTable) add(page string, r reading) {
	part := ""
	r.labels = maps.Clone(r.labels)
	if !r.counter {
		part = r.labels[partLabel]
		delete(r.labels, partLabel)
	}
	maps.DeleteFunc(r.labels, func(name, value string) bool { return value == "" || slices.Contains(rankLabels, name) })
	// A server may show one page at both of the usual paths.
	key := engineMetric{r.name, strings.Replace(page, trtllmPath, usualPath, 1), r.key()}
	if t[key] == nil {
		t[key] = map[string]float64{}
	}
	t[key][part] = max(t[key][part], r.value)
}

// byName returns the sum, the mean and the highest of the engines' values.
func (t engineTable) byName() (sums, means, highest map[string]float64) {
	sums, means, highest = map[string]float64{}, map[string]float64{}, map[string]float64{}
	engines := map[string]float64{}
	for key, parts := range t {
		value, hasTotal := parts[""]
		if !hasTotal {
			for _, part := range parts {
				value += part
			}
		}
		engines[key.name]++
		sums[key.name] += value
		means[key.name] = sums[key.name] / engines[key.name]
		highest[key.name] = max(highest[key.name], value)
	}
	return sums, means, highest
}
