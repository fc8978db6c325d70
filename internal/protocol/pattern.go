package protocol

import (
	"bytes"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

const maxPattern = 1024

// A tokenPattern is a token event with its text cut out, and its sequence number if it has one. A
// stream's events mostly differ in nothing else, and one that matches needs a few comparisons and a
// check of those values instead of a parse. It is as valid as the event that the pattern was learned
// from, and means the same.
type tokenPattern struct {
	frame  []byte
	holes  [2]int // where the values go, in order; 0 for none
	text   int    // the hole of the quoted text; 0 if there is no pattern
	part   part
	answer bool
}

// learn makes the pattern from an event that says only that a token came. Its JSON is data.
func (p *tokenPattern) learn(data []byte, e *event) {
	text, number := offsetIn(data, e.text), offsetIn(data, e.sequence)
	if len(data) > maxPattern || text == 0 {
		return
	}
	if cap(p.frame) < len(data) {
		p.frame = make([]byte, 0, wire.WholeLines(len(data)))
	}
	*p = tokenPattern{frame: p.frame[:0], part: e.part, answer: e.answer}
	from := 0
	for i, start := range [...]int{min(text, number), max(text, number)} {
		if start == 0 {
			continue
		}
		p.frame = append(p.frame, data[from:start]...)
		p.holes[i], from = len(p.frame), start+len(e.sequence)
		if start == text {
			p.text, from = len(p.frame), start+len(e.text)
		}
	}
	p.frame = append(p.frame, data[from:]...)
}

// offsetIn returns where a value starts, or 0 if it is no slice of data.
func offsetIn(data, value []byte) int {
	start := cap(data) - cap(value)
	if len(value) == 0 || start <= 0 || start+len(value) > len(data) || &data[start] != &value[0] {
		return 0
	}
	return start
}

// match returns the quoted text if data is the pattern around a string that is not empty, and otherwise nil.
func (p *tokenPattern) match(data []byte) (text []byte) {
	s, from := jsonScanner{in: data}, 0
	for _, hole := range p.holes {
		if hole == 0 {
			continue
		}
		if !bytes.HasPrefix(data[s.pos:], p.frame[from:hole]) {
			return nil
		}
		s.pos, from = s.pos+hole-from, hole
		if hole != p.text {
			s.skipNumber()
		} else if raw, _ := s.quoted(); len(raw) > 0 {
			text = data[s.pos-len(raw)-len(`""`) : s.pos]
		}
	}
	if s.bad || !bytes.Equal(data[s.pos:], p.frame[from:]) {
		return nil
	}
	return text
}
