package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/goloadgen/go-loadgen/internal/dataset"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// requests renders and counts each entry now, so that none of that happens during the run.
func (d Dataset) requests(ctx context.Context, count counting, entries []datasetEntry) ([]Request, error) {
	requests := make([]Request, len(entries))
	extraBody, templateTokens := count.extraBody(), count.templateTokens(ctx)
	var overlap dataset.Overlap
	isRendered := func(string) bool { return false }
	if count.counter != nil && count.template != prompt.NoTemplate {
		isRendered = prompt.Rendered(ctx, count.counter)
	}
	for i, entry := range entries {
		if entry.Kind == dataset.Text && entry.Messages != nil && isRendered(entry.Messages[0].Content) {
			if count.template == prompt.OnServer {
				return nil, d.lineError(entry, errors.New("the prompt has the chat template already, and the server would add it again: use the completions API"))
			}
			entry.Text, entry.Messages = entry.Messages[0].Content, nil
		}
		req, err := count.input(ctx, entry)
		req.OutputTokens = cmp.Or(entry.OutputTokens, d.OSL)
		if err == nil && req.OutputTokens == 0 {
			req.OutputTokens, err = count.replyLength(ctx, entry.reply)
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, d.lineError(entry, err)
		}
		req.ExtraBody, req.CachedTokens, req.cachedShare = extraBody, templateTokens, overlap.Add(entry.spelled())
		requests[i] = req
	}
	return requests, nil
}

// spelled returns a text that starts as another entry's does if their prompts do.
func (e datasetEntry) spelled() string {
	switch {
	case e.IDs != nil:
		return fmt.Sprint(e.IDs)
	case e.Messages != nil:
		return fmt.Sprint(e.Messages)
	}
	return e.Text
}

// templateTokens returns what the template or the server adds to any prompt, or 0 if that is unknown.
func (c counting) templateTokens(ctx context.Context) int {
	entry := datasetEntry{Entry: dataset.Entry{Text: "a"}}
	if c.counter == nil || entry.fitTemplate(c.template) != nil {
		return 0
	}
	req, _ := c.input(ctx, entry) // a real entry will meet the same error
	return max(req.InputTokens-1, 0)
}

// input returns a request with the entry's prompt and, if it is known, its length.
func (c counting) input(ctx context.Context, entry datasetEntry) (req Request, err error) {
	messages := make([]tokenizer.Message, len(entry.Messages))
	for i, message := range entry.Messages {
		messages[i] = tokenizer.Message{Role: message.Role, Content: message.Content}
	}
	text := entry.Text
	switch {
	case entry.IDs != nil:
		return Request{TokenIDs: entry.IDs, InputTokens: len(entry.IDs)}, nil
	case c.template == prompt.OnServer:
		req.InputTokens = entry.InputTokens
		for _, message := range messages {
			req.Messages = append(req.Messages, Message{message.Role, Text{message.Content}})
		}
		if c.counter != nil {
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
	const bytesPerToken = 4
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
