package wire

import (
	"encoding/binary"
	"time"
)

// resolution is the grain of arrival times, so gaps lose nothing by being kept in it.
const resolution = time.Microsecond

// A gapList keeps each gap as its difference from the one before. Tokens come at a steady
// pace, so that takes about two bytes.
type gapList struct {
	deltas []byte // varints
	last   int64
}

func (l *gapList) add(gap time.Duration) {
	if l.deltas == nil {
		l.deltas = make([]byte, 0, cacheLine) // and it grows by whole lines
	}
	steps := int64(gap / resolution)
	l.deltas = binary.AppendVarint(l.deltas, steps-l.last)
	l.last = steps
}

func (l *gapList) all(yield func(time.Duration) bool) { unpackGaps(l.deltas, yield) }

// Gaps are the times between a reply's token events, packed and immutable.
type Gaps string

// All yields the gaps in order.
func (g Gaps) All(yield func(time.Duration) bool) { unpackGaps([]byte(g), yield) }

func unpackGaps(deltas []byte, yield func(time.Duration) bool) {
	var steps int64
	for rest := deltas; len(rest) > 0; {
		delta, n := binary.Varint(rest)
		rest = rest[n:]
		steps += delta
		if !yield(time.Duration(steps) * resolution) {
			return
		}
	}
}
