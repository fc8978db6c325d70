package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

const laterTurns = "turns after the first"

// A Target says what a request can hold.
type Target struct {
	Templated bool   // a chat template will be applied
	API       string // its name
	Sampling  bool   // OpenAI's other request fields can be sent
}

// ErrNeedsTemplate is the error for a conversation that a Target would get as one text.
var ErrNeedsTemplate = errors.New("a conversation needs the chat template")

// Fit makes the entry what is to be sent. It parts the prompt from the recorded reply, leaves
// Messages exactly if they will be templated, and adds to Unsent what the target cannot take.
// It returns false for a conversation in which the user never speaks, as published files have.
func (e *Entry) Fit(to Target) (ok bool, err error) {
	switch e.Kind {
	case IDs:
		if to.Templated {
			return false, errors.New("token ids can be sent only to the completions API, with no chat template")
		}
	case Text:
		e.Text, e.Messages = "", []Message{{Role: "user", Content: e.Text}}
	case Messages:
		e.cutReply()
	case Turns, ShareGPT:
		if err := e.keepOpening(); err != nil || e.Messages == nil {
			return false, err
		}
	}
	e.fitFields(to)
	e.addColumns(to)
	if to.API != "chat" { // which takes any message as it is
		for i := range e.Messages {
			e.fitMessage(&e.Messages[i], to.API)
		}
	}
	if to.Templated || e.Kind == IDs {
		return true, nil
	}
	return true, e.flatten()
}

// fitFields takes the tools out of the request's fields, and drops those that the target lacks.
func (e *Entry) fitFields(to Target) {
	if list, ok := e.Fields["tools"].(json.RawMessage); ok && protocol.Templated(to.API) {
		e.Tools, _ = protocol.ParseTools(gjson.ParseBytes(list)) // any others stay a field
		if e.Tools != nil {
			delete(e.Fields, "tools")
		}
	}
	maps.DeleteFunc(e.Fields, func(name string, _ any) bool {
		return e.drop(name, !to.Sampling || to.API != "chat" && slices.Contains(chatFields, name))
	})
}

// addColumns moves a system prompt and images from columns of their own into the messages.
func (e *Entry) addColumns(to Target) {
	switch {
	case e.System == "":
	case !to.Templated:
		e.Unsent = append(e.Unsent, "system")
	case e.Messages[0].Content != e.System:
		e.Messages = slices.Insert(e.Messages, 0, Message{Role: "system", Content: e.System})
	}
	switch last := len(e.Messages) - 1; {
	case e.Images == nil:
	case !protocol.Templated(to.API):
		e.Unsent = append(e.Unsent, "images")
	default:
		e.Messages[last] = e.Messages[last].withImages(e.Images)
	}
}

// fitMessage drops what an API other than chat has no place for.
func (e *Entry) fitMessage(m *Message, api string) {
	textOnly := !protocol.Templated(api)
	maps.DeleteFunc(m.Fields, func(name string, _ json.RawMessage) bool {
		return e.drop(name, textOnly || name != "tool_calls" && name != "tool_call_id")
	})
	if len(m.Fields) == 0 {
		m.Fields = nil
	}
	if e.drop("content that is not text", textOnly && m.Parts != nil) {
		m.Parts = nil
	}
	for _, part := range gjson.ParseBytes(m.Parts).Array() {
		e.drop("content that is not text or an image", !fits(part, api))
	}
}

// drop adds something to Unsent if it is dropped, and reports whether it is.
func (e *Entry) drop(what string, dropped bool) bool {
	if dropped {
		e.Unsent = append(e.Unsent, what)
	}
	return dropped
}

// cutReply takes off the assistant's last turns, unless the row asks for them to be continued.
func (e *Entry) cutReply() {
	if continued, _ := e.Fields["continue_final_message"].(json.RawMessage); string(continued) == "true" {
		return
	}
	for last := len(e.Messages) - 1; last > 0 && e.Messages[last].Role == "assistant"; last-- {
		turn := e.Messages[last]
		e.Messages, e.Reply = e.Messages[:last], cmp.Or(turn.Content, string(turn.Fields["tool_calls"]))
	}
}

// keepOpening keeps a conversation's first user turn, after the system messages that precede it.
func (e *Entry) keepOpening() error {
	var opening []Message
	all := e.Messages
	e.Messages = nil
	for i, turn := range all {
		switch {
		case turn.Role == "system":
			opening = append(opening, turn)
		case turn.Role != "user" && turn.Role != "assistant":
			return fmt.Errorf("message %d is from %.40q, which is not human, gpt or system", i+1, turn.Role)
		case turn.Role == "user" && (strings.TrimSpace(turn.Content) != "" || turn.Parts != nil):
			e.Messages = slices.Concat(opening, all[i:i+1])
			switch later := all[i+1:]; {
			case len(later) == 0:
			case e.Kind == Turns:
				e.Unsent = append(e.Unsent, laterTurns)
			case later[0].Role == "assistant":
				e.Reply = later[0].Content
			}
			return nil
		}
	}
	return nil
}

// flatten leaves the user's text, for an API with no roles.
func (e *Entry) flatten() error {
	last := len(e.Messages) - 1
	hasMore := slices.ContainsFunc(e.Messages[:last], func(m Message) bool { return m.Content != "" })
	if e.Kind == Messages && (hasMore || e.Messages[last].Role != "user") {
		return ErrNeedsTemplate
	}
	e.drop("system", hasMore)
	e.Text, e.Messages = e.Messages[last].Content, nil
	return nil
}

// IsCountable reports whether the entry's text is all that decides the prompt's length.
func (e *Entry) IsCountable() bool {
	return e.IsPlain() && e.Tools == nil && !slices.ContainsFunc(chatFields, func(name string) bool { return e.Fields[name] != nil })
}

// IsPlain reports whether each message is only a role and text.
func (e *Entry) IsPlain() bool {
	return !slices.ContainsFunc(e.Messages, func(m Message) bool { return !m.IsPlain() })
}

// Unsent lists what is left out of entries, and of how many. It is empty if nothing is.
func Unsent(entries []Entry) string {
	const mostNames = 20
	counts := map[string]int{}
	for _, entry := range entries {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(entry.Unsent))) {
			counts[name]++
		}
	}
	var list []string
	for i, name := range slices.Sorted(maps.Keys(counts)) {
		if i == mostNames {
			return fmt.Sprintf("%s and %d more", strings.Join(list, ", "), len(counts)-i)
		}
		list = append(list, fmt.Sprintf("%.40q in %d of %d entries", name, counts[name], len(entries)))
	}
	return strings.Join(list, ", ")
}
