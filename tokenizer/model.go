package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// readModel builds the "model" of a tokenizer.json. That is nearly all of the file, so it
// is walked in place: decoding it into maps and slices first would take most of the load time.
func readModel(spec gjson.Result, byteLevel bool) (*bpe, error) {
	fields := spec.Map()
	if err := checkModel(fields); err != nil {
		return nil, err
	}
	m := &bpe{
		vocabulary:   newVocabulary(strings.Count(fields["vocab"].Raw, ":"), byteLevel), // a colon or more for each token
		ignoreMerges: fields["ignore_merges"].Bool(),
		fuseUnknown:  fields["fuse_unk"].Bool(),
		unknown:      noToken,
	}
	if err := m.readTokens(fields["vocab"]); err != nil {
		return nil, err
	}
	fallback := fields["byte_fallback"].Bool()
	m.indexBytes(fallback)
	if byteLevel && fallback && !m.hasEveryByte() {
		return nil, unsupported("BPE option of a byte-level model", "byte_fallback")
	}
	if unknown := fields["unk_token"]; unknown.Type == gjson.String {
		if m.unknown = m.lookup(unknown.Str); m.unknown == noToken && !m.hasEveryByte() {
			return nil, fmt.Errorf("unk_token %.40q is not in the vocabulary", unknown.Str)
		}
	}
	if !byteLevel && !m.ignoreMerges && m.id(spaceMark) != noToken && m.hasEveryByte() {
		m.wordEnds = new([256]bool)
		for b := range m.wordEnds {
			m.wordEnds[b] = true // until a merge says otherwise
		}
	}
	return m, m.readMerges(fields["merges"])
}

func checkModel(fields map[string]gjson.Result) error {
	switch kind := fields["type"].String(); {
	case kind != "BPE" && kind != "": // early files give no type
		return unsupported("model", kind)
	case !fields["vocab"].IsObject() || !fields["merges"].IsArray():
		return errors.New(`the model has no "vocab" and "merges": only BPE is supported`)
	case fields["dropout"].Float() != 0:
		return unsupported("BPE option", "dropout")
	}
	for _, option := range []string{"continuing_subword_prefix", "end_of_word_suffix"} {
		if fields[option].String() != "" {
			return unsupported("BPE option", option)
		}
	}
	return nil
}

func (m *bpe) readTokens(vocab gjson.Result) error {
	for key, id := range vocab.ForEach {
		if id.Type != gjson.Number || id.Num != float64(id.Int()) {
			return fmt.Errorf("the id of token %.40q is not a whole number", key.Str)
		}
		token, indexed := m.read(key.Str)
		if err := m.add(token, id.Int(), indexed); err != nil {
			return err
		}
	}
	if m.size() == 0 {
		return errors.New("the vocabulary is empty")
	}
	return nil
}

func (m *bpe) indexBytes(fallback bool) {
	for b := range m.byteIDs {
		switch {
		case m.byteLevel:
			m.byteIDs[b] = m.id(string([]byte{byte(b)}))
		case fallback:
			m.byteIDs[b] = m.id(fmt.Sprintf("<0x%02X>", b))
		default:
			m.byteIDs[b] = noToken
		}
	}
}

func (m *bpe) hasEveryByte() bool {
	return !slices.Contains(m.byteIDs[:], noToken)
}

func (m *bpe) readMerges(merges gjson.Result) error {
	rules := make([]mergeRule, 0, min(strings.Count(merges.Raw, `"`)/2, maxTokens))
	for _, entry := range merges.ForEach {
		rank := len(rules)
		left, right, ok := mergeParts(entry)
		if !ok {
			return fmt.Errorf("merge %d is not a pair of tokens", rank+1)
		}
		leftID, rightID, id := m.lookup(left), m.lookup(right), m.lookup(left+right)
		if leftID == noToken || rightID == noToken || id == noToken {
			return fmt.Errorf("merge %d, of %.40q and %.40q, needs a token that is not in the vocabulary", rank+1, left, right)
		}
		rules = append(rules, mergeRule{leftID, rightID, newMerge(rank, id)})
		m.noteJoin(left, right)
	}
	m.merges = newMergeTable(rules)
	return nil
}

// mergeParts reads either "a b" or ["a", "b"].
func mergeParts(entry gjson.Result) (left, right string, ok bool) {
	if entry.Type == gjson.String {
		left, right, _ = strings.Cut(entry.Str, " ")
		return left, right, left != "" && right != "" && !strings.Contains(right, " ")
	}
	parts := 0
	for _, part := range entry.ForEach {
		left, right = right, part.Str
		parts++
	}
	return left, right, parts == 2 && left != "" && right != ""
}

// noteJoin keeps wordEnds true to a merge.
func (m *bpe) noteJoin(left, right string) {
	if m.wordEnds == nil || !strings.HasPrefix(right, spaceMark) {
		return
	}
	m.wordEnds[left[len(left)-1]] = false
	if b, ok := fallbackByte(left[max(0, len(left)-len("<0xNN>")):]); ok {
		m.wordEnds[b] = false
	}
}
