package loadgen

import "fmt"

// A Shard is one process's part of a run. Shard Index, from 0, of Count runs the sessions
// whose index modulo Count is Index. The zero Shard is the whole run.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// String returns the shard as "index/count".
func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.stride()) }

func (s Shard) validate() error {
	if s.Count < 0 || s.Index < 0 || s.Index >= s.stride() {
		return fmt.Errorf("there is no shard %d of %d: shards are numbered from 0", s.Index, s.Count)
	}
	return nil
}

func (s Shard) stride() int { return max(s.Count, 1) }

// nth returns the index, in the whole run, of this shard's nth session.
func (s Shard) nth(n int) int { return n*s.stride() + s.Index }

// share returns how many of the first total indexes are this shard's.
func (s Shard) share(total int) int { return (total - s.Index + s.stride() - 1) / s.stride() }
