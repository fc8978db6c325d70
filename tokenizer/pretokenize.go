package tokenizer

import (
	"errors"
	"strings"
)

// A preTokenizer appends the pieces of text, none of them empty. No token spans two pieces.
// atStart says that nothing, not even an added token, came before the text.
type preTokenizer func(pieces []string, text string, atStart bool) []string

const (
	// gpt2Pattern is the split built into the ByteLevel step.
	gpt2Pattern = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	// digitPattern is the split of the Digits step, which alone follows Unicode 17.
	digitPattern = `[\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}]`
)

// newPreTokenizers builds the steps, and reports whether they hand bytes to the model.
func newPreTokenizers(steps []*component) (built []preTokenizer, byteLevel bool, err error) {
	for i, c := range steps {
		var next []preTokenizer
		switch {
		case byteLevel:
			err = unsupported("pre-tokenizer after ByteLevel", c.Type)
		case c.Type == "ByteLevel":
			next, err = newByteLevel(c)
			byteLevel = true
		case c.Type == "Metaspace" && c.PrependScheme == "first" && i > 0:
			err = errors.New(`a Metaspace with the prepend_scheme "first" is not supported after another pre-tokenizer`)
		case c.Type == "Metaspace":
			next, err = newMetaspace(c)
		case c.Type == "Split":
			next, err = newSplit(c.Pattern, c.Behavior, c.Invert)
		case c.Type == "Digits" && c.IndividualDigits:
			next, err = newSplit(patternSpec{Regex: digitPattern}, "Isolated", false)
		case c.Type == "Digits":
			next, err = newSplit(patternSpec{Regex: digitPattern}, "Contiguous", false)
		default:
			err = unsupported("pre-tokenizer", c.Type)
		}
		if err != nil {
			return nil, false, err
		}
		built = append(built, next...)
	}
	return built, byteLevel, nil
}

func newByteLevel(c *component) (steps []preTokenizer, err error) {
	if enabled(c.AddPrefixSpace) {
		steps = append(steps, func(pieces []string, text string, _ bool) []string {
			return append(pieces, ensurePrefix(text, " "))
		})
	}
	if !enabled(c.UseRegex) {
		return steps, nil
	}
	split, err := newSplit(patternSpec{Regex: gpt2Pattern}, "Isolated", false)
	return append(steps, split...), err
}

func newMetaspace(c *component) ([]preTokenizer, error) {
	scheme, err := c.prependScheme()
	if err != nil {
		return nil, err
	}
	mark := func(pieces []string, text string, atStart bool) []string {
		text = strings.ReplaceAll(text, " ", c.Replacement)
		if scheme == "always" || scheme == "first" && atStart {
			text = ensurePrefix(text, c.Replacement)
		}
		return append(pieces, text)
	}
	if !enabled(c.Split) {
		return []preTokenizer{mark}, nil
	}
	split, err := newSplit(patternSpec{String: c.Replacement}, "MergedWithNext", false)
	return append([]preTokenizer{mark}, split...), err
}

func ensurePrefix(text, prefix string) string {
	if strings.HasPrefix(text, prefix) {
		return text
	}
	return prefix + text
}

// A splitter sees text as a row of stretches: its matches and the gaps between them.
// The delimiters are the matches or, if inverted, the gaps.
type splitter struct {
	find     finder
	inverted bool
	remove   bool                              // delimiters are dropped
	joins    func(previous, current bool) bool // given which of two neighbours are delimiters; nil: never
}

var behaviors = map[string]splitter{
	"Isolated":           {},
	"Removed":            {remove: true},
	"Contiguous":         {joins: func(previous, current bool) bool { return previous == current }},
	"MergedWithPrevious": {joins: func(previous, current bool) bool { return !previous && current }},
	"MergedWithNext":     {joins: func(previous, current bool) bool { return previous && !current }},
}

func newSplit(spec patternSpec, behavior string, inverted bool) (_ []preTokenizer, err error) {
	s, ok := behaviors[behavior]
	if !ok {
		return nil, unsupported("Split behavior", behavior)
	}
	s.inverted = inverted
	s.find, err = spec.compile()
	return []preTokenizer{s.split}, err
}

func (s *splitter) split(pieces []string, text string, _ bool) []string {
	pieceStart, previous := 0, false
	add := func(start, end int, delimiter bool) {
		switch {
		case start == end:
			return
		case delimiter && s.remove:
		case s.joins != nil && start > 0 && s.joins(previous, delimiter):
			pieces[len(pieces)-1] = text[pieceStart:end]
		default:
			pieces, pieceStart = append(pieces, text[start:end]), start
		}
		previous = delimiter
	}
	for at := 0; at < len(text); {
		start, end := s.find(text[at:])
		add(at, at+start, s.inverted)
		add(at+start, at+end, !s.inverted)
		at += end
	}
	return pieces
}
