// Package dataset reads files of prompts: JSON Lines or one JSON array, whose entries hold
// a prompt, chat messages or a ShareGPT conversation.
package dataset

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A Kind says what an entry holds.
type Kind int

// The kinds of entry.
const (
	Text     Kind = iota // "prompt" is a string
	IDs                  // "prompt" is a list of token ids
	Messages             // "messages", as the chat API takes them
	ShareGPT             // "conversations": every turn as recorded, which may be none
)

// An Entry is one line of a file, or one element of its array.
type Entry struct {
	Line     int // where it starts, from 1
	Kind     Kind
	Text     string
	IDs      []int
	Messages []Message // ShareGPT's speakers are renamed user, assistant and system

	InputTokens, OutputTokens int  // zero when the entry does not say
	Warmup                    bool // it is marked as not to be measured
}

// A Message is one turn of a chat.
type Message struct{ Role, Content string }

// Entries yields the entries of a file in order, holding one at a time. The file may be
// gzipped or in UTF-16, and up to 8 GiB of text. An error is the last element, and names
// the file and the line.
func Entries(path string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		err := Scan(path, func(line int, value gjson.Result) error {
			entry, err := parse(value)
			entry.Line = line
			if err != nil {
				return err
			}
			if !yield(entry, nil) {
				return errStop
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStop) {
			yield(Entry{}, err)
		}
	}
}

var errStop = errors.New("the caller has read enough")

// Opening returns a conversation's first user turn, after the system messages that precede
// it, and the text of the reply that it got. The turns are nil if the user never speaks.
func (e Entry) Opening() (turns []Message, reply string, err error) {
	for i, turn := range e.Messages {
		switch {
		case turn.Role == "system":
			turns = append(turns, turn)
		case turn.Role != "user" && turn.Role != "assistant":
			return nil, "", fmt.Errorf("message %d is from %.40q, which is not human, gpt or system", i+1, turn.Role)
		case turn.Role == "user" && strings.TrimSpace(turn.Content) != "":
			if i+1 < len(e.Messages) && e.Messages[i+1].Role == "assistant" {
				reply = e.Messages[i+1].Content
			}
			return append(turns, turn), reply, nil
		}
	}
	return nil, "", nil
}

func parse(value gjson.Result) (entry Entry, err error) {
	if !value.IsObject() {
		return entry, errors.New(`not a JSON object: write {"prompt": "…"}`)
	}
	fields := value.Map()
	entry.Warmup = fields["warmup"].Type == gjson.True
	if entry.InputTokens, err = length(fields, "input_tokens"); err != nil {
		return entry, err
	}
	if entry.OutputTokens, err = length(fields, "output_tokens", "max_tokens", "max_completion_tokens"); err != nil {
		return entry, err
	}
	switch _, prompt := first(fields, "prompt"); {
	case fields["messages"].Type != gjson.Null:
		entry.Kind = Messages
		entry.Messages, err = messages(fields["messages"])
		if err == nil && len(entry.Messages) == 0 {
			err = errors.New(`"messages" is empty`)
		}
	case prompt.IsArray():
		entry.Kind = IDs
		entry.IDs, err = tokenIDs(prompt)
	case prompt.Type == gjson.String && prompt.Str == "" && entry.InputTokens == 0:
		err = errors.New(`"prompt" is empty`)
	case prompt.Type == gjson.String:
		entry.Text = strings.Clone(prompt.Str)
	case prompt.Type != gjson.Null:
		err = errors.New(`"prompt" must be a string or a list of token ids`)
	default:
		name, turns := first(fields, "conversations", "conversation")
		if name == "" {
			return entry, errors.New(`it has no "prompt", "messages" or "conversations"`)
		}
		entry.Kind = ShareGPT
		entry.Messages, err = messages(turns)
	}
	return entry, err
}

// first returns the first of the named fields that is there. Tables exported as JSON give
// every row every column, so null counts as absent.
func first(fields map[string]gjson.Result, names ...string) (string, gjson.Result) {
	for _, name := range names {
		if fields[name].Type != gjson.Null {
			return name, fields[name]
		}
	}
	return "", gjson.Result{}
}

func length(fields map[string]gjson.Result, names ...string) (int, error) {
	name, value := first(fields, names...)
	if value.Type == gjson.String && gjson.Valid(value.Str) {
		value = gjson.Parse(value.Str) // a table's text column
	}
	if name != "" && (!isWhole(value) || value.Num == 0) {
		return 0, fmt.Errorf("%q must be a whole number above 0", name)
	}
	return int(value.Num), nil
}

func isWhole(value gjson.Result) bool {
	return value.Type == gjson.Number && value.Num >= 0 && value.Num <= math.MaxInt32 && value.Num == math.Trunc(value.Num)
}

func tokenIDs(list gjson.Result) (ids []int, err error) {
	for _, id := range list.ForEach {
		if !isWhole(id) {
			return nil, errors.New(`a list under "prompt" must hold only token ids`)
		}
		ids = append(ids, int(id.Num))
	}
	if ids == nil {
		return nil, errors.New(`"prompt" is empty`)
	}
	return slices.Clip(ids), nil
}

var speakers = map[string]string{
	"human": "user", "gpt": "assistant", "chatgpt": "assistant", "bing": "assistant", "bard": "assistant", "model": "assistant",
}

func messages(list gjson.Result) (turns []Message, err error) {
	if !list.IsArray() {
		return nil, errors.New("the messages must be a list")
	}
	for _, item := range list.ForEach {
		turn, err := message(item.Map())
		if err != nil {
			return nil, fmt.Errorf("message %d %w", len(turns)+1, err)
		}
		turns = append(turns, turn)
	}
	return turns, nil
}

func message(fields map[string]gjson.Result) (Message, error) {
	_, role := first(fields, "role", "from")
	_, content := first(fields, "content", "value")
	switch {
	case role.Str == "":
		return Message{}, errors.New(`has no "role"`)
	case fields["tool_calls"].Get("0").Exists(), fields["tool_call_id"].Type != gjson.Null:
		return Message{}, errors.New("is part of a tool call: only plain text can be sent")
	case content.Type != gjson.String && !content.IsArray():
		return Message{}, errors.New(`has no text under "content"`)
	}
	turn := Message{Role: strings.Clone(strings.ToLower(strings.TrimSpace(role.Str))), Content: strings.Clone(content.Str)}
	if renamed, ok := speakers[turn.Role]; ok {
		turn.Role = renamed
	}
	if content.IsArray() {
		var texts []string
		for _, part := range content.ForEach {
			if part.Get("text").Type != gjson.String {
				return Message{}, errors.New("has a part that is not text: only plain text can be sent")
			}
			texts = append(texts, part.Get("text").Str)
		}
		turn.Content = strings.Join(texts, "\n") // as vLLM and llama.cpp join them
	}
	return turn, nil
}
