package tokenizer

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// A decoder looks up each id's token and passes the list through its steps.
type decoder struct {
	tokens []string // by id; "" where there is none
	steps  []decodeStep
}

// A decodeStep may reuse the slice that it is given.
type decodeStep func(tokens []string) []string

func (d *decoder) decode(ids []int) string {
	tokens := make([]string, 0, len(ids))
	for _, id := range ids {
		if id >= 0 && id < len(d.tokens) && d.tokens[id] != "" {
			tokens = append(tokens, d.tokens[id])
		}
	}
	for _, step := range d.steps {
		tokens = step(tokens)
	}
	return strings.Join(tokens, "")
}

// newDecodeSteps builds the steps of spec. A byte-level model's tokens are held as bytes,
// which suits only a decoder that starts with ByteLevel; and ByteLevel suits no other model.
func newDecodeSteps(spec *component, byteLevel bool) ([]decodeStep, error) {
	var steps []decodeStep
	rest := spec.steps()
	switch {
	case byteLevel && len(rest) > 0 && rest[0].Type == "ByteLevel":
		steps, rest = []decodeStep{joinBytes}, rest[1:]
	case byteLevel:
		return nil, errors.New("a ByteLevel pre-tokenizer is not supported without a ByteLevel decoder")
	case spec == nil:
		return []decodeStep{func(tokens []string) []string { return []string{strings.Join(tokens, " ")} }}, nil
	}
	for _, c := range rest {
		step, err := newDecodeStep(c)
		if err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}

func newDecodeStep(c *component) (decodeStep, error) {
	switch c.Type {
	case "Fuse":
		return func(tokens []string) []string { return []string{strings.Join(tokens, "")} }, nil
	case "ByteFallback":
		return joinFallbackBytes, nil
	case "Replace":
		replace, err := c.replacer()
		return eachToken(func(_ int, token string) string { return replace(token) }), err
	case "Strip":
		if utf8.RuneCountInString(c.Content) != 1 {
			return nil, unsupported("Strip content", c.Content)
		}
		return eachToken(func(_ int, token string) string { return strip(token, c.Content, c.Start, c.Stop) }), nil
	case "Metaspace":
		scheme, err := c.prependScheme()
		return eachToken(func(i int, token string) string {
			if i == 0 && scheme != "never" {
				return strings.ReplaceAll(token, c.Replacement, "")
			}
			return strings.ReplaceAll(token, c.Replacement, " ")
		}), err
	}
	return nil, unsupported("decoder", c.Type)
}

func eachToken(change func(i int, token string) string) decodeStep {
	return func(tokens []string) []string {
		for i, token := range tokens {
			tokens[i] = change(i, token)
		}
		return tokens
	}
}

func strip(token, char string, leading, trailing int) string {
	for ; leading > 0 && strings.HasPrefix(token, char); leading-- {
		token = token[len(char):]
	}
	for ; trailing > 0 && strings.HasSuffix(token, char); trailing-- {
		token = token[:len(token)-len(char)]
	}
	return token
}

// joinBytes replaces invalid bytes as Python and Rust do: one U+FFFD for each stray byte,
// and one for each character that starts well but is cut short.
func joinBytes(tokens []string) []string {
	text, _ := unicode.UTF8.NewDecoder().String(strings.Join(tokens, "")) // it replaces, and never fails
	return []string{text}
}

// joinFallbackBytes turns each run of <0xNN> tokens into text. If any of a run is invalid,
// all of its bytes become U+FFFD.
func joinFallbackBytes(tokens []string) []string {
	joined := tokens[:0]
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			for range run {
				joined = append(joined, "\uFFFD")
			}
		} else if len(run) > 0 {
			joined = append(joined, string(run))
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if b, ok := fallbackByte(token); ok {
			run = append(run, b)
			continue
		}
		flush()
		joined = append(joined, token)
	}
	flush()
	return joined
}

// fallbackByte reads a token of the form <0xNN>.
func fallbackByte(token string) (b byte, ok bool) {
	if len(token) != len("<0xNN>") || !strings.HasPrefix(token, "<0x") || token[5] != '>' {
		return 0, false
	}
	value, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(value), err == nil
}
