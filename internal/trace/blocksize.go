package trace

import (
	"fmt"
	"math"
)

// A blockFit finds the block sizes that give every row its number of ids, with or without one
// for a partial last block.
type blockFit struct {
	least, most int
	counts      map[int]bool // a few of the rows' numbers of ids
}

func (f *blockFit) add(r *Request) {
	ids := r.Blocks.Len()
	if ids == 0 {
		return
	}
	if f.counts == nil {
		f.most, f.counts = math.MaxInt, map[int]bool{}
	}
	f.least = max(f.least, r.In/(ids+1)+1)
	if ids > 1 {
		f.most = min(f.most, (r.In-1)/(ids-1))
	}
	if len(f.counts) < 3 {
		f.counts[ids] = true
	}
}

// size returns the usual size if it fits, or else the only one that does. Rows may have ids for
// just their shared start, so it takes varied rows to show that blocks are larger than usual.
func (f *blockFit) size(usual int) int {
	var fitting []int
	for size := 1; size <= maxTokens; size *= 2 {
		if f.least <= size && size <= f.most {
			fitting = append(fitting, size)
		}
	}
	switch {
	case f.counts == nil, usual <= f.most && (f.least <= usual || len(f.counts) < 3):
		return usual
	case f.least == f.most:
		return f.least
	case len(fitting) == 1:
		return fitting[0]
	}
	return usual
}

// check fails if rows have too many ids for a size, and warns if they have too few.
func (f *blockFit) check(c *Corpus, size int) error {
	switch {
	case f.counts != nil && size > f.most:
		return fmt.Errorf("hash_ids: too many ids for blocks of %d tokens, which can be at most %d: give their size with Source.BlockSize", size, f.most)
	case size < f.least:
		c.warn("block_size_assumed", "at %d tokens a block, some rows' hash_ids cover only the start of the prompt, and the rest is shared with none: "+
			"if blocks are larger, give Source.BlockSize", size)
	}
	return nil
}
