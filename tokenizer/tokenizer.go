// Package tokenizer turns text into the token ids that a model's server would see, and
// renders the model's chat template.
//
// It reads Hugging Face tokenizer.json files with a BPE model, byte-level or in the style
// of SentencePiece, and Kimi's tiktoken.model. Each step of the pipeline comes from the
// file, and gives what the Python packages tokenizers and tiktoken give. A step that this
// package does not implement makes [Load] fail: nothing is approximated.
package tokenizer

import (
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// A Tokenizer is a loaded tokenizer with its chat template. It is safe for concurrent use.
type Tokenizer struct {
	// The steps of encoding, in order.
	chunks          func(text string) iter.Seq[string] // nil: the text is encoded whole
	addedRaw        addedTokens
	normalizers     []normalizer
	addedNormalized addedTokens
	preTokenizers   []preTokenizer
	model           *bpe
	before, after   []int

	decoder         decoder
	vocabSize, size int
	specialIDs      []int
	chat            chatDefaults
}

// Encode returns the ids of text. It adds no special tokens, but recognises those that the
// text spells out. A byte that is not valid UTF-8 counts as U+FFFD, as it would in JSON.
func (t *Tokenizer) Encode(text string) []int { return t.encode(nil, text, nil) }

// EncodeSpecial is like [Tokenizer.Encode], with the [Tokenizer.Affixes] around the ids.
func (t *Tokenizer) EncodeSpecial(text string) []int { return t.encode(t.before, text, t.after) }

// Affixes returns the ids that add_special_tokens=true puts before and after a text, as
// servers do to a completion's prompt. Most models have none, or a BOS before.
func (t *Tokenizer) Affixes() (before, after []int) {
	return slices.Clone(t.before), slices.Clone(t.after)
}

// Decode returns the text of ids, special tokens included. An id with no token is skipped,
// and bytes that do not form a character become U+FFFD.
func (t *Tokenizer) Decode(ids []int) string { return t.decoder.decode(ids) }

// VocabSize returns what transformers calls vocab_size: for a tokenizer.json, the number
// of tokens without those added on top of the model's vocabulary.
func (t *Tokenizer) VocabSize() int { return t.vocabSize }

// Len returns the number of tokens, added ones included, as len does in transformers.
func (t *Tokenizer) Len() int { return t.size }

// SpecialIDs returns, in ascending order, the tokens that the configuration names as
// special: BOS, EOS, padding and the like. It is all_special_ids in transformers.
func (t *Tokenizer) SpecialIDs() []int { return slices.Clone(t.specialIDs) }

// Words yields, in order of id, each token that is a space followed by lowercase ASCII
// letters and that is encoded as itself when it follows a word. Such words can be joined
// into a text of a known length. The start of a text is the exception: SentencePiece-style
// tokenizers may add a space there.
func (t *Tokenizer) Words() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		const previous = "a"
		lead := t.Encode(previous)
		for id, token := range t.model.tokens {
			letters, spaced := strings.CutPrefix(token, " ")
			if !spaced {
				letters, spaced = strings.CutPrefix(token, spaceMark)
			}
			if !spaced || letters == "" || strings.ContainsFunc(letters, func(r rune) bool { return r < 'a' || r > 'z' }) {
				continue
			}
			text := previous + " " + letters
			ids := t.Encode(text)
			if len(ids) == len(lead)+1 && ids[len(lead)] == id && !yield(id, text[len(previous):]) {
				return
			}
		}
	}
}

// A workspace holds the buffers of one call to encode.
type workspace struct {
	ids          []int
	pieces, next []string
	merger       merger
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (t *Tokenizer) encode(before []int, text string, after []int) []int {
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	w.ids = w.ids[:0]
	if t.chunks == nil {
		t.encodeChunk(w, text)
	} else {
		for chunk := range t.chunks(text) {
			t.encodeChunk(w, chunk)
		}
	}
	ids := make([]int, 0, len(before)+len(w.ids)+len(after))
	return append(append(append(ids, before...), w.ids...), after...)
}

// encodeChunk finds the added tokens, before and after normalizing, and encodes the rest.
func (t *Tokenizer) encodeChunk(w *workspace, text string) {
	atStart := true
	for raw, id := range t.addedRaw.split(text) {
		if id != noToken {
			w.ids, atStart = append(w.ids, id), false
			continue
		}
		for plain, id := range t.addedNormalized.split(t.normalize(raw)) {
			if id != noToken {
				w.ids = append(w.ids, id)
			} else {
				t.encodePlain(w, plain, atStart)
			}
			atStart = false
		}
		atStart = false
	}
}

func (t *Tokenizer) normalize(text string) string {
	for _, normalize := range t.normalizers {
		text = normalize(text)
	}
	return text
}

func (t *Tokenizer) encodePlain(w *workspace, text string, atStart bool) {
	w.pieces = append(w.pieces[:0], text)
	for _, split := range t.preTokenizers {
		w.next = w.next[:0]
		for _, piece := range w.pieces {
			w.next = split(w.next, piece, atStart)
		}
		w.pieces, w.next = w.next, w.pieces
	}
	for _, piece := range w.pieces {
		w.ids = t.model.encode(w.ids, piece, &w.merger)
	}
}
