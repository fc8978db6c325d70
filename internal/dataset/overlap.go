package dataset

import "hash/maphash"

const overlapBlock = 32 // bytes

// An Overlap measures how much of each text repeats the start of an earlier one, as a prefix
// cache would find it. The zero value has seen nothing.
type Overlap struct {
	hash maphash.Hash
	seen map[uint64]struct{}
}

// Add returns the share of text, from 0 to 1, that an earlier text also started with.
func (o *Overlap) Add(text string) float64 {
	if o.seen == nil {
		o.seen = map[uint64]struct{}{}
	}
	o.hash.Reset()
	shared := 0
	for start := 0; start < len(text); start += overlapBlock {
		end := min(start+overlapBlock, len(text))
		o.hash.WriteString(text[start:end])
		prefix := o.hash.Sum64()
		if _, known := o.seen[prefix]; known {
			shared = end
		}
		o.seen[prefix] = struct{}{}
	}
	return float64(shared) / float64(max(len(text), 1))
}
