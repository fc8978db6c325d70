package tokenizer

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

// A tokenIndex finds a token by its text. Each piece of a text is looked up here, so a
// slot holds all that the common case needs, and costs one cache miss where a map costs three.
type tokenIndex struct {
	slots []tokenSlot
	seed  maphash.Seed
	count int
}

type tokenSlot struct {
	key   tokenKey
	entry atomic.Uint32 // 0 if free, else the id plus one, perhaps with reachedBit
}

// A tokenKey is a token's first inlineBytes and then its length, capped at 255.
type tokenKey [inlineBytes + 1]byte

const (
	inlineBytes = 11
	reachedBit  = 1 << 31
)

func (s *tokenSlot) id() int32 { return int32(s.entry.Load()&^reachedBit) - 1 }

// reached reports whether the token's own text has been seen to merge into it. Nearly all
// tokens are like that and most pieces are one token, so most pieces need no merging.
func (s *tokenSlot) reached() bool { return s.entry.Load()&reachedBit != 0 }
func (s *tokenSlot) markReached()  { s.entry.Or(reachedBit) }

// newTokenIndex returns an index with room for n tokens.
func newTokenIndex(n int) tokenIndex {
	return tokenIndex{slots: make([]tokenSlot, 1<<bits.Len(uint(n+n/2+1))), seed: maphash.MakeSeed()}
}

func keyOf(text string) (key tokenKey) {
	copy(key[:inlineBytes], text)
	key[inlineBytes] = byte(min(len(text), 255))
	return key
}

// find returns the slot of text or else a free one, whose id is noToken. The index keeps
// only the start of a long token, and reads the rest from tokens.
func (x *tokenIndex) find(text string, tokens []string) *tokenSlot {
	key, mask := keyOf(text), uint64(len(x.slots)-1)
	for i := maphash.String(x.seed, text); ; i++ {
		slot := &x.slots[i&mask]
		if id := slot.id(); id == noToken || slot.key == key && (len(text) <= inlineBytes || tokens[id] == text) {
			return slot
		}
	}
}

// add indexes tokens[id], and reports whether its text was new.
func (x *tokenIndex) add(id int32, tokens []string) bool {
	slot := x.find(tokens[id], tokens)
	if slot.id() != noToken {
		return false
	}
	slot.key = keyOf(tokens[id])
	slot.entry.Store(uint32(id + 1))
	x.count++
	return true
}
