package sim

import (
	"strconv"
	"strings"
)

// A Tokenizer counts prompts as a real model would. Its functions are called concurrently.
type Tokenizer struct {
	// Encode tokenizes text, with or without the model's special tokens. If it is nil, each
	// word between white space is one token, and there are no special ones.
	Encode func(text string, special bool) []int
	// Decode undoes Encode. If it is nil, each id becomes a made-up word.
	Decode func(ids []int) string
	// Chat renders a conversation. If it is nil, the contents are joined and roles cost nothing.
	Chat func(messages []Message) (string, error)
}

// A Message is one turn of a conversation.
type Message struct{ Role, Content string }

func (t Tokenizer) encode(text string, special bool) []int {
	if t.Encode != nil {
		return t.Encode(text, special)
	}
	ids := make([]int, 0, len(text)/5)
	for word := range strings.FieldsSeq(text) {
		ids = append(ids, int(hashText(word)%(1<<31)))
	}
	return ids
}

func (t Tokenizer) decode(ids []int) string {
	if t.Decode != nil {
		return t.Decode(ids)
	}
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(" w" + strconv.Itoa(id))
	}
	return text.String()
}

func (t Tokenizer) encodeChat(messages []Message) ([]int, error) {
	if t.Chat != nil {
		text, err := t.Chat(messages)
		return t.encode(text, false), err
	}
	var ids []int
	for _, message := range messages {
		ids = append(ids, t.encode(message.Content, false)...)
	}
	return ids, nil
}

// hashText is FNV-1a, without the copy that hash/fnv needs of a string.
func hashText(text string) uint64 {
	hash := uint64(0xcbf29ce484222325)
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 0x100000001b3
	}
	return hash
}

// outputWords are what the model says, over and over, escaped for JSON. Each is one token in
// the usual vocabularies. Two take several bytes a character, and one needs an escape.
var outputWords = [...]string{
	" the", " river", " runs", " past", " a", " quiet", " café", " and", " on", " to", " the", " sea", " —", ` \"`, " still", " water",
}
