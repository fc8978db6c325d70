package trace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
)

// A scanner splits a file into JSON objects, which may follow each other or be one array.
//
// Block ids are over 99% of a corpus's bytes, far too many for a general JSON parser. So the
// scanner lifts each "hash_ids" array out as it goes by, and leaves [k] in its place, where
// k is an index into lists. What is left is small, and is checked and parsed in the usual way.
type scanner struct {
	in      *bufio.Reader
	line    int
	inArray bool
	tree    prefixTree

	object []byte
	lists  []idList
	runs   []run // the list being read
}

// An idList is one "hash_ids" array, or what is wrong with it.
type idList struct {
	blocks Blocks
	digest uint64
	err    error
}

func newScanner(r io.Reader) *scanner {
	return &scanner{in: bufio.NewReaderSize(r, 256<<10), line: 1, tree: prefixTree{}}
}

// next returns the next object, which is valid until the next call, and the line that it
// starts on. An object that is cut short or badly formed is returned for its parser to refuse.
func (s *scanner) next() (object []byte, line int, err error) {
	if err := s.skipToObject(); err != nil {
		return nil, s.line, err
	}
	line, s.object, s.lists = s.line, append(s.object[:0], '{'), s.lists[:0]
	err = s.readObject()
	s.line += bytes.Count(s.object, []byte("\n"))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return s.object, line, err
}

func (s *scanner) skipToObject() error {
	for {
		c, err := s.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && s.inArray:
			return errors.New("the file ends inside an array: it may have been cut short")
		case err != nil:
			return err
		case c == '{':
			return nil
		case c == '\n':
			s.line++
		case c == '[' && !s.inArray, c == ']' && s.inArray:
			s.inArray = !s.inArray
		case c == ',' && s.inArray, isSpace(c):
		default:
			rest, _ := s.in.Peek(20)
			return fmt.Errorf("want a JSON object, found %q", append([]byte{c}, rest...))
		}
	}
}

func (s *scanner) readObject() error {
	var inString, escaped bool
	for depth := 1; depth > 0; {
		c, err := s.in.ReadByte()
		if err != nil {
			return err
		}
		if len(s.object) >= maxObject {
			return fmt.Errorf("one object is larger than the limit of %d MiB, not counting block ids", maxObject>>20)
		}
		s.object = append(s.object, c)
		switch {
		case inString && c == '\n':
			return nil
		case inString:
			inString, escaped = escaped || c != '"', !escaped && c == '\\'
		case c == '"':
			inString = true
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == '[' && endsWithKey(s.object[:len(s.object)-1], `"hash_ids"`):
			if err := s.liftIDs(); err != nil {
				return err
			}
		}
	}
	return nil
}

func endsWithKey(text []byte, key string) bool {
	text, found := bytes.CutSuffix(bytes.TrimSpace(text), []byte(":"))
	return found && bytes.HasSuffix(bytes.TrimSpace(text), []byte(key))
}

// liftIDs reads the rest of an array of ids. It stops at anything that is not an id, and
// leaves that in the object.
func (s *scanner) liftIDs() error {
	p := idParser{runs: s.runs[:0]}
	for !p.done {
		if _, err := s.in.Peek(1); err != nil {
			return err
		}
		chunk, _ := s.in.Peek(s.in.Buffered())
		_, _ = s.in.Discard(p.parse(chunk))
		if p.count > maxTokens {
			return fmt.Errorf("hash_ids: longer than the limit of %d ids", maxTokens)
		}
	}
	s.runs = p.runs
	s.object = strconv.AppendInt(s.object, int64(len(s.lists)), 10)
	s.object = append(s.object, bytes.Repeat([]byte("\n"), p.lines)...)
	if p.bad {
		s.object = append(s.object, ",0"...) // so that the rest of a fraction still parses
		if c, _ := s.in.Peek(1); !bytes.ContainsAny(c, ".eE") {
			s.object = s.object[:len(s.object)-1]
		}
		s.lists = append(s.lists, idList{err: fmt.Errorf("item %d is not a whole number of at most 64 bits", p.count)})
		return nil
	}
	var digest uint64
	for _, r := range p.runs {
		digest = splitmix.Mix(splitmix.Mix(digest, r.first), uint64(r.n))
	}
	s.lists = append(s.lists, idList{blocks: s.tree.add(p.runs), digest: digest})
	return nil
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }
