package tokenizer

import (
	"fmt"
	"strings"
)

// Limits on a vocabulary. The largest in use have about 260,000 tokens.
const (
	maxTokens     = 1 << 22
	maxTokenBytes = 4 << 10
)

// A vocabulary holds a model's tokens, a byte-level model's as the bytes that they spell.
type vocabulary struct {
	byteLevel bool
	tokens    []string // by id; "" where there is none
	index     tokenIndex
	unspelled map[string]int32 // tokens outside a byte-level alphabet, which no piece can equal

	// For loading.
	text    *strings.Builder // the tokens are slices of it
	scratch []byte
}

// newVocabulary returns a vocabulary with room for size tokens.
func newVocabulary(size int, byteLevel bool) vocabulary {
	size = min(size, maxTokens)
	v := vocabulary{
		byteLevel: byteLevel,
		tokens:    make([]string, 0, size),
		index:     newTokenIndex(size),
		unspelled: map[string]int32{},
		text:      new(strings.Builder),
	}
	v.text.Grow(size * 10)
	return v
}

func (v *vocabulary) size() int { return v.index.count + len(v.unspelled) }

// id returns the token that equals text, or noToken.
func (v *vocabulary) id(text string) int32 { return v.index.find(text, v.tokens).id() }

// add records a token. An indexed one can equal a piece of text.
func (v *vocabulary) add(token []byte, id int64, indexed bool) error {
	switch {
	case id < 0 || id >= maxTokens:
		return fmt.Errorf("token %.40q has the id %d, outside 0 to %d", token, id, maxTokens-1)
	case len(token) > maxTokenBytes:
		return fmt.Errorf("token %d is longer than the limit of %d bytes", id, maxTokenBytes)
	}
	if v.tokens = extend(v.tokens, int(id)+1); v.tokens[id] != "" {
		return fmt.Errorf("tokens %.40q and %.40q share the id %d", v.tokens[id], token, id)
	}
	start := v.text.Len()
	v.text.Write(token)
	v.tokens[id] = v.text.String()[start:]
	if !indexed {
		v.unspelled[v.tokens[id]] = int32(id)
	} else if !v.index.add(int32(id), v.tokens) {
		return fmt.Errorf("token %.40q is listed twice", token)
	}
	return nil
}

// extend pads tokens to at least the given length.
func extend(tokens []string, length int) []string {
	return append(tokens, make([]string, max(0, length-len(tokens)))...)
}

// read takes a token as tokenizer.json spells it. It returns the form that is held here,
// valid until the next call, and whether it belongs in the index.
func (v *vocabulary) read(spelling string) (token []byte, indexed bool) {
	if v.byteLevel {
		v.scratch, indexed = appendBytes(v.scratch[:0], spelling)
		return v.scratch, indexed
	}
	v.scratch = append(v.scratch[:0], spelling...)
	return v.scratch, true
}

// lookup returns the id of a token as tokenizer.json spells it, or noToken.
func (v *vocabulary) lookup(spelling string) int32 {
	if !v.byteLevel {
		return v.id(spelling)
	}
	if token, indexed := v.read(spelling); indexed {
		return v.id(string(token))
	}
	if id, ok := v.unspelled[spelling]; ok {
		return id
	}
	return noToken
}
