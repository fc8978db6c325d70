package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

const maxKeys = 1000 // that are considered as names of columns

// objects reads JSON objects that follow each other, are in a list, or are the "data" of pages.
type objects struct {
	scanner *jsontext.Scanner
	line    int
	page    []gjson.Result
	seen    map[string]bool // keys
	paths   []string        // by column; empty until one has been seen
}

func (s *source) startJSON(in *bufio.Reader) (batch, error) {
	o := &objects{scanner: jsontext.NewScanner(in, maxRow), seen: map[string]bool{}, paths: s.names}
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
		text, line, err := o.scanner.Next()
		switch {
		case errors.Is(err, jsontext.ErrOpenArray): // a log may still be growing
			return gjson.Result{}, io.EOF
		case errors.Is(err, jsontext.ErrLimit):
			return gjson.Result{}, fmt.Errorf("line %d: %w", line, err)
		case err != nil:
			return gjson.Result{}, err
		case text[0] != '{' || !gjson.ValidBytes(text):
			return gjson.Result{}, fmt.Errorf("line %d: want a whole JSON object, found %.40q", line, text)
		}
		o.line = line
		object := gjson.ParseBytes(text)
		// A search is quickest for text that starts with a rare byte, which a quote is not.
		if !strings.Contains(object.Raw, `data"`) || !object.Get("data.0").IsObject() {
			return object, nil
		}
		o.page = object.Get("data").Array()
	}
	object := o.page[0]
	o.page = o.page[1:]
	return object, nil
}
