package protocol

import (
	"bytes"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

const maxPattern = 1024

// A tokenPattern is a token event with its text cut out. A stream's events mostly differ in nothing
// else, and one that matches needs two comparisons and a check of its text instead of a parse.
// It is as valid as the event that the pattern was learned from, and means the same.
type tokenPattern struct {
	frame  []byte
	hole   int // where the quoted text goes; 0 if there is no pattern
	part   part
	answer bool
}

// learn makes the pattern from an event that says only that a token came. Its JSON is data.
func (p *tokenPattern) learn(data []byte, e *event) {
	start := cap(data) - cap(e.text) // the text is a slice of data
	end := start + len(e.text)
	if len(data) > maxPattern || start <= 0 || end > len(data) || &data[start] != &e.text[0] {
		return
	}
	if cap(p.frame) < len(data) {
		p.frame = make([]byte, 0, wire.WholeLines(len(data)))
	}
	p.frame = append(p.frame[:0], data[:start]...)
	p.frame = append(p.frame, data[end:]...)
	p.hole, p.part, p.answer = start, e.part, e.answer
}

// text returns the quoted text of an event that matches.
func (p *tokenPattern) text(data []byte) []byte { return data[p.hole : p.hole+len(data)-len(p.frame)] }

// matches reports whether data is the pattern around a string that is not empty.
func (p *tokenPattern) matches(data []byte) bool {
	size := len(data) - len(p.frame)
	if p.hole == 0 || size <= len(`""`) {
		return false
	}
	end := p.hole + size
	if !bytes.Equal(data[:p.hole], p.frame[:p.hole]) || !bytes.Equal(data[end:], p.frame[p.hole:]) {
		return false
	}
	text := jsonScanner{in: data, pos: p.hole}
	raw, _ := text.quoted()
	return len(raw) > 0 && !text.bad && text.pos == end
}
