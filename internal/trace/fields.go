package trace

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
)

// An object reads the fields of one JSON object. The first fault found in it, or in any
// object inside it, is kept in the document; reads after that return harmless values.
type object struct {
	doc    *document
	path   string // such as "requests[3]."
	fields map[string]gjson.Result
}

type document struct {
	lists  []idList
	digest uint64
	err    error

	// These are sums over the requests that have ids: their ids, and the blocks that their
	// lengths need with and without a partial last one.
	ids, blocks, wholeBlocks int
}

// parse checks an object's syntax, given the line that it starts on, and returns the line of any error.
func parse(text []byte, line int, lists []idList) (object, int, error) {
	if !json.Valid(text) {
		err := json.Unmarshal(text, new(json.RawMessage))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
		}
		return object{}, line, fmt.Errorf("%sinvalid JSON: %w", pathOfFault(text), err)
	}
	return object{doc: &document{lists: lists}, fields: gjson.ParseBytes(text).Map()}, line, nil
}

// pathOfFault returns where JSON stops being valid, such as "requests[3].in: ".
func pathOfFault(text []byte) string {
	tokens := json.NewDecoder(bytes.NewReader(text))
	var walk func(path string, depth int) (string, bool)
	walk = func(path string, depth int) (string, bool) {
		token, err := tokens.Token()
		if _, nested := token.(json.Delim); !nested || depth > 16 {
			return path, err == nil && !nested
		}
		inner := path
		for i := 0; tokens.More(); i++ {
			if token == json.Delim('{') {
				key, err := tokens.Token()
				if err != nil {
					return inner, false
				}
				inner = fmt.Sprintf("%s.%.40s", path, key)
			} else if !strings.HasSuffix(path, ".hash_ids") {
				inner = fmt.Sprintf("%s[%d]", path, i)
			}
			if fault, ok := walk(inner, depth+1); !ok {
				return fault, false
			}
		}
		_, err = tokens.Token()
		return inner, err == nil
	}
	if path, _ := walk("", 0); path != "" {
		return strings.Trim(fmt.Sprintf("%q", path[1:]), `"`) + ": "
	}
	return ""
}

func (o object) has(key string) bool { return o.fields[key].Type != gjson.Null }

func (o object) fail(key, format string, args ...any) {
	if o.doc.err == nil {
		o.doc.err = fmt.Errorf("%s%s: %s", o.path, key, fmt.Sprintf(format, args...))
	}
}

// want returns a field, after failing unless ok.
func (o object) want(key string, ok bool, what string) gjson.Result {
	field := o.fields[key]
	switch {
	case ok:
		return field
	case !field.Exists():
		o.fail(key, "missing; want %s", what)
	case field.Type == gjson.String:
		o.fail(key, "want %s, found the string %.40q", what, field.Str)
	case field.IsArray():
		o.fail(key, "want %s, found an array", what)
	case field.IsObject():
		o.fail(key, "want %s, found an object", what)
	default:
		o.fail(key, "want %s, found %.40s", what, field.Raw)
	}
	return gjson.Result{}
}

func (o object) text(key string) string {
	text := strings.Clone(o.want(key, o.fields[key].Type == gjson.String, "a string").Str)
	o.doc.noteText(text)
	return text
}

// name reads an identifier, which some recorders write as a number.
func (o object) name(key string) string {
	field := o.fields[key]
	name := o.want(key, field.Type == gjson.Number || field.Str != "", "a name").String()
	o.doc.noteText(name)
	return strings.Clone(name)
}

var wantCount = [...]string{
	fmt.Sprintf("a whole number from 0 to %d", maxTokens),
	fmt.Sprintf("a whole number from 1 to %d", maxTokens),
}

// count reads a number of tokens. The least allowed is 0 or 1.
func (o object) count(key string, least int) int {
	field := o.fields[key]
	ok := field.Type == gjson.Number && field.Num == math.Trunc(field.Num) && field.Num >= float64(least) && field.Num <= maxTokens
	n := max(int(o.want(key, ok, wantCount[least]).Num), least)
	o.doc.note(uint64(n))
	return n
}

// instant reads a time that is not negative.
func (o object) instant(key string, unit time.Duration) time.Duration {
	o.want(key, o.fields[key].Num >= 0, "a time that is not negative")
	return o.span(key, unit)
}

// span reads a length of time. Recorders' clocks can step back, so a negative one is zero.
func (o object) span(key string, unit time.Duration) time.Duration {
	field := o.fields[key]
	ok := field.Type == gjson.Number && field.Num*float64(unit) <= float64(maxTime)
	what := "a number of seconds, at most 3e9"
	if unit != time.Second {
		what = "a number that is at most 3e9 seconds"
	}
	span := time.Duration(math.Round(max(o.want(key, ok, what).Num, 0) * float64(unit)))
	o.doc.note(uint64(span))
	return span
}

func (o object) blocks() Blocks {
	const key = "hash_ids"
	if !o.has(key) {
		return Blocks{}
	}
	index := o.want(key, o.fields[key].IsArray(), "an array of whole numbers").Get("0")
	if !index.Exists() || index.Uint() >= uint64(len(o.doc.lists)) {
		o.fail(key, "the key must be written without escapes")
		return Blocks{}
	}
	list := o.doc.lists[index.Uint()]
	if list.err != nil {
		o.fail(key, "%v", list.err)
	}
	o.doc.note(list.digest)
	return list.blocks
}

// each visits the objects of an array.
func (o object) each(key string, visit func(position int, item object)) {
	for i, item := range o.want(key, o.fields[key].IsArray(), "an array").Array() {
		name := fmt.Sprintf("%s[%d]", key, i)
		if !item.IsObject() {
			o.fail(name, "want an object")
		}
		if o.doc.err != nil {
			return
		}
		visit(i, object{doc: o.doc, path: o.path + name + ".", fields: item.Map()})
	}
}

// note adds a value that was read to the document's digest.
func (d *document) note(value uint64) { d.digest = splitmix.Mix(d.digest, value) }

func (d *document) noteText(text string) { d.digest = splitmix.MixText(d.digest, text) }
