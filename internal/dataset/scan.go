package dataset

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/files"
)

const (
	maxFile  = 8 << 30
	maxEntry = 256 << 20
)

var errLongEntry = fmt.Errorf("the entry is larger than the limit of %d MiB", maxEntry>>20)

func lineError(path string, line int, err error) error {
	return fmt.Errorf("%s: line %d: %w", path, line, err)
}

// Scan visits each value of a JSON Lines file, or each element of a file that is one array.
// It adds the file and the line to any error that visit returns.
func Scan(path string, visit func(line int, value gjson.Result) error) error {
	file, err := files.Open(path, maxFile)
	if err != nil {
		return err
	}
	defer file.Close()
	s := scanner{path: path, lines: lineCounter{text: file, line: 1}}
	s.decoder = json.NewDecoder(&s.lines)

	s.decoder.More() // fills the buffer
	if first, _ := s.peek(); first != '[' {
		return s.visitAll(visit, io.EOF)
	}
	_, _ = s.decoder.Token() // the bracket just seen
	if err := s.visitAll(visit, nil); err != nil {
		return err
	}
	if _, err := s.decoder.Token(); !errors.Is(err, io.EOF) {
		return lineError(path, s.lines.at(s.decoder.InputOffset()), errors.New("more follows the array"))
	}
	return nil
}

type scanner struct {
	path    string
	lines   lineCounter
	decoder *json.Decoder
}

// visitAll reads values up to their end, at which the decoder must return wantEnd.
func (s *scanner) visitAll(visit func(int, gjson.Result) error, wantEnd error) error {
	var raw json.RawMessage
	for s.decoder.More() {
		if err := s.decoder.Decode(&raw); err != nil {
			return s.explain(err)
		}
		line := s.lines.at(s.decoder.InputOffset() - int64(len(raw)))
		s.lines.entryEnd = s.decoder.InputOffset()
		if !utf8.Valid(raw) {
			return lineError(s.path, line, errors.New("the text is not UTF-8: save the file as UTF-8"))
		}
		if err := visit(line, gjson.ParseBytes(raw)); err != nil {
			return lineError(s.path, line, err)
		}
	}
	if _, err := s.decoder.Token(); !errors.Is(err, wantEnd) {
		return s.explain(err)
	}
	return nil
}

// peek returns the next byte that is not white space, and its offset.
func (s *scanner) peek() (byte, int64) {
	rest := bufio.NewReader(s.decoder.Buffered())
	for offset := s.decoder.InputOffset(); ; offset++ {
		if c, err := rest.ReadByte(); err != nil || c > ' ' {
			return c, offset
		}
	}
}

// explain blames the line on which the entry starts: one that is cut short is noticed later.
func (s *scanner) explain(err error) error {
	_, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case isSyntax:
		err = fmt.Errorf("not valid JSON: %w", err)
	case errors.Is(err, errLongEntry):
	case s.lines.failure != nil:
		return s.lines.failure
	default:
		err = errors.New("not valid JSON: the file ends too early")
	}
	_, offset := s.peek()
	return lineError(s.path, s.lines.at(offset), err)
}

// A lineCounter turns offsets into line numbers, for a decoder that reads ahead.
type lineCounter struct {
	text           io.Reader
	failure        error
	read, entryEnd int64
	line           int
	breaks         []int64 // the offsets of the line ends that line does not count yet
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.read-c.entryEnd > maxEntry {
		return 0, errLongEntry
	}
	n, err := c.text.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		c.failure = err
	}
	for line := range bytes.Lines(p[:n]) {
		c.read += int64(len(line))
		if line[len(line)-1] == '\n' {
			c.breaks = append(c.breaks, c.read-1)
		}
	}
	return n, err
}

// at must be asked in increasing order.
func (c *lineCounter) at(offset int64) int {
	for len(c.breaks) > 0 && c.breaks[0] < offset {
		c.breaks = c.breaks[1:]
		c.line++
	}
	return c.line
}
