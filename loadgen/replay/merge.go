package replay

import (
	"encoding/json"
	"iter"
	"slices"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// FindingsOf returns a result's findings. They are zero unless it is a replay's.
func FindingsOf(res *loadgen.Result) (f Findings) {
	_ = json.Unmarshal(res.Findings, &f) // another workload's may have any shape
	return f
}

// MergeFindings gives the merged result of a replay the sum of its shards' findings. It may
// be submitted only if it is valid, and each shard may be.
func MergeFindings(merged *loadgen.Result, shards iter.Seq[*loadgen.Result]) {
	var sum Findings
	for shard := range shards {
		sum.add(FindingsOf(shard))
	}
	if sum.Traces == 0 {
		return
	}
	if s := sum.Submission; s != nil {
		if s.Valid && !merged.Valid() {
			s.Valid, s.Reasons = false, []string{runCancelled}
		}
		slices.Sort(s.Reasons)
		s.Reasons = slices.Compact(s.Reasons)
	}
	merged.Findings, _ = json.Marshal(sum) // numbers and strings always encode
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
