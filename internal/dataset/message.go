package dataset

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/protocol"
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
	m.Content = text + m.Content
	if m.Parts != nil {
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

// CacheText returns the content with a digest for each part that is not text, as long as a small image's tokens.
func (m Message) CacheText() string {
	if m.Parts == nil {
		return m.Content
	}
	var text strings.Builder
	for _, part := range gjson.ParseBytes(m.Parts).Array() {
		text.WriteString(cmp.Or(part.Get("text").Str, strings.Repeat(fmt.Sprintf("%x", sha256.Sum256([]byte(part.Raw))), 16)))
	}
	return text.String()
}

// fits reports whether an API other than chat has a place for a part of a message.
func fits(part gjson.Result, api string) bool {
	kind := part.Get("type").Str
	return part.Get("text").Type == gjson.String || imageOf(part) != "" || api == "messages" && (kind == "tool_use" || kind == "tool_result")
}

// For returns a fitted message as an API's writer takes it, with its image files read.
func (m Message) For(api string, imageFiles *ImageFiles) (protocol.Message, error) {
	sent, chat := protocol.Message{Role: m.Role}, api == "chat"
	for _, part := range gjson.ParseBytes(m.Parts).Array() {
		switch name, text := imageOf(part), part.Get("text"); {
		case name != "":
			url, err := imageFiles.url(name)
			if err != nil {
				return sent, err
			}
			detail := cmp.Or(part.Get("image_url.detail").Str, part.Get("detail").Str)
			sent.Parts = append(sent.Parts, protocol.Part{Image: []string{url}, Detail: strings.Clone(detail)})
		case text.Type == gjson.String && (!chat || part.Get("type").Str != "text"):
			sent.Parts = append(sent.Parts, protocol.Part{Text: []string{strings.Clone(text.Str)}})
		case chat || fits(part, api):
			sent.Parts = append(sent.Parts, protocol.Part{Raw: strings.Clone(part.Raw)})
		}
	}
	if sent.Parts == nil {
		sent.Content = []string{m.Content}
	}
	if chat {
		for _, name := range slices.Sorted(maps.Keys(m.Fields)) {
			sent.Members += `,"` + name + `":` + string(m.Fields[name])
		}
		return sent, nil
	}
	sent.CallID = gjson.ParseBytes(m.Fields["tool_call_id"]).String()
	for _, call := range gjson.ParseBytes(m.Fields["tool_calls"]).Array() {
		sent.Calls = append(sent.Calls, protocol.ToolCall{
			ID: call.Get("id").String(), Name: call.Get("function.name").Str,
			Arguments: protocol.ObjectOf(call.Get("function.arguments").String()),
		})
	}
	return sent, nil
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
