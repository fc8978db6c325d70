package tokenizer

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"unicode"
)

// A tiktoken.model holds only the vocabulary. The rest of the pipeline is Python code: the
// class that tokenizer_config.json names. These are the facts of Kimi's class.
const (
	tiktokenClass    = "TikTokenTokenizer"
	tiktokenReserved = 256     // special ids after the vocabulary
	tiktokenChunk    = 400_000 // characters encoded at a time
	tiktokenRun      = 25_000  // the longest run of spaces, or of other characters, in a chunk

	tiktokenUpper   = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`
	tiktokenLower   = `[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]`
	tiktokenEnding  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)?`
	tiktokenPattern = `[\p{Han}]+` +
		`|[^\r\n\p{L}\p{N}]?` + tiktokenUpper + `*` + tiktokenLower + `+` + tiktokenEnding +
		`|[^\r\n\p{L}\p{N}]?` + tiktokenUpper + `+` + tiktokenLower + `*` + tiktokenEnding +
		`|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
)

// readTiktoken builds the tokenizer of a tiktoken.model.
func readTiktoken(data []byte, cfg *config) (t *Tokenizer, err error) {
	if cfg.Class == "" {
		return nil, errors.New("a tiktoken vocabulary needs the model's tokenizer_config.json beside it, with a tokenizer_class")
	}
	if cfg.Class != tiktokenClass {
		return nil, unsupported("tiktoken tokenizer_class", cfg.Class)
	}
	t = &Tokenizer{chunks: tiktokenChunks}
	if t.model, err = readRanks(data); err != nil {
		return nil, err
	}
	if t.preTokenizers, err = newSplit(patternSpec{Regex: tiktokenPattern}, "Removed", true); err != nil {
		return nil, err
	}
	t.decoder = decoder{tokens: slices.Clone(t.model.tokens), steps: []decodeStep{joinBytes}}
	added, err := t.reserveTokens(cfg.AddedTokens)
	if err != nil {
		return nil, err
	}
	t.vocabSize, t.size = len(t.decoder.tokens), len(t.decoder.tokens)
	t.configure(cfg, added)
	return t, nil
}

// reserveTokens adds the special tokens, under the names that the configuration gives some.
func (t *Tokenizer) reserveTokens(named map[int]tokenName) (map[string]int, error) {
	first, ids := len(t.decoder.tokens), map[string]int{}
	for id := range named {
		if id < first || id >= first+tiktokenReserved+2 { // some releases reserve two more
			return nil, fmt.Errorf("it has %d tokens, but tokenizer_config.json has a special token at %d: one of the two is cut short or from another model", first, id)
		}
	}
	for id := first; id < first+tiktokenReserved || named[id] != ""; id++ {
		text := string(named[id])
		if text == "" {
			text = fmt.Sprintf("<|reserved_token_%d|>", id)
		}
		t.addedRaw.add(text, &addedToken{id: id})
		t.decoder.tokens, ids[text] = append(t.decoder.tokens, text), id
	}
	return ids, nil
}

// readRanks reads lines of a token in base64 and its rank, which is also its id.
func readRanks(data []byte) (*bpe, error) {
	size := bytes.Count(data, []byte("\n")) + 1
	m := &bpe{vocabulary: newVocabulary(size, true), ignoreMerges: true, unknown: noToken}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if line = bytes.TrimSpace(line); len(line) == 0 {
			continue
		}
		token, rank, ok := parseRank(line)
		if !ok {
			return nil, fmt.Errorf("line %d is not a token in base64 and its rank", number)
		}
		if err := m.add(token, rank, true); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if m.indexBytes(false); !m.hasEveryByte() {
		return nil, errors.New("some bytes have no token: the file may be cut short")
	}
	m.deriveMerges()
	return m, nil
}

func parseRank(line []byte) (token []byte, rank int64, ok bool) {
	encoded, digits, _ := bytes.Cut(line, []byte(" "))
	token, tokenErr := base64.StdEncoding.AppendDecode(nil, encoded)
	rank, rankErr := strconv.ParseInt(string(digits), 10, 64)
	return token, rank, tokenErr == nil && rankErr == nil
}

// deriveMerges lists what tiktoken leaves implied: any two tokens that spell a third merge
// into it, at its rank.
func (m *bpe) deriveMerges() {
	var rules []mergeRule
	for id, token := range m.tokens {
		for cut := 1; cut < len(token); cut++ {
			if left := m.id(token[:cut]); left != noToken {
				if right := m.id(token[cut:]); right != noToken {
					rules = append(rules, mergeRule{left, right, newMerge(id, int32(id))})
				}
			}
		}
	}
	m.merges = newMergeTable(rules)
}

// tiktokenChunks cuts text where Kimi's class does, even inside a word.
func tiktokenChunks(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if len(text) <= tiktokenRun {
			yield(text)
			return
		}
		start, chars, run, inSpace := 0, 0, 0, false
		for i, r := range text {
			// Python also counts the four ASCII separators as spaces.
			if space := unicode.IsSpace(r) || r >= 0x1C && r <= 0x1F; space != inSpace {
				inSpace, run = space, 0
			}
			if run == tiktokenRun || chars > 0 && chars%tiktokenChunk == 0 {
				if !yield(text[start:i]) {
					return
				}
				start, run = i, 0
			}
			chars++
			run++
		}
		yield(text[start:])
	}
}
