package pattern

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A parser reads Oniguruma's syntax into a tree for regexp/syntax to compile. That package
// has no lookahead, so capture group n, always empty, stands for lookaheads[n-1].
type parser struct {
	rest       string
	ignoreCase bool
	sets       []charset // every set that the pattern tests
	lookaheads []lookahead
	size       int // characters in the pattern once counted repeats are written out
	err        error
}

// A lookahead holds when the next character is in set or, if atEnd, when there is none.
type lookahead struct {
	set   charset
	atEnd bool
}

// fail records the first error and ends the parse.
func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

func (p *parser) take(prefix string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, prefix)
	return ok
}

func (p *parser) expect(text string) {
	if !p.take(text) {
		p.fail("missing %q", text)
	}
}

func (p *parser) next() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	if size == 0 {
		p.fail("it ends too early")
	}
	p.rest = p.rest[size:]
	return r
}

func (p *parser) parse() (*syntax.Regexp, error) {
	tree := p.alternatives()
	if p.rest != "" {
		return nil, errors.New(`unmatched ")"`)
	}
	return tree, p.err
}

func node(op syntax.Op, sub ...*syntax.Regexp) *syntax.Regexp {
	return &syntax.Regexp{Op: op, Sub: sub}
}

func (p *parser) alternatives() *syntax.Regexp {
	tree := node(syntax.OpAlternate, p.sequence())
	for p.take("|") {
		tree.Sub = append(tree.Sub, p.sequence())
	}
	return tree
}

func (p *parser) sequence() *syntax.Regexp {
	tree := node(syntax.OpConcat)
	for p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' {
		tree.Sub = append(tree.Sub, p.term())
	}
	return tree
}

func (p *parser) term() *syntax.Regexp {
	switch {
	case p.take("(?!"):
		return p.assert(lookahead{p.lookaheadSet().complement(), true})
	case p.take("(?="):
		return p.assert(lookahead{p.lookaheadSet(), false})
	case p.take("$"):
		return p.assert(lookahead{single('\n'), true})
	case p.take("("):
		tree, _ := p.quantify(p.group())
		return tree
	}
	return p.repeatSet(p.character())
}

func (p *parser) lookaheadSet() charset {
	set := p.character()
	if !p.take(")") {
		p.fail("a lookahead of more than one character is not supported")
	}
	return set
}

func (p *parser) assert(ahead lookahead) *syntax.Regexp {
	p.sets = append(p.sets, ahead.set)
	p.lookaheads = append(p.lookaheads, ahead)
	marker := node(syntax.OpCapture, node(syntax.OpEmptyMatch))
	marker.Cap = len(p.lookaheads)
	return marker
}

func (p *parser) group() *syntax.Regexp {
	defer func(outside bool) { p.ignoreCase = outside }(p.ignoreCase)
	switch {
	case p.take("?i:"):
		p.ignoreCase = true
	case p.take("?:"):
	case strings.HasPrefix(p.rest, "?"):
		p.fail("the group %.4q is not supported", "("+p.rest)
	}
	tree := p.alternatives()
	p.expect(")")
	return tree
}

var (
	quantifiers = map[string]syntax.Op{"?": syntax.OpQuest, "*": syntax.OpStar, "+": syntax.OpPlus}
	counted     = regexp.MustCompile(`^\{(\d+)(,(\d*))?\}`)
)

// quantify applies a following ?, * or + to tree, and reports whether there was one.
func (p *parser) quantify(tree *syntax.Regexp) (*syntax.Regexp, bool) {
	for sign, op := range quantifiers {
		if p.take(sign) {
			return node(op, tree), true
		}
	}
	return tree, false
}

func (p *parser) repeatSet(set charset) *syntax.Regexp {
	p.sets = append(p.sets, set)
	p.grow(1)
	class := &syntax.Regexp{Op: syntax.OpCharClass, Rune: set.bounds()}
	if count := counted.FindStringSubmatch(p.rest); count != nil {
		p.take(count[0])
		return p.repeatCount(class, count[1], count[3], count[2] != "")
	}
	tree, repeated := p.quantify(class)
	switch {
	case repeated && p.take("?"):
		tree.Flags = syntax.NonGreedy
	case repeated && p.take("+"): // possessive: it stops short only where the set does
		stop := p.assert(lookahead{set.complement(), true})
		if tree.Op == syntax.OpQuest {
			return node(syntax.OpAlternate, class, stop)
		}
		return node(syntax.OpConcat, tree, stop)
	}
	return tree
}

func (p *parser) repeatCount(class *syntax.Regexp, least, most string, isRange bool) *syntax.Regexp {
	tree := node(syntax.OpRepeat, class)
	tree.Min = p.count(least)
	switch {
	case !isRange:
		tree.Max = tree.Min
	case most == "":
		tree.Max = -1
	default:
		if tree.Max = p.count(most); tree.Max < tree.Min {
			p.fail("the count {%s,%s} is out of order", least, most)
		}
	}
	return tree
}

func (p *parser) count(digits string) int {
	n, _ := strconv.ParseInt(digits, 10, 16) // saturates, and grow refuses that much
	p.grow(int(n))
	return int(n)
}

func (p *parser) grow(characters int) {
	if p.size += characters; p.size > maxSize {
		p.fail("%w", errTooComplex)
	}
}
