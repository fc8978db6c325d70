package jsontext

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

// The faults that a [Scanner] finds. Any other error is its reader's.
var (
	ErrOpenArray = errors.New("the file ends inside an array")
	ErrLimit     = errors.New("an object is never closed, or is past the limit")
)

// maxDepth is encoding/json's. A parser that recurses could run out of stack without one.
const maxDepth = 10_000

// A Scanner splits text into JSON objects, which may follow each other or be in arrays.
// It holds one object at a time, and leaves the syntax inside it for the caller to check.
type Scanner struct {
	// OnArray, if set, is called when the object so far ends with an opening bracket. It may read
	// on from the scanner's reader, and returns the object with what stands for the text that it read.
	OnArray func(object []byte) ([]byte, error)

	in                  *bufio.Reader
	limit, line         int
	inArray, afterArray bool
	object              []byte
}

// NewScanner returns a scanner for objects of up to limit bytes.
func NewScanner(in *bufio.Reader, limit int) *Scanner {
	return &Scanner{in: in, limit: limit, line: 1}
}

// Next returns the next object and the line that it starts on, or io.EOF. The text is valid until
// the next call. It may be an object that is cut short, or the start of something that is no object,
// and the caller must then stop.
func (s *Scanner) Next() (text []byte, line int, err error) {
	first, err := s.skipSeparators()
	if err != nil {
		return nil, s.line, err
	}
	s.object = append(s.object[:0], first)
	if first != '{' {
		rest, _ := s.in.Peek(20) // there may be less
		return append(s.object, rest...), s.line, nil
	}
	if err := s.readObject(); err != nil && !errors.Is(err, io.EOF) {
		return nil, s.line, err
	}
	line = s.line
	s.line += bytes.Count(s.object, []byte("\n"))
	return s.object, line, nil
}

// AfterArray reports whether an array has ended before the latest object.
func (s *Scanner) AfterArray() bool { return s.afterArray }

// skipSeparators returns the first byte of the next value.
func (s *Scanner) skipSeparators() (byte, error) {
	for {
		c, err := s.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && s.inArray:
			return 0, ErrOpenArray
		case err != nil:
			return 0, err
		case c == '\n':
			s.line++
		case c == '[' && !s.inArray:
			s.inArray = true
		case c == ']' && s.inArray:
			s.inArray, s.afterArray = false, true
		case c != ',' && c != ' ' && c != '\t' && c != '\r':
			return c, nil
		}
	}
}

func (s *Scanner) readObject() error {
	at := position{braces: 1}
	for at.braces > 0 {
		if _, err := s.in.Peek(1); err != nil {
			return err
		}
		chunk, _ := s.in.Peek(s.in.Buffered())
		taken := at.advance(chunk)
		s.object = append(s.object, chunk[:taken]...)
		_, _ = s.in.Discard(taken) // they are buffered

		switch {
		case len(s.object) > s.limit:
			return fmt.Errorf("%w of %d MiB", ErrLimit, s.limit>>20)
		case at.braces+at.brackets > maxDepth:
			return fmt.Errorf("%w of %d levels", ErrLimit, maxDepth)
		case s.OnArray != nil && !at.inString && s.object[len(s.object)-1] == '[':
			var err error
			if s.object, err = s.OnArray(s.object); err != nil {
				return err
			}
		}
	}
	return nil
}

// A position is how far inside an object the text so far has led.
type position struct {
	braces, brackets  int
	inString, escaped bool
}

// matters has the bytes that can change a position. Passing over the rest is most of the work.
var matters = [256]bool{'\n': true, '"': true, '\\': true, '[': true, ']': true, '{': true, '}': true}

// advance returns how much of text it took. It stops after each opening brace or bracket, and at
// the object's end. A line break in a string is taken for that end, since the line was cut short.
func (p *position) advance(text []byte) int {
	for i, c := range text {
		if !matters[c] && !p.escaped {
			continue
		}
		switch {
		case p.inString && c == '\n':
			p.braces = 0
			return i + 1
		case p.escaped:
			p.escaped = false
		case p.inString:
			p.inString, p.escaped = c != '"', c == '\\'
		case c == '"':
			p.inString = true
		case c == '[':
			p.brackets++
			return i + 1
		case c == ']':
			p.brackets--
		case c == '{':
			p.braces++
			return i + 1
		case c == '}':
			p.braces--
			if p.braces == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}
