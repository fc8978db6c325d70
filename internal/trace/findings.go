package trace

import (
	"encoding/json"
	"slices"
)

// Findings are what a replay adds to its result. They are here, and not with the player,
// so that loadgen.Merge can add them up.
type Findings struct {
	Traces  int `json:"traces"`
	Dropped int `json:"traces_dropped"`
	Plays   int `json:"plays"` // begun
	// Overflows are measured requests that did not fit the context, and ended their streams.
	Overflows int `json:"context_overflows"`
	// Of the Blocks in successful, measured requests, an ideal cache would have held HitBlocks.
	Blocks    int64 `json:"blocks"`
	HitBlocks int64 `json:"ideal_hit_blocks"`
	*Submission
}

// A Submission is AgentX's verdict on whether a result may be published as its own.
type Submission struct {
	Valid   bool     `json:"submission_valid"`
	Reasons []string `json:"submission_invalid_reasons,omitempty"`
}

// RunCancelled is aiperf's one reason for a run that was not carried through.
const RunCancelled = "run_cancelled"

// ParseFindings reads a result's findings. They are zero unless it is a replay's.
func ParseFindings(data json.RawMessage) (f Findings) {
	_ = json.Unmarshal(data, &f) // another workload's may have any shape
	return f
}

// MergeFindings returns the sum of the shards' findings, or nil if they are not a replay's.
// The whole may be submitted only if it is valid, and each shard may be.
func MergeFindings(shards []json.RawMessage, valid bool) json.RawMessage {
	var sum Findings
	for _, shard := range shards {
		sum.add(ParseFindings(shard))
	}
	if sum.Traces == 0 {
		return nil
	}
	if s := sum.Submission; s != nil {
		if s.Valid && !valid {
			s.Valid, s.Reasons = false, []string{RunCancelled}
		}
		slices.Sort(s.Reasons)
		s.Reasons = slices.Compact(s.Reasons)
	}
	data, _ := json.Marshal(sum) // numbers and strings always encode
	return data
}

func (f *Findings) add(shard Findings) {
	f.Traces, f.Dropped = shard.Traces, shard.Dropped // every shard reads the whole corpus
	f.Plays += shard.Plays
	f.Overflows += shard.Overflows
	f.Blocks += shard.Blocks
	f.HitBlocks += shard.HitBlocks
	switch {
	case f.Submission == nil:
		f.Submission = shard.Submission
	case shard.Submission != nil:
		f.Valid, f.Reasons = f.Valid && shard.Valid, append(f.Reasons, shard.Reasons...)
	}
}
