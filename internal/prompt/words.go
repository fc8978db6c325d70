package prompt

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"
)

// commonWords are single tokens in every vocabulary that they have been tried with.
//
//go:embed words.txt
var commonWords string

const (
	// letter is one token in any vocabulary, with no space before it.
	letter   = "a"
	minWords = 16
)

var errFewWords = errors.New("the tokenizer has too few words that are one token each to build exact prompts from")

// A word is one token.
type word struct {
	text string
	id   int
}

// A vocabulary is what prompts are made of.
type vocabulary struct {
	// words are one token each after a space. Any sequence of them has as many tokens as words.
	words []word
	// openers are one token each at the start of the content. Most have no space before
	// them: some templates would trim it, and some tokenizers add their own.
	openers []word
}

func commonVocabulary() vocabulary {
	words := unchecked(strings.Fields(commonWords))
	return vocabulary{words, words}
}

func unchecked(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i].text = text
	}
	return words
}

// A sieve finds out which of many words are one token, with a single call to its encoder.
// It puts a divider after each, and splits the ids at the divider's.
type sieve struct {
	encoder    Encoder
	candidates []string
	// Both are one token, and start with a space.
	divider, plain string
}

func newSieve(encoder Encoder) sieve {
	var texts []string
	if l, ok := encoder.(wordLister); ok {
		texts = l.Candidates()
	}
	if len(texts) < minWords {
		texts = append([]string{"of", "the"}, strings.Fields(commonWords)...)
	}
	divider, plain := texts[0], texts[1]
	// A word that starts as the divider does might start with its token.
	texts = slices.DeleteFunc(texts[2:], func(text string) bool { return strings.HasPrefix(text, divider) })
	return sieve{encoder, texts, " " + divider, " " + plain}
}

// landmark returns three tokens that can be found among ids, since two of them are equal.
func (s sieve) landmark() string { return letter + s.divider + s.divider }

func (s sieve) words(ctx context.Context) ([]word, error) {
	words, err := s.keep(ctx, " ", s.plain[1:], unchecked(s.candidates))
	if err == nil && len(words) < minWords {
		err = errFewWords
	}
	return words, err
}

// vocabulary picks the words that suit the frame.
func (s sieve) vocabulary(ctx context.Context, f *frame) (v vocabulary, err error) {
	if v.words, err = s.words(ctx); err != nil {
		return v, err
	}
	v.openers, err = s.keep(ctx, "\n"+lastStretch(f.open), letter, v.words)
	if err != nil || len(v.openers) >= max(len(v.words)/16, minWords) {
		return v, err
	}

	// A small vocabulary has its words only with a space, which serves if the frame keeps it.
	v.openers = nil
	for _, w := range v.words {
		v.openers = append(v.openers, word{" " + w.text, w.id})
	}
	tokens, err := f.count(ctx, v.openers[len(v.openers)-1].text)
	if tokens != f.tokens+1 {
		v.openers = unchecked(strings.Split("abcdefghijklmnopqrstuvwxyz", ""))
	}
	return v, err
}

// lastStretch returns the end of text that could change how the next word is tokenized.
func lastStretch(text string) string {
	const maxBytes = 48
	text = strings.ToValidUTF8(text[max(len(text)-maxBytes, 0):], "")
	return text[strings.LastIndexByte(strings.TrimRight(text, " "), ' ')+1:]
}

// keep returns the candidates that, after the text before, take as many tokens as model does.
func (s sieve) keep(ctx context.Context, before, model string, candidates []word) (kept []word, err error) {
	var text strings.Builder
	text.WriteString(s.landmark() + before + model + s.divider)
	for _, candidate := range candidates {
		text.WriteString(before + candidate.text + s.divider)
	}
	ids, err := s.encoder.Encode(ctx, text.String())
	if err != nil {
		return nil, err
	}
	groups := afterLandmark(ids)
	if len(groups) != 1+len(candidates) {
		return candidates, nil // these ids say nothing; counting whole prompts will show if that matters
	}
	for i, group := range groups[1:] {
		if len(group) == len(groups[0]) && len(group) > 0 {
			kept = append(kept, word{candidates[i].text, group[len(group)-1]})
		}
	}
	return kept, nil
}

// afterLandmark returns each run of ids that a divider ends.
func afterLandmark(ids []int) (groups [][]int) {
	for len(ids) >= 2 && ids[0] != ids[1] {
		ids = ids[1:]
	}
	if len(ids) < 2 {
		return nil
	}
	for divider, rest := ids[0], ids[2:]; ; {
		end := slices.Index(rest, divider)
		if end < 0 {
			return groups
		}
		groups, rest = append(groups, rest[:end]), rest[end+1:]
	}
}
