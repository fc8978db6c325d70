// Package pattern matches the regular expressions that tokenizers split text with.
//
// They are written for Oniguruma. Package regexp lacks their lookahead, their class
// intersection and their version of Unicode, and matching with it takes several times as
// long as the rest of encoding. Here a pattern becomes a deterministic automaton, which
// costs two table look-ups a character and picks the match that backtracking would.
// Syntax whose meaning it cannot reproduce is an error.
package pattern

import (
	"errors"
	"regexp/syntax"
	"unicode/utf8"
)

// Real patterns stay below a tenth of each limit.
const (
	maxSource  = 8 << 10 // bytes
	maxSize    = 1000    // characters to match, with counted repeats written out
	maxStates  = 1000
	maxClasses = 256
)

var errTooComplex = errors.New("it is too complex")

// A Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	classOf []uint8 // by code point; the pattern cannot tell members of a class apart
	// steps has a row for each state, with a column for each class and a last one for the
	// end of the text. A state is the offset of its row: 0 is dead and width is the start.
	steps []step
	width int
}

// A step holds the next state and, in its lowest bit, whether a match ends before the
// character just read. Reporting a match one character late is what allows lookahead.
type step uint32

func (s step) state() int    { return int(s >> 1) }
func (s step) matched() bool { return s&1 != 0 }

// Compile parses an expression, which must not match empty text.
func Compile(source string) (*Pattern, error) {
	if len(source) > maxSource {
		return nil, errTooComplex
	}
	p := parser{rest: source}
	tree, err := p.parse()
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	return determinize(program, p.sets, p.lookaheads)
}

// Find returns the bounds of the leftmost match. If there is none, both are len(text).
func (p *Pattern) Find(text string) (start, end int) {
	for start < len(text) {
		if length := p.matchLength(text[start:]); length > 0 {
			return start, start + length
		}
		start++
		for start < len(text) && !utf8.RuneStart(text[start]) {
			start++
		}
	}
	return start, start
}

// matchLength returns the length of the match at the start of text, or 0.
func (p *Pattern) matchLength(text string) (length int) {
	state := p.width
	for i, r := range text {
		next := p.steps[state+int(p.classOf[r])]
		if next.matched() {
			length = i
		}
		if state = next.state(); state == 0 {
			return length
		}
	}
	if p.steps[state+p.width-1].matched() {
		return len(text)
	}
	return length
}
