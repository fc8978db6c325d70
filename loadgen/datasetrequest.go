package loadgen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/dataset"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

const bytesPerToken = 4 // where nothing can count

// requests renders and counts each entry now, so that none of that happens during the run.
func (d Dataset) requests(ctx context.Context, api API, count counting, entries []dataset.Entry) ([]Request, error) {
	requests := make([]Request, len(entries))
	extraBody, templateTokens := count.extraBody(), count.templateTokens(ctx)
	gallery := dataset.ImageFiles{Dir: filepath.Dir(d.Path)}
	var overlap dataset.Overlap
	isRendered := func(string) bool { return false }
	if count.counter != nil && count.template != prompt.NoTemplate {
		isRendered = prompt.Rendered(ctx, count.counter)
	}
	for i, entry := range entries {
		if entry.Kind == dataset.Text && len(entry.Messages) == 1 && isRendered(entry.Messages[0].Content) {
			if count.template == prompt.OnServer {
				return nil, d.lineError(entry, errors.New("the prompt has the chat template already, and the server would add it again: use the completions API"))
			}
			entry.Text, entry.Messages = entry.Messages[0].Content, nil
		}
		req, err := count.input(ctx, entry)
		if !entry.IsPlain() {
			for _, message := range entry.Messages {
				sent, err := message.For(string(api), &gallery)
				if err != nil {
					return nil, d.lineError(entry, err)
				}
				req.chat = append(req.chat, sent)
			}
		}
		if req.Tools = d.Tools; entry.Tools != nil {
			req.Tools = &Tools{*entry.Tools}
		}
		req.OutputTokens = cmp.Or(entry.OutputTokens, d.OSL)
		if err == nil && req.OutputTokens == 0 {
			req.OutputTokens, err = count.replyLength(ctx, entry.Reply)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, d.lineError(entry, err)
		}
		req.ExtraBody = jsontext.Merge(entry.Fields, extraBody)
		req.CachedTokens, req.cachedShare = templateTokens, overlap.Add(spelled(entry))
		requests[i] = req
	}
	return requests, nil
}

// spelled returns a text that starts as another entry's does if their prompts do.
func spelled(e dataset.Entry) string {
	if e.IDs != nil {
		return fmt.Sprint(e.IDs)
	}
	var text strings.Builder
	tools, _ := e.Fields["tools"].(json.RawMessage)
	text.Write(tools)
	if e.Tools != nil {
		text.WriteString(e.Tools.Chat)
	}
	for _, message := range e.Messages {
		text.WriteString(message.Role + " " + message.CacheText() + "\n")
	}
	return text.String() + e.Text
}

// templateTokens returns what the template or the server adds to any prompt, or 0 if that is unknown.
func (c counting) templateTokens(ctx context.Context) int {
	if c.counter == nil {
		return 0
	}
	entry := dataset.Entry{Text: "a"}
	_, _ = entry.Fit(dataset.Target{Templated: c.template != prompt.NoTemplate}) // a text fits anything
	req, _ := c.input(ctx, entry)                                                // a real entry will meet the same error
	return max(req.InputTokens-1, 0)
}

// input returns a request with the entry's prompt and, if it is known, its length.
func (c counting) input(ctx context.Context, entry dataset.Entry) (req Request, err error) {
	messages := make([]tokenizer.Message, len(entry.Messages))
	for i, message := range entry.Messages {
		messages[i] = tokenizer.Message{Role: message.Role, Content: message.Content}
	}
	text := entry.Text
	switch {
	case entry.IDs != nil:
		return Request{TokenIDs: entry.IDs, InputTokens: len(entry.IDs)}, nil
	case !entry.IsPlain():
		return Request{InputTokens: entry.InputTokens}, nil // its caller adds the messages
	case c.template == prompt.OnServer:
		req.InputTokens = entry.InputTokens
		for _, message := range messages {
			req.Messages = append(req.Messages, Message{message.Role, Text{message.Content}})
		}
		if c.counter != nil && entry.IsCountable() {
			req.InputTokens, err = c.counter.CountChat(ctx, messages)
		}
		return req, err
	case c.counter == nil:
		return Request{Prompt: Text{text}, InputTokens: entry.InputTokens}, nil
	case entry.Messages != nil:
		if text, err = c.counter.Render(ctx, messages); err != nil {
			return req, err
		}
	}
	if text, err = prompt.WithoutBOS(ctx, c.counter, text); err != nil {
		return req, err
	}
	ids, err := c.counter.Encode(ctx, text)
	return Request{Prompt: Text{text}, InputTokens: len(ids)}, err
}

func (c counting) replyLength(ctx context.Context, reply string) (int, error) {
	if reply == "" {
		return defaultLength, nil
	}
	if c.counter == nil {
		return (len(reply) + bytesPerToken - 1) / bytesPerToken, nil
	}
	special, _ := c.counter.Encode(ctx, "") // a server that refuses it costs a token of accuracy
	ids, err := c.counter.Encode(ctx, reply)
	return max(len(ids)-len(special), 1), err
}
