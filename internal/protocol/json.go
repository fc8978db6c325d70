package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"unicode/utf8"
)

const maxDepth = 64

// A jsonScanner walks JSON once, validating every byte whether it is read or skipped, and
// allocates nothing. To validate with gjson and then query would take several passes over
// each token's event.
//
// After the first fault it is bad and sits at the end of its input, so loops over it end and
// the caller need check only once.
type jsonScanner struct {
	in    []byte
	pos   int
	depth int
	bad   bool
}

func (s *jsonScanner) reject() { s.pos, s.bad = len(s.in), true }

// peek returns the next byte that is not white space, or 0 at the end.
func (s *jsonScanner) peek() byte {
	for uint(s.pos) < uint(len(s.in)) {
		if b := s.in[s.pos]; b > ' ' || !isSpace(b) {
			return b
		}
		s.pos++
	}
	return 0
}

// finish reports whether the input was one valid value.
func (s *jsonScanner) finish() bool {
	s.peek()
	return !s.bad && s.pos == len(s.in)
}

// enter steps into the object or array that open and end delimit, and reports whether it has
// a first item. It takes null for an empty one, and rejects any other value.
func (s *jsonScanner) enter(open, end byte) bool {
	if s.peek() != open {
		s.literal("null")
		return false
	}
	s.pos++
	if s.peek() == end {
		s.pos++
		return false
	}
	s.depth++
	if s.depth > maxDepth {
		s.reject()
	}
	return !s.bad
}

// next follows an item, and reports whether there is another.
func (s *jsonScanner) next(end byte) bool {
	switch s.peek() {
	case ',':
		s.pos++
		return true
	case end:
		s.pos++
		s.depth--
	default:
		s.reject()
	}
	return false
}

// members yields an object's keys. The caller must consume each one's value.
func (s *jsonScanner) members(yield func(key []byte) bool) {
	for more := s.enter('{', '}'); more && yield(s.key()); {
		more = s.next('}')
	}
}

// elements yields once for each of an array's values, which the caller must consume.
func (s *jsonScanner) elements(yield func() bool) {
	for more := s.enter('[', ']'); more && yield(); {
		more = s.next(']')
	}
}

func (s *jsonScanner) key() []byte {
	if rest := s.in[s.pos:]; len(rest) > 0 && rest[0] == '"' { // no spaces and no escapes, as a rule
		if end := plainEnd(rest, 1); end+1 < len(rest) && rest[end] == '"' && rest[end+1] == ':' {
			s.pos += end + 2
			return rest[1:end]
		}
	}
	key, escaped := s.quoted()
	if s.peek() != ':' {
		s.reject()
		return nil
	}
	s.pos++
	if escaped {
		return []byte(unescape(key))
	}
	return key
}

// quoted reads a string, and returns what stands between the quotes.
func (s *jsonScanner) quoted() (raw []byte, escaped bool) {
	if s.peek() == '"' {
		start := s.pos + 1
		for i := plainEnd(s.in, start); i < len(s.in); i = plainEnd(s.in, i) {
			if s.in[i] == '"' {
				s.pos = i + 1
				return s.in[start:i], escaped
			}
			n := escapeLen(s.in[i:])
			if n == 0 {
				break
			}
			i, escaped = i+n, true
		}
	}
	s.reject()
	return nil, false
}

// plainEnd returns the index of the first quote, backslash or control character from i on,
// or len(in). It tests eight bytes at a time.
func plainEnd(in []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(in); i += 8 {
		word := binary.LittleEndian.Uint64(in[i : i+8])
		// Flipping bit 1 moves the quote next to the control characters, so one test finds both.
		quoteOrControl := (word ^ ones*2) - ones*0x21
		backslash := (word ^ ones*'\\') - ones
		if found := (quoteOrControl | backslash) &^ word & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(in) && in[i] >= ' ' && in[i] != '"' && in[i] != '\\' {
		i++
	}
	return i
}

// escapeLen returns the length of the escape sequence that starts p, or 0 if none does.
func escapeLen(p []byte) int {
	if len(p) < 2 || p[0] != '\\' {
		return 0
	}
	switch p[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	case 'u':
		for i := 2; i < len(p); i++ {
			if !isDigit(p[i]) && p[i]|0x20-'a' >= 6 {
				break
			}
			if i == 5 {
				return 6
			}
		}
	}
	return 0
}

// unescape decodes what stands between a string's quotes. Broken characters become U+FFFD.
func unescape(raw []byte) string {
	var text string
	plain := bytes.IndexByte(raw, '\\') < 0 && utf8.Valid(raw)
	if plain || json.Unmarshal([]byte(`"`+string(raw)+`"`), &text) != nil {
		return string(raw) // or it was cut in the middle of an escape
	}
	return text
}

// text reads a string or null. It returns the string with its escapes as they are, or nil.
func (s *jsonScanner) text() []byte {
	if s.peek() != '"' {
		s.literal("null")
		return nil
	}
	raw, _ := s.quoted()
	return raw
}

// skip reads any value, and returns its bytes.
func (s *jsonScanner) skip() []byte {
	first := s.peek()
	start := s.pos
	switch first {
	case '"':
		s.quoted()
	case '{':
		for range s.members {
			s.skip()
		}
	case '[':
		for range s.elements {
			s.skip()
		}
	case 'n':
		s.literal("null")
	case 't':
		s.literal("true")
	case 'f':
		s.literal("false")
	default:
		s.skipNumber()
	}
	return s.in[start:s.pos]
}

func (s *jsonScanner) literal(word string) {
	if rest := s.in[s.pos:]; len(rest) >= len(word) && string(rest[:len(word)]) == word {
		s.pos += len(word)
	} else {
		s.reject()
	}
}

func (s *jsonScanner) skipNumber() {
	s.take('-')
	if !s.take('0') {
		s.digits()
	}
	if s.take('.') {
		s.digits()
	}
	if s.take('e') || s.take('E') {
		_ = s.take('+') || s.take('-')
		s.digits()
	}
}

func (s *jsonScanner) take(b byte) bool {
	if s.pos < len(s.in) && s.in[s.pos] == b {
		s.pos++
		return true
	}
	return false
}

func (s *jsonScanner) digits() {
	i := s.pos
	for i < len(s.in) && isDigit(s.in[i]) {
		i++
	}
	if i == s.pos {
		s.reject()
		return
	}
	s.pos = i
}

// number reads any value, and reports whether it is a finite number that is not negative.
func (s *jsonScanner) number() (float64, bool) {
	raw := s.skip()
	if s.bad || !isDigit(raw[0]) {
		return 0, false
	}
	if whole, ok := smallInt(raw); ok {
		return float64(whole), true
	}
	value, err := strconv.ParseFloat(string(raw), 64)
	return value, err == nil
}

func smallInt(raw []byte) (n int, ok bool) {
	for _, b := range raw {
		if !isDigit(b) {
			return 0, false
		}
		n = n*10 + int(b-'0')
	}
	return n, len(raw) < 10
}

// count reads any value, and stores it in n if it can be a number of tokens.
func (s *jsonScanner) count(n *int) {
	if value, ok := s.number(); ok && value <= math.MaxInt32 && value == math.Trunc(value) {
		*n = int(value)
	}
}

// object reports whether an object comes next. If not, it skips the value that does.
func (s *jsonScanner) object() bool {
	if s.peek() == '{' {
		return true
	}
	s.skip()
	return false
}

// member reads any value. If it is an object, it returns the value of a member with one of the names.
func member(s *jsonScanner, names ...string) (value []byte) {
	if s.object() {
		for key := range s.members {
			if raw := s.skip(); !s.bad && !isUnset(raw) && slices.Contains(names, string(key)) {
				value = raw
			}
		}
	}
	return value
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\r' || b == '\t' }
func isDigit(b byte) bool { return b-'0' < 10 }

// isUnset reports whether a JSON value is one of the ways in which servers write "none".
func isUnset(raw []byte) bool {
	switch string(raw) {
	case "null", "false", `""`, "{}", "[]":
		return true
	}
	return false
}
