package prompt

import (
	"context"

	"github.com/goloadgen/go-loadgen/tokenizer"
)

// An Encoder tokenizes as the server will.
type Encoder interface {
	// Encode returns the ids of a completions prompt, with the special tokens that the server adds.
	Encode(ctx context.Context, text string) ([]int, error)
}

// A wordLister is an Encoder that can list lowercase words which are likely to be one token each.
type wordLister interface{ Candidates() []string }

// A Counter is an Encoder that also knows the chat template.
type Counter interface {
	Encoder
	// Decode spells out ids, special ones too.
	Decode(ctx context.Context, ids []int) (string, error)
	// Render applies the chat template, with the generation prompt.
	Render(ctx context.Context, messages []tokenizer.Message) (string, error)
	// CountChat returns the length of a prompt on the chat API.
	CountChat(ctx context.Context, messages []tokenizer.Message) (int, error)
}

func fromUser(content string) []tokenizer.Message {
	return []tokenizer.Message{{Role: "user", Content: content}}
}

// Local returns a counter that uses tok, or nil if tok is nil.
func Local(tok *tokenizer.Tokenizer, options tokenizer.ChatOptions) Counter {
	if tok == nil {
		return nil
	}
	return local{tok: tok, options: options}
}

// WithPreamble returns a local counter for a server that opens every chat with so many tokens of its own.
func WithPreamble(tok *tokenizer.Tokenizer, options tokenizer.ChatOptions, tokens int) Counter {
	return local{tok, options, tokens}
}

type local struct {
	tok      *tokenizer.Tokenizer
	options  tokenizer.ChatOptions
	preamble int
}

func (l local) Encode(_ context.Context, text string) ([]int, error) {
	return l.tok.EncodeSpecial(text), nil
}

func (l local) Decode(_ context.Context, ids []int) (string, error) { return l.tok.Decode(ids), nil }

func (l local) Render(ctx context.Context, messages []tokenizer.Message) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return l.tok.Chat(messages, l.options)
}

// CountChat adds no special tokens: on the chat API, servers leave them to the template.
func (l local) CountChat(ctx context.Context, messages []tokenizer.Message) (int, error) {
	text, err := l.Render(ctx, messages)
	return l.preamble + len(l.tok.Encode(text)), err
}

// Candidates draws on the vocabulary, since a short list would reach few of a
// mixture-of-experts model's experts. Low ids are the commoner tokens.
func (l local) Candidates() (words []string) {
	const maxWords, minLetters = 16384, 3
	for _, spaced := range l.tok.Words() {
		if text := spaced[1:]; len(text) >= minLetters {
			words = append(words, text)
		}
		if len(words) == maxWords {
			break
		}
	}
	return words
}
