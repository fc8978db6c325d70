package trace

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strconv"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// A scanner splits a trace file into JSON objects.
//
// Block ids are over 99% of a corpus's bytes, far too many for a general JSON parser. So the
// scanner lifts each "hash_ids" array out as it goes by, and leaves [k] in its place, where
// k is an index into lists. What is left is small, and is checked and parsed in the usual way.
type scanner struct {
	in      *bufio.Reader
	objects *jsontext.Scanner
	tree    prefixTree
	lists   []idList
	runs    []run // the list being read
}

// An idList is one "hash_ids" array, or what is wrong with it.
type idList struct {
	blocks Blocks
	digest uint64
	err    error
}

func newScanner(r io.Reader) *scanner {
	s := &scanner{in: bufio.NewReaderSize(r, 256<<10), tree: prefixTree{}}
	s.objects = jsontext.NewScanner(s.in, maxObject)
	s.objects.OnArray = s.liftIDs
	return s
}

// next returns the next object, which is valid until the next call, and the line that it
// starts on. An object that is cut short or badly formed is returned for its parser to refuse.
func (s *scanner) next() (object []byte, line int, err error) {
	s.lists = s.lists[:0]
	object, line, err = s.objects.Next()
	if err == nil && object[0] != '{' {
		err = fmt.Errorf("want a JSON object, found %q", object)
	}
	return object, line, err
}

func endsWithKey(text []byte, key string) bool {
	text, found := bytes.CutSuffix(bytes.TrimSpace(text), []byte(":"))
	return found && bytes.HasSuffix(bytes.TrimSpace(text), []byte(key))
}

// liftIDs reads the rest of an array, if it is one of ids. It stops at anything that is not
// an id, and leaves that in the object.
func (s *scanner) liftIDs(object []byte) ([]byte, error) {
	if !endsWithKey(object[:len(object)-1], `"hash_ids"`) {
		return object, nil
	}
	p := idParser{runs: s.runs[:0]}
	for !p.done {
		if _, err := s.in.Peek(1); err != nil {
			return object, err
		}
		chunk, _ := s.in.Peek(s.in.Buffered())
		_, _ = s.in.Discard(p.parse(chunk))
		if p.count > maxTokens {
			return object, fmt.Errorf("hash_ids: longer than the limit of %d ids", maxTokens)
		}
	}
	s.runs = p.runs
	object = strconv.AppendInt(object, int64(len(s.lists)), 10)
	object = append(object, bytes.Repeat([]byte("\n"), p.lines)...)
	if p.bad {
		object = append(object, ",0"...) // so that the rest of a fraction still parses
		if c, _ := s.in.Peek(1); !bytes.ContainsAny(c, ".eE") {
			object = object[:len(object)-1]
		}
		s.lists = append(s.lists, idList{err: fmt.Errorf("item %d is not a whole number of at most 64 bits", p.count)})
		return object, nil
	}
	var digest uint64
	for _, r := range p.runs {
		digest = splitmix.Mix(splitmix.Mix(digest, r.first), uint64(r.n))
	}
	s.lists = append(s.lists, idList{blocks: s.tree.add(p.runs), digest: digest})
	return object, nil
}
