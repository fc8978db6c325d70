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
	// The divider's token separates candidates in one long text, so that a single call
	// tells how each of them is tokenized.
	divider = " of"
	// plainWord stands for any word. It is one token, with or without a space before it.
	plainWord = "time"
	// landmark can be found among token ids: it holds the only two dividers in a row.
	landmark = plainWord + divider + divider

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
	// openers are one token each at the start of the content, where there is no space:
	// some templates would trim it, and some tokenizers add their own.
	openers []word
}

func unchecked(texts []string) []word {
	words := make([]word, len(texts))
	for i, text := range texts {
		words[i].text = text
	}
	return words
}

// findVocabulary picks the candidates that suit content which follows opening.
func findVocabulary(ctx context.Context, counter Counter, opening string) (v vocabulary, err error) {
	if counter == nil {
		words := unchecked(strings.Fields(commonWords))
		return vocabulary{words, words}, nil
	}
	candidates := counter.Candidates()
	if len(candidates) < minWords {
		candidates = strings.Fields(commonWords)
	}
	// A word that starts as the divider does might start with its token.
	candidates = slices.DeleteFunc(candidates, func(text string) bool { return strings.HasPrefix(text, divider[1:]) })
	if v.words, err = singleTokens(ctx, counter, " ", unchecked(candidates)); err != nil {
		return v, err
	}
	if v.openers, err = singleTokens(ctx, counter, "\n"+lastStretch(opening), v.words); err != nil {
		return v, err
	}
	if len(v.openers) < minWords {
		return v, errFewWords
	}
	return v, nil
}

// lastStretch returns the end of text that could change how the next word is tokenized.
func lastStretch(text string) string {
	const maxBytes = 48
	text = strings.ToValidUTF8(text[max(len(text)-maxBytes, 0):], "")
	return text[strings.LastIndexByte(strings.TrimRight(text, " "), ' ')+1:]
}

// singleTokens returns the candidates that, after the text before, are as short as plainWord.
func singleTokens(ctx context.Context, counter Counter, before string, candidates []word) ([]word, error) {
	var text strings.Builder
	text.WriteString(landmark + before + plainWord + divider)
	for _, candidate := range candidates {
		text.WriteString(before + candidate.text + divider)
	}
	ids, err := counter.Encode(ctx, text.String())
	if err != nil {
		return nil, err
	}
	groups := afterLandmark(ids)
	if len(groups) != 1+len(candidates) {
		return candidates, nil // these ids say nothing; counting whole prompts will show if that matters
	}
	var single []word
	for i, group := range groups[1:] {
		if len(group) == len(groups[0]) && len(group) > 0 {
			single = append(single, word{candidates[i].text, group[len(group)-1]})
		}
	}
	return single, nil
}

// findLandmark returns the position of the landmark's first token, or -1.
func findLandmark(ids []int) int {
	for i := range len(ids) - 2 {
		if ids[i+1] == ids[i+2] {
			return i
		}
	}
	return -1
}

// afterLandmark returns each run of ids that a divider ends.
func afterLandmark(ids []int) (groups [][]int) {
	start := findLandmark(ids)
	if start < 0 {
		return nil
	}
	dividerID, rest := ids[start+1], ids[start+3:]
	for {
		end := slices.Index(rest, dividerID)
		if end < 0 {
			return groups
		}
		groups, rest = append(groups, rest[:end]), rest[end+1:]
	}
}
