package metrics

import (
	"encoding/binary"
	"math/big"
	"math/bits"
	"sync/atomic"
)

// totals is what is known exactly about a set of values.
type totals struct {
	count, min, max int64
	sum, squares    wide
}

func (t *totals) include(v int64) {
	if t.count == 0 || v < t.min {
		t.min = v
	}
	t.max = max(t.max, v)
	t.count++
	t.sum.add(0, uint64(v))
	t.squares.add(bits.Mul64(uint64(v), uint64(v)))
}

// scaledVariance returns the variance times count². In floating point, the subtraction
// would lose every digit of a small spread around a large mean.
func (t *totals) scaledVariance() *big.Int {
	sum, squares := t.sum.big(), t.squares.big()
	return squares.Sub(squares.Mul(squares, big.NewInt(t.count)), sum.Mul(sum, sum))
}

// A wide is an unsigned integer, least significant word first. Its 192 bits hold the sum
// of 2⁶³ squares of the largest int64, so it cannot overflow.
type wide [3]uint64

const wideBytes = 8 * len(wide{})

func (w *wide) add(high, low uint64) {
	var carry uint64
	w[0], carry = bits.Add64(w[0], low, 0)
	w[1], carry = bits.Add64(w[1], high, carry)
	w[2] += carry
}

func (w wide) big() *big.Int {
	var bytes [wideBytes]byte
	for i, word := range w {
		binary.BigEndian.PutUint64(bytes[wideBytes-8*(i+1):], word)
	}
	return new(big.Int).SetBytes(bytes[:])
}

// wideOf converts n, and reports whether it fits.
func wideOf(n *big.Int) (w wide, ok bool) {
	if n.Sign() < 0 || n.BitLen() > 8*wideBytes {
		return w, false
	}
	bytes := n.FillBytes(make([]byte, wideBytes))
	for i := range w {
		w[i] = binary.BigEndian.Uint64(bytes[wideBytes-8*(i+1):])
	}
	return w, true
}

// An atomicWide is a wide that goroutines can add to at once. The writer whose addition
// wraps a word carries into the next, so no carry is lost, in whatever order they run.
type atomicWide [3]atomic.Uint64

func (a *atomicWide) add(w wide) {
	var carry uint64
	for i := range a {
		var term uint64
		term, carry = bits.Add64(w[i], 0, carry)
		if term != 0 && a[i].Add(term) < term {
			carry = 1
		}
	}
}

func (a *atomicWide) load() wide {
	return wide{a[0].Load(), a[1].Load(), a[2].Load()}
}
