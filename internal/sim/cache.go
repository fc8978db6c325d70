package sim

import (
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
)

// blockTokens is the prefix cache's unit, as in vLLM.
const blockTokens = 16

// hashBlocks returns a hash for each whole block of a prompt, which stands for all the tokens
// up to that block's end.
func hashBlocks(prompt []int, salt string) []uint64 {
	hash := splitmix.MixText(0, salt)
	blocks := make([]uint64, 0, len(prompt)/blockTokens)
	for i, token := range prompt {
		hash = splitmix.Mix(hash, uint64(token))
		if (i+1)%blockTokens == 0 {
			blocks = append(blocks, hash)
		}
	}
	return blocks
}

// replyIDs returns the tokens that a reply repeats, or nil if no later prompt would hold it as it was written.
func (o *Options) replyIDs() []int {
	if o.ReasoningTokens > 0 || o.ToolCalls {
		return nil
	}
	return o.Tokenizer.encode(strings.ReplaceAll(strings.Join(outputWords[:], ""), `\"`, `"`), false)
}

// withReply returns a prompt and its reply, which real engines cache too, for the next turn.
func (e *engine) withReply(prompt []int, output int) []int {
	if len(e.replyIDs) != len(outputWords) {
		return prompt
	}
	whole := slices.Grow(slices.Clip(prompt), output)
	for i := range output {
		whole = append(whole, e.replyIDs[i%len(e.replyIDs)])
	}
	return whole
}

// A prefixCache holds the most recently used blocks.
type prefixCache struct {
	capacity int
	index    map[uint64]int // into ring
	ring     []entry        // a linked list: ring[0].older is the newest, and ring[0].newer the oldest
}

type entry struct {
	block        uint64
	newer, older int
}

func newPrefixCache(tokens int) *prefixCache {
	return &prefixCache{capacity: max(0, tokens/blockTokens), index: map[uint64]int{}, ring: make([]entry, 1)}
}

// match returns how many leading blocks are cached.
func (c *prefixCache) match(blocks []uint64) int {
	for i, block := range blocks {
		if _, ok := c.index[block]; !ok {
			return i
		}
	}
	return len(blocks)
}

// store makes a prompt's blocks the newest. It goes backwards, so that a prompt loses its
// end before its start, without which the rest would be useless.
func (c *prefixCache) store(blocks []uint64) {
	for _, block := range slices.Backward(blocks[:min(len(blocks), c.capacity)]) {
		i, ok := c.index[block]
		switch {
		case ok:
			c.unlink(i)
		case len(c.index) < c.capacity:
			i, c.ring = len(c.ring), append(c.ring, entry{})
		default:
			i = c.ring[0].newer
			c.unlink(i)
			delete(c.index, c.ring[i].block)
		}
		c.index[block] = i
		newest := c.ring[0].older
		c.ring[i] = entry{block: block, older: newest}
		c.ring[newest].newer, c.ring[0].older = i, i
	}
}

func (c *prefixCache) unlink(i int) {
	e := c.ring[i]
	c.ring[e.newer].older, c.ring[e.older].newer = e.older, e.newer
}
