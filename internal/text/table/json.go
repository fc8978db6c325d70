package table

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const maxKeys = 1000 // that are considered as names of columns

// objects reads JSON objects that follow each other, are in a list, or are the "data" of pages.
type objects struct {
	*bufio.Scanner
	line, nextLine int
	page           []gjson.Result
	seen           map[string]bool // keys
	paths          []string        // by column; empty until one has been seen
}

func (s *source) startJSON(in io.Reader) (batch, error) {
	o := &objects{Scanner: bufio.NewScanner(in), nextLine: 1, seen: map[string]bool{}, paths: s.names}
	o.Buffer(make([]byte, headSize), maxRow)
	o.Split(o.split)
	var header []string
	s.read = func(to *row) error {
		object, err := o.next()
		if err != nil {
			return err
		}
		to.line = o.line
		// Any row may bring a new key. A column keeps the first that fits it.
		if keys := o.fill(to, object); len(keys) > 0 {
			header = append(header, keys...)
			places, _, _ := s.locate(keys)
			for i, at := range places {
				if at >= 0 && o.paths[i] == "" {
					o.paths[i] = keys[at]
				}
			}
			o.fill(to, object)
		}
		return nil
	}
	sample := s.readBatch()
	if _, _, err := s.locate(header); err != nil && len(sample.rows) > 0 {
		return sample, fmt.Errorf("line %d: %w", sample.rows[0].line, err)
	}
	return sample, nil
}

// fill sets a row's cells, and returns the keys that no earlier object had.
func (o *objects) fill(to *row, object gjson.Result) (fresh []string) {
	clear(to.cells)
	var walk func(prefix string, object gjson.Result, depth int)
	walk = func(prefix string, object gjson.Result, depth int) {
		object.ForEach(func(key, value gjson.Result) bool {
			path := prefix + key.Str
			switch at := slices.Index(o.paths, path); {
			case at >= 0 && path != "" && value.Type != gjson.Null:
				to.cells[at] = value.Raw
				if value.Type == gjson.String {
					to.cells[at] = strings.TrimSpace(value.Str)
				}
			case value.IsObject() && depth < 3:
				walk(path+".", value, depth+1)
			case !o.seen[path] && (len(o.seen) < maxKeys || depth == 0 && len(o.seen) < 2*maxKeys) && len(path) < 200:
				path = strings.Clone(path)
				o.seen[path], fresh = true, append(fresh, path)
			}
			return true
		})
	}
	walk("", object, 0)
	return fresh
}

func (o *objects) next() (gjson.Result, error) {
	for len(o.page) == 0 {
		if !o.Scan() {
			if errors.Is(o.Err(), bufio.ErrTooLong) {
				return gjson.Result{}, fmt.Errorf("line %d: an object is longer than the limit of %d MiB", o.nextLine, maxRow>>20)
			}
			return gjson.Result{}, cmp.Or(o.Err(), io.EOF)
		}
		object := gjson.Parse(o.Text())
		if !object.IsObject() || !gjson.Valid(object.Raw) {
			return object, fmt.Errorf("line %d: want a whole JSON object, found %.40q", o.line, o.Text())
		}
		if !strings.Contains(object.Raw, `"data"`) || !object.Get("data.0").IsObject() {
			return object, nil
		}
		o.page = object.Get("data").Array()
	}
	object := o.page[0]
	o.page = o.page[1:]
	return object, nil
}

// split is a [bufio.SplitFunc] that gives one object, or what stands in its place.
func (o *objects) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	rest := bytes.TrimLeft(data, " \t\r\n,[]")
	size := objectSize(rest)
	if size == 0 && atEOF {
		size = len(rest)
	}
	start := len(data) - len(rest)
	o.line = o.nextLine + bytes.Count(data[:start], []byte("\n"))
	o.nextLine = o.line + bytes.Count(rest[:size], []byte("\n"))
	if size == 0 {
		return start, nil, nil
	}
	return start + size, rest[:size], nil
}

// objectSize returns the length up to the brace that closes the first, or 0.
func objectSize(text []byte) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			for i++; i < len(text) && text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{':
			depth++
		case '}':
			if depth--; depth <= 0 {
				return i + 1
			}
		}
	}
	return 0
}
