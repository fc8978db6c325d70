package loadgen

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// findingRules say how each finding of a replay or of a mix follows from the shards' values.
var findingRules = map[string]func(shards []gjson.Result) any{
	"plays": sumOf, "context_overflows": sumOf, "blocks": sumOf, "ideal_hit_blocks": sumOf,
	"conversations": sumOf, "context_outgrown": sumOf,
	"traces": firstOf, "traces_dropped": firstOf, // every shard reads the whole corpus
	"submission_valid": func(shards []gjson.Result) any {
		return !slices.ContainsFunc(shards, func(valid gjson.Result) bool { return !valid.Bool() })
	},
	"submission_invalid_reasons": unionOf,
}

// mergeFindings leaves out the keys that it has no rule for. AgentX takes the whole only if it is valid.
func (r *Result) mergeFindings(shards []*Result) {
	values := map[string][]gjson.Result{}
	for _, shard := range shards {
		for key, value := range gjson.ParseBytes(shard.Findings).Map() {
			values[key] = append(values[key], value)
		}
	}
	if values["traces"] == nil && values["conversations"] == nil { // another workload's keys may mean anything
		return
	}
	merged := map[string]any{}
	for key, rule := range findingRules {
		if values[key] != nil {
			merged[key] = rule(values[key])
		}
	}
	if merged["submission_valid"] == true && !r.Valid() {
		merged["submission_valid"], merged["submission_invalid_reasons"] = false, []string{"run_cancelled"}
	}
	r.Findings, _ = json.Marshal(merged) // numbers and strings always encode
}

func firstOf(values []gjson.Result) any { return values[0].Int() }

func sumOf(values []gjson.Result) any {
	var sum int64
	for _, value := range values {
		sum += value.Int()
	}
	return sum
}

func unionOf(lists []gjson.Result) any {
	var all []string
	for _, list := range lists {
		for _, item := range list.Array() {
			all = append(all, item.String())
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
