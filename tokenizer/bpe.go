package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// spaceMark stands for a space in SentencePiece-style vocabularies.
const spaceMark = "▁"

// A bpe model starts from one symbol for each byte or character of a piece, and joins
// neighbours in the order of its merges.
type bpe struct {
	vocabulary
	merges       mergeTable
	ignoreMerges bool       // a piece that is in the vocabulary is that token
	byteIDs      [256]int32 // the token of each byte, or its <0xNN> fallback, or noToken
	unknown      int32      // or noToken, to drop what is not in the vocabulary
	fuseUnknown  bool

	// wordEnds marks the bytes after which no merge joins a spaceMark. Cutting there changes
	// no id, and turns a text that has no pre-tokenizer into words, which are far cheaper.
	wordEnds *[256]bool
}

// encode appends the ids of piece.
func (m *bpe) encode(ids []int, piece string, work *merger) []int {
	for from := 1; m.wordEnds != nil && from < len(piece); {
		i := strings.Index(piece[from:], spaceMark)
		if i < 0 {
			break
		}
		if from += i; m.wordEnds[piece[from-1]] {
			ids = m.encodeWord(ids, piece[:from], work)
			piece, from = piece[from:], 0
		}
		from += len(spaceMark)
	}
	return m.encodeWord(ids, piece, work)
}

func (m *bpe) encodeWord(ids []int, word string, work *merger) []int {
	slot := m.index.find(word, m.tokens)
	whole := slot.id()
	if whole != noToken && (m.ignoreMerges || slot.reached()) {
		return append(ids, int(whole))
	}
	work.symbols = m.appendSymbols(work.symbols[:0], word)
	merged := work.merge(&m.merges)
	if len(merged) == 1 && merged[0] == whole {
		slot.markReached()
	}
	for _, id := range merged {
		ids = append(ids, int(id))
	}
	return ids
}

// appendSymbols appends the tokens that merging starts from.
func (m *bpe) appendSymbols(symbols []int32, word string) []int32 {
	pending := false // an unknown token is held back, so that the next can fuse with it
	for i, size := 0, 1; i < len(word); i += size {
		id := m.byteIDs[word[i]]
		if !m.byteLevel {
			_, size = utf8.DecodeRuneInString(word[i:])
			id = m.id(word[i : i+size])
		}
		switch {
		case id != noToken:
			if pending {
				symbols, pending = append(symbols, m.unknown), false
			}
			symbols = append(symbols, id)
		case m.hasBytes(word[i : i+size]):
			for _, b := range []byte(word[i : i+size]) {
				symbols = append(symbols, m.byteIDs[b])
			}
		case pending && !m.fuseUnknown:
			symbols = append(symbols, m.unknown)
		default:
			pending = m.unknown != noToken
		}
	}
	if pending {
		symbols = append(symbols, m.unknown)
	}
	return symbols
}

func (m *bpe) hasBytes(char string) bool {
	for _, b := range []byte(char) {
		if m.byteIDs[b] == noToken {
			return false
		}
	}
	return true
}
