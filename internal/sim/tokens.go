package sim

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"sync"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// A Tokenizer counts prompts. The zero value takes each word between white space for one token,
// has no special ones, and joins the messages of a chat, whose roles cost nothing.
type Tokenizer struct {
	model *tokenizer.Tokenizer
	chat  tokenizer.ChatOptions
}

// Counting returns a Tokenizer that counts as the server of tok's model would.
func Counting(tok *tokenizer.Tokenizer, opts tokenizer.ChatOptions) Tokenizer {
	return Tokenizer{tok, opts}
}

func (t Tokenizer) encode(text string, special bool) []int {
	if t.model != nil && special {
		return t.model.EncodeSpecial(text)
	}
	if t.model != nil {
		return t.model.Encode(text)
	}
	ids := make([]int, 0, len(text)/5)
	for word := range strings.FieldsSeq(text) {
		ids = append(ids, wordID(word))
	}
	return ids
}

// render puts the tools' JSON first, unless a template has a place for them.
func (t Tokenizer) render(messages []tokenizer.Message, tools *protocol.Tools) (string, error) {
	if tools != nil {
		offered := t
		offered.chat.Args = jsontext.Merge(t.chat.Args, map[string]any{"tools": json.RawMessage(tools.Chat)})
		if text, err := offered.render(messages, nil); err == nil && t.model != nil {
			return text, nil
		}
		text, err := t.render(messages, nil)
		return tools.Chat + "\n" + text, err
	}
	if t.model != nil {
		return t.model.Chat(messages, t.chat)
	}
	contents := make([]string, len(messages))
	for i, message := range messages {
		contents[i] = message.Content
	}
	return strings.Join(contents, "\n"), nil
}

func wordID(word string) int { return int(splitmix.MixText(0, word) % (1 << 31)) }

// A wordIndex remembers the words behind the ids that /tokenize has given out, up to a limit.
type wordIndex struct {
	mu    sync.Mutex
	words map[int]string
	bytes int
}

func (g *wordIndex) learn(text string) {
	const maxBytes = 4 << 20
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.words == nil || g.bytes > maxBytes {
		g.words, g.bytes = map[int]string{}, 0
	}
	for word := range strings.FieldsSeq(text[:min(len(text), maxBytes)]) {
		if id := wordID(word); g.words[id] == "" {
			g.words[id] = strings.Clone(word)
			g.bytes += len(word)
		}
	}
}

func (g *wordIndex) decode(ids []int) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	words := make([]string, len(ids))
	for i, id := range ids {
		words[i] = cmp.Or(g.words[id], "w"+strconv.Itoa(id))
	}
	return strings.Join(words, " ")
}

// outputWords are what the model says, over and over, escaped for JSON. Each is one token in
// the usual vocabularies. Two take several bytes a character, and one needs an escape.
var outputWords = [...]string{
	" the", " river", " runs", " past", " a", " quiet", " café", " and", " on", " to", " the", " sea", " —", ` \"`, " still", " water",
}
