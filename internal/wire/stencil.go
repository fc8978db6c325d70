package wire

import "bytes"

const maxStencil = 1024

// A stencil is a token event with its text cut out. A stream's events mostly differ in nothing
// else, and one that fits needs two comparisons and a check of its text instead of a parse.
// It is as valid as the event that the stencil was cut from, and means the same.
type stencil struct {
	frame  []byte
	hole   int // where the quoted text goes; 0 if there is no stencil
	answer bool
}

// cut makes the stencil from a parsed event, unless that says more than that a token came.
func (s *stencil) cut(data []byte, e *event) {
	counts := e.usage != noUsage || e.timings != noTimings || e.acceptLength != 0
	if e.textEnd == 0 || e.finish != nil || e.failed || counts || len(data) > maxStencil {
		return
	}
	if cap(s.frame) < len(data) {
		s.frame = make([]byte, 0, len(data))
	}
	s.frame = append(append(s.frame[:0], data[:e.textStart]...), data[e.textEnd:]...)
	s.hole, s.answer = e.textStart, e.answer
}

// fits reports whether data is the stencil around a string that is not empty.
func (s *stencil) fits(data []byte) bool {
	size := len(data) - len(s.frame)
	if s.hole == 0 || size <= len(`""`) {
		return false
	}
	end := s.hole + size
	if !bytes.Equal(data[:s.hole], s.frame[:s.hole]) || !bytes.Equal(data[end:], s.frame[s.hole:]) {
		return false
	}
	text := scanner{in: data, pos: s.hole}
	raw, _ := text.quoted()
	return len(raw) > 0 && !text.bad && text.pos == end
}
