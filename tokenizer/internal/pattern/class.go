package pattern

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// character parses anything that matches exactly one character.
func (p *parser) character() charset {
	switch {
	case p.take("["):
		return p.class()
	case p.take("."):
		return single('\n').complement()
	case strings.IndexAny(p.rest, "^$?*+{()|") == 0:
		p.fail("%.1q is not supported where it stands", p.rest)
	}
	if set, ok := p.namedSet(); ok {
		return set
	}
	r := p.literal()
	return p.between(r, r)
}

// class parses what follows a "[".
func (p *parser) class() charset {
	negated := p.take("^")
	set := p.members()
	for p.take("&&") {
		set = set.intersect(p.members())
	}
	p.expect("]")
	if negated {
		return set.complement()
	}
	return set
}

func (p *parser) members() charset {
	var sets []charset
	for p.rest != "" && p.rest[0] != ']' && !strings.HasPrefix(p.rest, "&&") {
		sets = append(sets, p.member())
	}
	if sets == nil {
		p.fail("an empty class is not supported")
	}
	return union(sets...)
}

func (p *parser) member() charset {
	if p.take("[:") {
		p.fail("POSIX classes are not supported")
	}
	if p.take("[") {
		return p.class()
	}
	if set, ok := p.namedSet(); ok {
		return set
	}
	lo := p.literal()
	if strings.HasPrefix(p.rest, "-]") || !p.take("-") {
		return p.between(lo, lo)
	}
	return p.between(lo, p.literal())
}

// between returns the characters from lo to hi, in both cases where case is ignored.
func (p *parser) between(lo, hi rune) charset {
	set := charset{{lo, hi}}
	switch {
	case hi < lo:
		p.fail("the range %q-%q is out of order", lo, hi)
	case p.ignoreCase && hi >= utf8.RuneSelf && (lo < hi || unicode.IsLetter(lo)):
		p.fail("ignoring the case of %q is not supported", hi)
	case p.ignoreCase:
		for r := lo; r <= hi; r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				set = append(set, span{other, other})
			}
		}
	}
	return union(set)
}

var (
	namedSet  = regexp.MustCompile(`^\\(?:[sSdD]|[pP]\{(\w+)\})`)
	codePoint = regexp.MustCompile(`^(?:x\{([[:xdigit:]]{1,6})\}|x([0-7][[:xdigit:]])|u([[:xdigit:]]{4}))`)
	controls  = map[rune]rune{'t': '\t', 'n': '\n', 'v': '\v', 'f': '\f', 'r': '\r'}
)

// namedSet parses \s, \d, \p{…} or the opposite of one, if that comes next.
func (p *parser) namedSet() (set charset, ok bool) {
	match := namedSet.FindStringSubmatch(p.rest)
	if match == nil {
		return nil, false
	}
	p.take(match[0])
	letter := rune(match[0][1])
	switch unicode.ToLower(letter) {
	case 's':
		set = whitespace
	case 'd':
		set = categories()["Nd"]
	default:
		if set, ok = property(match[1]); !ok || p.ignoreCase {
			p.fail("%s is not supported", match[0])
		}
	}
	if unicode.IsUpper(letter) {
		return set.complement(), true
	}
	return set, true
}

func (p *parser) literal() rune {
	if !p.take(`\`) {
		return p.next()
	}
	if match := codePoint.FindStringSubmatch(p.rest); match != nil {
		p.take(match[0])
		code, _ := strconv.ParseInt(match[1]+match[2]+match[3], 16, 32) // at most six hex digits
		if code > unicode.MaxRune {
			p.fail(`\%s is not a character`, match[0])
		}
		return rune(code)
	}
	r := p.next()
	if control, ok := controls[r]; ok {
		return control
	}
	if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		p.fail(`\%c is not supported`, r)
	}
	return r
}
