package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A row holds the members of an object that have not been read yet, by their lower-case names.
type row map[string]member

type member struct {
	gjson.Result
	name   string // as it was written
	inBody bool
}

// add takes in an object's members. Tables exported as JSON give every row every column, so null
// counts as absent.
func (r row) add(object gjson.Result, inBody bool) row {
	for key, value := range object.ForEach {
		if value.Type != gjson.Null {
			r[strings.ToLower(strings.TrimSpace(key.Str))] = member{value, strings.Clone(key.Str), inBody}
		}
	}
	return r
}

// take removes the first of the named members that is there, and returns it.
func (r row) take(names ...string) member {
	for _, name := range names {
		if found, ok := r[name]; ok {
			delete(r, name)
			return found
		}
	}
	return member{}
}

// text is take, for members that are text.
func (r row) text(names ...string) string {
	for _, name := range names {
		if r[name].Type == gjson.String {
			if text := r.take(name).Str; text != "" {
				return strings.Clone(text)
			}
		}
	}
	return ""
}

func (r row) length(names []string) (int, error) {
	for _, name := range names {
		switch value := decoded(r[name].Result); {
		case isWhole(value) && value.Num > 0:
			delete(r, name)
			return int(value.Num), nil
		case r[name].Exists() && slices.Contains(ownLengths, name):
			return 0, fmt.Errorf("%q must be a whole number above 0", r[name].name)
		}
	}
	return 0, nil
}

// decoded reads JSON that was saved in a table's text column.
func decoded(value gjson.Result) gjson.Result {
	if value.Type == gjson.String && gjson.Valid(value.Str) {
		return gjson.Parse(value.Str)
	}
	return value
}

func isWhole(value gjson.Result) bool {
	return value.Type == gjson.Number && value.Num >= 0 && value.Num <= math.MaxInt32 && value.Num == math.Trunc(value.Num)
}

func isEmpty(value gjson.Result) bool {
	return value.String() == "" || value.Type == gjson.JSON && strings.TrimSpace(value.Raw[1:len(value.Raw)-1]) == ""
}

// unwrap leaves an envelope shut if it would replace the row's own prompt, unless it is a request's body.
func (r row) unwrap(envelopes []string, inBody bool) {
	for _, name := range envelopes {
		if r[name].IsObject() && (inBody || !r["prompt"].Exists() || !r[name].Get("prompt").Exists()) {
			r.add(r.take(name).Result, inBody)
		}
	}
}

func parse(value gjson.Result) (entry Entry, err error) {
	r := row{}.add(value, false)
	if turns := r["turns"].Array(); len(turns) > 0 && isRow(turns[0]) {
		r.add(turns[0], false)
		entry.drop(laterTurns, len(turns) > 1)
		delete(r, "turns")
	}
	r.unwrap(otherEnvelopes, false)
	r.unwrap(bodyEnvelopes, true)
	entry.Warmup = r.take("warmup").Bool()
	if entry.InputTokens, err = r.length(inputLengths); err != nil {
		return entry, err
	}
	if entry.OutputTokens, err = r.length(outputLengths); err != nil {
		return entry, err
	}
	if err := entry.readPrompt(r); err != nil {
		return entry, err
	}
	entry.System = r.text(systems...)
	entry.readImages(r)
	entry.readRest(r)
	return entry, nil
}

// isRow reports whether a turn is a row of its own, as aiperf's are, and not a message.
func isRow(turn gjson.Result) bool {
	return turn.IsObject() && !turn.Get("content").Exists() && !turn.Get("value").Exists()
}

func (e *Entry) readPrompt(r row) (err error) {
	for _, shape := range shapes {
		found := r.take(shape.names...)
		value := found.Result
		onlyTurns := shape.list != Messages || strings.EqualFold(found.name, "messages")
		switch {
		case !found.Exists():
			continue
		case onlyTurns || value.IsArray() && hasRole(value.Get("0")):
			e.Kind = shape.list
			if e.Messages, err = messages(decoded(value), e.Kind != Messages); err == nil && e.Messages == nil && e.Kind != ShareGPT {
				err = fmt.Errorf("%q is empty", found.name)
			}
			if slices.ContainsFunc(e.Messages, func(m Message) bool { return m.Content == r["prompt"].Str }) {
				delete(r, "prompt") // a copy of one turn
			}
			return err
		case value.IsArray() && strings.EqualFold(found.name, "texts"):
			e.Text = strings.Join(leaves(value), " ")
		case value.IsArray():
			e.Kind = IDs
			e.IDs, err = tokenIDs(found)
			return err
		case value.Type != gjson.String:
			return fmt.Errorf("%q must be a string or a list of token ids", found.name)
		default:
			e.Text = strings.Clone(value.Str)
		}
		for _, name := range shape.context {
			if context := r.text(name); context != "" {
				e.Text = strings.TrimPrefix(e.Text+"\n\n"+context, "\n\n")
			}
		}
		e.Reply = r.text(shape.reply...)
		if e.Reply != "" && strings.HasSuffix(r["text"].Str, e.Reply) {
			delete(r, "text") // Alpaca's copy of the whole row
		}
		if e.Text == "" && e.InputTokens == 0 {
			return fmt.Errorf("%q is empty", found.name)
		}
		return nil
	}
	if e.InputTokens > 0 {
		return errors.New("it has lengths and no prompt: replay the file as a trace")
	}
	return fmt.Errorf(`it has no "prompt", "messages" or "conversations", but %.30q`, slices.Sorted(maps.Keys(r))[:min(len(r), 10)])
}

// leaves returns a text, or those in a list, which aiperf may group under "contents".
func leaves(value gjson.Result) (texts []string) {
	for _, item := range value.Array() {
		if item.IsObject() {
			texts = append(texts, leaves(item.Get("contents"))...)
		} else {
			texts = append(texts, strings.Clone(item.String()))
		}
	}
	return texts
}

func tokenIDs(list member) (ids []int, err error) {
	for _, id := range list.ForEach {
		if !isWhole(id) {
			return nil, fmt.Errorf("a list under %q must hold only token ids, or messages", list.name)
		}
		ids = append(ids, int(id.Num))
	}
	if ids == nil {
		return nil, fmt.Errorf("%q is empty", list.name)
	}
	return slices.Clip(ids), nil
}

func (e *Entry) readImages(r row) {
	for _, name := range images {
		found := r.take(name)
		if urls := leaves(found.Result); len(urls) > 0 && !slices.Contains(urls, "") && (found.IsArray() || found.Str != "") {
			e.Images = append(e.Images, urls...)
		} else if !isEmpty(found.Result) {
			e.Unsent = append(e.Unsent, found.name)
		}
	}
}

// readRest sorts what is left into request fields, what may change the work, and descriptions.
func (e *Entry) readRest(r row) {
	const longestTag = 64
	for name, found := range r {
		value := decoded(found.Result)
		isField := slices.Contains(numberFields, name) && value.Type == gjson.Number ||
			slices.Contains(chatFields, name) || slices.Contains(otherFields, name)
		switch {
		case isEmpty(value) || name == "stream_options" || name == "stream" && value.Bool():
		case isField:
			if found.Type == gjson.String && (name == "stop" || name == "cache_salt" || name == "guided_regex") {
				value = found.Result
			}
			e.setField(name, value)
		case found.inBody && !slices.Contains(runFields, name) && !isRead(name):
			e.setField(found.name, found.Result)
		case descriptive.MatchString(name) && name != "session_id" && name != "hash_ids":
		case found.Type != gjson.String || len(found.Str) > longestTag || workLike.MatchString(name) || slices.Contains(numberFields, name):
			e.Unsent = append(e.Unsent, found.name)
		}
	}
}

// isRead reports whether a name is one for the prompt or a length, which the request has already.
func isRead(name string) bool {
	return slices.Contains(outputLengths, name) || slices.Contains(systems, name) ||
		slices.ContainsFunc(shapes, func(s shape) bool { return slices.Contains(s.names, name) })
}

func (e *Entry) setField(name string, value gjson.Result) {
	if e.Fields == nil {
		e.Fields = map[string]any{}
	}
	switch {
	case name == "chat_template_kwargs": // the run's own are merged into these
		e.Fields[name] = decoded(gjson.Parse(strings.Clone(value.Raw))).Value()
	case name == "tools" && value.Get("0.parameters").Exists(): // training sets list bare functions
		e.Fields[name] = json.RawMessage(value.Get(`#.{"type":!"function","function":@this}`).Raw)
	default:
		e.Fields[name] = json.RawMessage(value.Raw) // the order of a schema's keys is part of the prompt
	}
}
