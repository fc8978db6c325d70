package protocol

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// Tools are the functions that a model may call, as a JSON list in each API's form.
type Tools struct{ Chat, responses, messages string }

// ParseTools reads tools in the form of any of the APIs, or of MCP. A value is a tool, a list of
// them, or an object with such a list under "tools".
func ParseTools(values ...gjson.Result) (*Tools, error) {
	var chat, responses, messages []string
	for _, value := range values {
		value = first(value, "tools", "functions", "result.tools", "@this")
		for _, tool := range value.Array() {
			function := first(tool, "function", "@this")
			name, schema := first(function, "name"), first(function, "parameters", "input_schema", "inputschema")
			switch kind := first(tool, "type").Str; {
			case kind != "" && !strings.EqualFold(kind, "function") && !schema.Exists():
				return nil, fmt.Errorf("tool %d is of type %.40q, and only functions can be sent", len(chat)+1, kind)
			case name.Str == "":
				return nil, fmt.Errorf(`tool %d has no "name"`, len(chat)+1)
			case schema.Exists() && !schema.IsObject():
				return nil, fmt.Errorf("the parameters of tool %.40q are not a JSON object", name.Str)
			}
			// The order of keys is part of the prompt. This is the one that servers give their templates.
			head := `"name":` + name.Raw + optional(function, "description")
			parameters, strict := cmp.Or(schema.Raw, `{"type":"object","properties":{}}`), optional(function, "strict")
			chat = append(chat, `{"type":"function","function":{`+head+`,"parameters":`+parameters+strict+"}}")
			responses = append(responses, `{"type":"function",`+head+`,"parameters":`+parameters+strict+"}")
			messages = append(messages, "{"+head+`,"input_schema":`+parameters+optional(tool, "cache_control")+"}")
		}
	}
	if chat == nil {
		return nil, errors.New("there are no tools")
	}
	return &Tools{compactList(chat), compactList(responses), compactList(messages)}, nil
}

// first returns the first of the named members that is there in any letter case, and is not null.
func first(object gjson.Result, names ...string) gjson.Result {
	for _, name := range names {
		for key, value := range object.ForEach {
			if strings.EqualFold(strings.TrimSpace(key.Str), name) && value.Type != gjson.Null {
				return value
			}
		}
		if value := object.Get(name); value.Type != gjson.Null { // a path
			return value
		}
	}
	return gjson.Result{}
}

// optional returns an object's member after a comma, or nothing if it has none.
func optional(object gjson.Result, name string) string {
	if value := first(object, name); value.Exists() {
		return `,"` + name + `":` + value.Raw
	}
	return ""
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// compactList spells a list the same, however its file was spaced and escaped.
func compactList(items []string) string {
	var list bytes.Buffer
	_ = json.Compact(&list, []byte("["+strings.Join(items, ",")+"]")) // it was all read as JSON
	return jsonString.ReplaceAllStringFunc(list.String(), func(raw string) string { return `"` + escaped(gjson.Parse(raw).Str) + `"` })
}

// list returns the tools in the form of an API that is templated.
func (t *Tools) list(api *API) string {
	switch api {
	case responses:
		return t.responses
	case messages:
		return t.messages
	}
	return t.Chat
}

// ObjectOf returns a call's arguments as a JSON object, which servers demand of the calls in a
// history. Any that are not one, as when the reply's limit cut them short, become the text in one.
func ObjectOf(arguments string) string {
	switch {
	case strings.TrimSpace(arguments) == "":
		return "{}"
	case gjson.Valid(arguments) && gjson.Parse(arguments).IsObject():
		return arguments
	}
	return `{"text":"` + escaped(arguments) + `"}`
}
