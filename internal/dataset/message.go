package dataset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// A Message is one turn of a chat.
type Message struct {
	Role    string
	Content string // all of its text
	// Parts is the content's JSON, if some of that is not text.
	Parts json.RawMessage `json:",omitempty"`
	// Fields are its other members, such as tool calls.
	Fields map[string]json.RawMessage `json:",omitempty"`
}

// IsPlain reports whether the message is only a role and text.
func (m Message) IsPlain() bool { return m.Parts == nil && m.Fields == nil }

// Prefixed returns the message with text before its content.
func (m Message) Prefixed(text string) Message {
	if m.Content = text + m.Content; m.Parts != nil {
		m.Parts, _ = json.Marshal(append([]any{textPart(text)}, m.parts()...))
	}
	return m
}

// withImages returns the message with pictures after its content.
func (m Message) withImages(urls []string) Message {
	parts := m.parts()
	for _, url := range urls {
		parts = append(parts, map[string]any{"type": "image_url", "image_url": map[string]string{"url": url}})
	}
	m.Parts, _ = json.Marshal(parts)
	return m
}

func (m Message) parts() (parts []any) {
	if m.Parts == nil {
		return []any{textPart(m.Content)}
	}
	for _, part := range gjson.ParseBytes(m.Parts).ForEach {
		parts = append(parts, json.RawMessage(part.Raw))
	}
	return parts
}

func textPart(text string) any { return map[string]string{"type": "text", "text": text} }

// ChatJSON returns messages as the member of a chat request's body.
func ChatJSON(messages []Message) string {
	objects := make([]map[string]any, len(messages))
	for i, m := range messages {
		objects[i] = map[string]any{"role": m.Role, "content": m.Content}
		if m.Parts != nil {
			objects[i]["content"] = m.Parts
		}
		for name, value := range m.Fields {
			objects[i][name] = value
		}
	}
	encoded, _ := json.Marshal(objects) // it was all read as JSON
	return `"messages":` + string(encoded)
}

func hasRole(value gjson.Result) bool {
	return value.IsObject() && row{}.add(value, false).text("role", "from") != ""
}

// messages reads a list of turns. With alternate, those that name no speaker take turns.
func messages(list gjson.Result, alternate bool) (turns []Message, err error) {
	if !list.IsArray() {
		return nil, errors.New("the messages must be a list")
	}
	for _, item := range list.ForEach {
		r, role := row{"content": {Result: item}}, ""
		if item.IsObject() {
			r = row{}.add(item, false)
		}
		if alternate {
			role = []string{"user", "assistant"}[len(turns)%2]
		}
		turn, err := message(r, role)
		if err != nil {
			return nil, fmt.Errorf("message %d %w", len(turns)+1, err)
		}
		turns = append(turns, turn)
	}
	return turns, nil
}

func message(r row, defaultRole string) (Message, error) {
	role := strings.ToLower(strings.TrimSpace(r.text("role", "from")))
	content := r.take("content", "value", "text", "parts")
	turn := Message{Role: cmp.Or(speakers[role], role, defaultRole), Content: strings.Clone(content.Str)}
	for _, name := range turnFields {
		if value := r[name].Result; !isEmpty(value) {
			if turn.Fields == nil {
				turn.Fields = map[string]json.RawMessage{}
			}
			turn.Fields[name] = json.RawMessage(value.Raw)
		}
	}
	switch {
	case turn.Role == "":
		return Message{}, errors.New(`has no "role"`)
	case content.IsArray():
		var texts []string
		for _, part := range content.ForEach {
			if text := part.Get("text"); text.Type == gjson.String {
				texts = append(texts, strings.Clone(text.Str))
			} else if turn.Parts == nil {
				turn.Parts = json.RawMessage(content.Raw)
			}
		}
		turn.Content = strings.Join(texts, "\n") // as vLLM and llama.cpp join them
	case content.Type != gjson.String && (content.Exists() || turn.Role != "assistant" || turn.Fields == nil):
		return Message{}, errors.New(`has no text under "content"`)
	}
	return turn, nil
}
