package tokenizer

import "fmt"

// Limits on a vocabulary. The largest in use have about 260,000 tokens of up to 256 bytes.
const (
	maxTokens     = 1 << 22
	maxTokenBytes = 4 << 10
)

// A vocabulary holds a model's tokens, a byte-level model's as the bytes that they spell.
type vocabulary struct {
	byteLevel bool
	tokens    []string // by id; "" where there is none
	ids       map[string]int32
	unspelled map[string]int32 // tokens outside a byte-level alphabet, which no piece can equal
	scratch   []byte           // for loading
}

func newVocabulary(size int, byteLevel bool) vocabulary {
	return vocabulary{
		byteLevel: byteLevel,
		tokens:    make([]string, 0, size),
		ids:       make(map[string]int32, size),
		unspelled: map[string]int32{},
	}
}

func (v *vocabulary) size() int { return len(v.ids) + len(v.unspelled) }

// id returns the token that equals text, or noToken.
func (v *vocabulary) id(text string) int32 {
	if id, ok := v.ids[text]; ok {
		return id
	}
	return noToken
}

// add records a token in index, which is v.ids or v.unspelled.
func (v *vocabulary) add(index map[string]int32, token string, id int64) error {
	switch {
	case id < 0 || id >= maxTokens:
		return fmt.Errorf("token %.40q has the id %d, outside 0 to %d", token, id, maxTokens-1)
	case len(token) > maxTokenBytes:
		return fmt.Errorf("token %d is longer than the limit of %d bytes", id, maxTokenBytes)
	}
	if missing := int(id) + 1 - len(v.tokens); missing > 0 {
		v.tokens = append(v.tokens, make([]string, missing)...)
	}
	if v.tokens[id] != "" {
		return fmt.Errorf("tokens %.40q and %.40q share the id %d", v.tokens[id], token, id)
	}
	v.tokens[id], index[token] = token, int32(id)
	return nil
}

// read takes a token as tokenizer.json spells it, in one or more parts. It returns the form
// that is held here, valid until the next call, and the index that it belongs in.
func (v *vocabulary) read(parts ...string) (token []byte, index map[string]int32) {
	v.scratch = v.scratch[:0]
	spelled := v.byteLevel
	for _, part := range parts {
		if spelled {
			v.scratch, spelled = appendBytes(v.scratch, part)
		}
	}
	if spelled {
		return v.scratch, v.ids
	}
	v.scratch = v.scratch[:0]
	for _, part := range parts {
		v.scratch = append(v.scratch, part...)
	}
	if v.byteLevel {
		return v.scratch, v.unspelled
	}
	return v.scratch, v.ids
}

// lookup returns the id of a token as tokenizer.json spells it, or noToken.
func (v *vocabulary) lookup(parts ...string) int32 {
	token, index := v.read(parts...)
	if id, ok := index[string(token)]; ok {
		return id
	}
	return noToken
}
