package loadgen

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// mergeFindings adds up the findings of a replay or of a mix, and leaves out any others.
func (r *Result) mergeFindings(shards []*Result) {
	merged, valid := map[string]any{}, true
	var reasons []string
	for _, shard := range shards {
		for key, value := range gjson.ParseBytes(shard.Findings).Map() {
			switch sum, _ := merged[key].(int64); key {
			case "plays", "context_overflows", "blocks", "ideal_hit_blocks", "conversations", "context_outgrown":
				merged[key] = sum + value.Int()
			case "traces", "traces_dropped": // every shard reads the whole corpus
				merged[key] = value.Int()
			case "submission_valid": // AgentX takes the whole only if it is valid, and each shard would do
				valid = valid && value.Bool()
				merged[key] = valid && r.Valid()
			case "submission_invalid_reasons":
				for _, reason := range value.Array() {
					reasons = append(reasons, reason.String())
				}
				merged[key] = slices.Compact(slices.Sorted(slices.Values(reasons)))
			}
		}
	}
	if valid && merged["submission_valid"] == false {
		merged["submission_invalid_reasons"] = []string{"run_cancelled"}
	}
	if merged["traces"] != nil || merged["conversations"] != nil { // another workload's keys may mean anything
		r.Findings, _ = json.Marshal(merged) // numbers and strings always encode
	}
}
