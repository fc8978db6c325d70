package trace

import (
	"encoding/json"
)

// Findings are what a replay adds to its result. loadgen.Merge has a rule for each key.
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
