package prompt

import "encoding/json"

// A Tally is what conversations add to a result's findings. It is here so that loadgen.Merge can add it up.
type Tally struct {
	Conversations int64 `json:"conversations"`    // measured ones that began
	Outgrown      int64 `json:"context_outgrown"` // those that ended because a turn did not fit
}

// JSON returns the findings, or nil if there was no conversation.
func (t Tally) JSON() json.RawMessage {
	if t.Conversations == 0 {
		return nil
	}
	data, _ := json.Marshal(t) // numbers always encode
	return data
}

// MergeTallies returns the sum of the shards' findings, or nil if they are no tallies.
func MergeTallies(shards []json.RawMessage) json.RawMessage {
	var sum Tally
	for _, findings := range shards {
		var t Tally
		_ = json.Unmarshal(findings, &t) // another workload's may have any shape
		sum = Tally{sum.Conversations + t.Conversations, sum.Outgrown + t.Outgrown}
	}
	return sum.JSON()
}
