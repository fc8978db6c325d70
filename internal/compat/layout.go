package compat

import (
	"fmt"
	"slices"
)

// A lengthRange is the token counts from low to high, both included.
type lengthRange struct{ low, high int }

func (r lengthRange) check(what string) error {
	if r.low < 0 || r.low > r.high || r.high > maxLength {
		return fmt.Errorf("%s lengths would be drawn from %d to %d tokens: check the length and the range ratio", what, r.low, r.high)
	}
	return nil
}

// A generator is one of package numpy's.
type generator interface {
	Ints(low, high, n int) []int
}

// A layout is where each random prompt starts in the vocabulary, and how long it and its reply are.
type layout struct {
	inputs, outputs, offsets []int
	opening                  func(i int) []int // if set, gives ids to replace the first of prompt i's
}

// drawLayout makes the draws that the three clients have in common, in their order.
func drawLayout(random generator, input, output lengthRange, vocabulary, count int) (layout, error) {
	if err := input.check("input"); err != nil {
		return layout{}, err
	}
	if err := output.check("output"); err != nil {
		return layout{}, err
	}
	return layout{
		inputs:  random.Ints(input.low, input.high+1, count),
		outputs: random.Ints(output.low, output.high+1, count),
		offsets: random.Ints(0, vocabulary, count),
	}, nil
}

// start returns where prompt i starts in a cycle of n ids.
func (l layout) start(i, n int) int { return (l.offsets[i] + i) % n }

// cycle returns the alphabet, continued from its beginning far enough for any prompt.
func (l layout) cycle(alphabet []int) []int {
	ids := make([]int, len(alphabet)+slices.Max(l.inputs))
	for i := range ids {
		ids[i] = alphabet[i%len(alphabet)]
	}
	return ids
}

func (l layout) meanInput() int {
	total := 0
	for _, n := range l.inputs {
		total += n
	}
	return total / len(l.inputs)
}

// drafter returns a function that starts prompt i: the prefix, then its stretch of the alphabet.
// The function may be called concurrently.
func (l layout) drafter(tok codec, prefix, alphabet []int) func(i int) *draft {
	prefixPool := newPool(tok, prefix, len(l.inputs), len(prefix))
	cyclePool := newPool(tok, l.cycle(alphabet), len(l.inputs), l.meanInput())
	return func(i int) *draft {
		d := newDraft(tok)
		d.take(prefixPool, 0, len(prefix))
		start, n := l.start(i, len(alphabet)), l.inputs[i]
		if l.opening != nil {
			ids := l.opening(i)
			ids = ids[:min(len(ids), n)]
			d.extend(ids)
			start, n = start+len(ids), n-len(ids)
		}
		d.take(cyclePool, start, n)
		return d
	}
}

// upTo returns 0, 1, … n-1.
func upTo(n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = i
	}
	return ids
}
