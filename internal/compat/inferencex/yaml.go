package inferencex

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxFileSize is about 40 times the size of InferenceX's largest config or changelog.
const maxFileSize = 16 << 20

// maxNumber bounds every count, so that no product of them overflows.
const maxNumber = 1 << 24

// A reader takes typed values out of YAML and notes every problem with its line, so that
// one pass reports them all. A value with a problem reads as zero. Scalars have the types
// that PyYAML gives them, which follows YAML 1.1.
type reader struct {
	file     string
	offset   int // lines of the file that come before the text
	key      string
	problems Problems
}

func (r *reader) fail(at *yaml.Node, format string, args ...any) {
	r.failAt(at.Line, fmt.Sprintf(format, args...))
}

func (r *reader) failAt(line int, message string) {
	r.problems = append(r.problems, Problem{File: r.file, Line: r.offset + line, Key: r.key, Message: message})
}

func (r *reader) last() *Problem { return &r.problems[len(r.problems)-1] }

var yamlError = regexp.MustCompile(`(?m)^\s*(?:yaml: )?line (\d+): (.*)$`)

// parse returns the text's only document as a tree and as plain values, or nil.
func (r *reader) parse(text []byte) (*yaml.Node, any) {
	var document yaml.Node
	var plain any
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		r.failAt(1, "the file is empty")
		return nil, nil
	}
	if err == nil {
		err = document.Decode(&plain) // refuses repeated keys, and aliases that loop or explode
	}
	if err != nil {
		r.failSyntax(err, text)
		return nil, nil
	}
	var second yaml.Node
	if err := decoder.Decode(&second); err == nil {
		r.fail(&second, "a second YAML document starts here; the file must have one")
	} else if !errors.Is(err, io.EOF) {
		r.failSyntax(err, text)
	}
	return resolve(document.Content[0]), plain
}

func (r *reader) failSyntax(err error, text []byte) {
	found := yamlError.FindAllStringSubmatch(err.Error(), -1)
	if found == nil {
		r.failAt(1, "not valid YAML: "+strings.TrimPrefix(err.Error(), "yaml: "))
	}
	for _, match := range found {
		line, _ := strconv.Atoi(match[1])
		message := match[2]
		if repeated, _, ok := strings.Cut(message, " at line "); ok && r.offset > 0 {
			message = repeated // that line number is not the file's
		}
		r.failAt(line, "not valid YAML: "+message+r.invisibleCause(text, line))
	}
}

// invisibleCause names what an editor does not show, on the line of an error or next to it.
func (r *reader) invisibleCause(text []byte, near int) string {
	lines := strings.Split(string(text), "\n")
	for number := max(near-1, 1); number <= min(near+1, len(lines)); number++ {
		switch line := lines[number-1]; {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf("; line %d is indented with a tab, where YAML needs spaces", r.offset+number)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf("; line %d has a no-break space", r.offset+number)
		}
	}
	return ""
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// A value is a node with the name to call it by. One that is absent has no node.
type value struct {
	r    *reader
	name string
	node *yaml.Node
}

func (v value) present() bool { return v.node != nil }

func (v value) fail(format string, args ...any) {
	v.r.fail(v.node, "%s %s", v.name, fmt.Sprintf(format, args...))
}

func (v value) warn(message string) {
	v.fail("%s", message)
	v.r.last().Warning = true
}

// expect reports whether the value is there and is right, and notes it if it is wrong.
func (v value) expect(want string, right func(*yaml.Node) bool) bool {
	if !v.present() || right(v.node) {
		return v.present()
	}
	found := fmt.Sprintf("%.60q", v.node.Value)
	switch tag(v.node) {
	case "!!map":
		found = "a mapping"
	case "!!seq":
		found = "a list"
	case "!!null":
		found = "empty"
	case "!!int", "!!float", "!!bool", "!!timestamp":
		found = v.node.Value
		if want == "text" {
			found += "; put it in quotes"
		}
	}
	v.fail("must be %s, not %s", want, found)
	return false
}

var booleans = map[string]bool{
	"true": true, "True": true, "TRUE": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"false": false, "False": false, "FALSE": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func tag(node *yaml.Node) string {
	if node.Kind == yaml.ScalarNode && node.Style == 0 {
		if _, ok := booleans[node.Value]; ok {
			return "!!bool"
		}
		if node.Tag == "!!float" && !strings.Contains(node.Value, ".") {
			return "!!str" // a commit such as 1234e56
		}
	}
	return node.ShortTag()
}

func tagged(tags ...string) func(*yaml.Node) bool {
	return func(node *yaml.Node) bool { return slices.Contains(tags, tag(node)) }
}

func (v value) text() string {
	if !v.expect("text", tagged("!!str")) {
		return ""
	}
	if v.node.Value == "" {
		v.fail("must not be empty")
	}
	return v.node.Value
}

func (v value) oneOf(choices ...string) string {
	known := func(node *yaml.Node) bool { return slices.Contains(choices, node.Value) }
	if !v.expect("one of "+strings.Join(choices, ", "), known) {
		return ""
	}
	return v.node.Value
}

func (v value) flag() bool {
	return v.expect("true or false", tagged("!!bool")) && booleans[v.node.Value]
}

func (v value) number(least, most int) int {
	var n int
	if !v.expect("a whole number", func(node *yaml.Node) bool { return tag(node) == "!!int" && node.Decode(&n) == nil }) {
		return 0
	}
	if n < least || n > most {
		v.fail("must be from %d to %d, not %d", least, most, n)
		return 0
	}
	return n
}

func (v value) count() int { return v.number(1, maxNumber) }

func (v value) list() []value {
	if !v.expect("a list", tagged("!!seq")) {
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = value{v.r, "an item of " + v.name, resolve(node)}
	}
	return items
}

func (v value) filledList() []value {
	items := v.list()
	if items != nil && len(items) == 0 {
		v.fail("must not be an empty list")
	}
	return items
}

// each reads every item. It keeps an empty list apart from an absent one.
func each[In, T any](items []In, read func(In) T) []T {
	if items == nil {
		return nil
	}
	values := make([]T, len(items))
	for i, item := range items {
		values[i] = read(item)
	}
	return values
}
