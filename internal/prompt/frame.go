package prompt

import (
	"context"
	"errors"
	"strings"
)

// A Template says where the chat template is applied.
type Template int

// The places for a chat template.
const (
	NoTemplate Template = iota
	OnClient            // the rendered text goes to the completions API
	OnServer            // the content goes to the chat API
)

// A frame is what surrounds a prompt's content by the time that the model sees it.
type frame struct {
	counter     Counter
	template    Template
	open, close string // the template's text on either side

	tokens            int   // that the frame adds, special ones included
	openIDs, closeIDs []int // nil if the counter cannot tell
}

// newFrame measures the frame around the sieve's landmark.
func newFrame(ctx context.Context, counter Counter, s sieve, template Template) (*frame, error) {
	landmark := s.landmark()
	f := &frame{counter: counter, template: template}
	count, err := f.findText(ctx, landmark)
	if err != nil {
		return nil, err
	}
	ids, err := counter.Encode(ctx, f.open+landmark+f.close)
	if err != nil {
		return nil, err
	}
	if template != OnServer {
		count = len(ids)
	}
	const landmarkTokens = 3
	f.tokens = count - landmarkTokens
	if f.tokens < 0 {
		return nil, errFewWords
	}

	// The template may repeat a token too, so the content is where a shorter one differs.
	shorter, err := counter.Encode(ctx, f.open+letter+s.divider+f.close)
	if same := commonPrefix(ids, shorter); same >= 2 && same < len(ids) {
		f.openIDs, f.closeIDs = ids[:same-2], ids[same+1:]
	}
	return f, err
}

// findText sets open and close. On the chat API, it returns the landmark's length as a prompt.
func (f *frame) findText(ctx context.Context, landmark string) (count int, err error) {
	if f.template == NoTemplate {
		return 0, nil
	}
	if f.template == OnServer {
		if count, err = f.counter.CountChat(ctx, fromUser(landmark)); err != nil {
			return 0, err
		}
	}
	text, err := f.counter.Render(ctx, fromUser(landmark))
	if err == nil {
		text, err = WithoutBOS(ctx, f.counter, text)
	}
	if err == nil && strings.Count(text, landmark) != 1 {
		err = errors.New("the chat template does not hold the user's message exactly once")
	}
	if err == nil {
		f.open, f.close, _ = strings.Cut(text, landmark)
	} else if f.template == OnServer {
		err = nil // the text only refines the choice of openers
	}
	return count, err
}

// count returns the length of the prompt that has this content.
func (f *frame) count(ctx context.Context, content string) (int, error) {
	if f.template == OnServer {
		return f.counter.CountChat(ctx, fromUser(content))
	}
	ids, err := f.counter.Encode(ctx, f.open+content+f.close)
	return len(ids), err
}

// Rendered returns a test for whether a text has been through the counter's chat template
// already. It looks at the marks next to the user's message, since the rest may hold a date.
func Rendered(ctx context.Context, counter Counter) func(text string) bool {
	const markBytes = 8
	f := frame{counter: counter, template: OnClient}
	if _, err := f.findText(ctx, "a message to be found"); err != nil || strings.TrimSpace(f.close) == "" {
		return func(string) bool { return false }
	}
	mark := f.open[max(len(f.open)-markBytes, 0):]
	return func(text string) bool { return strings.HasSuffix(text, f.close) && strings.Contains(text, mark) }
}

// WithoutBOS removes a BOS from the start of a completions prompt if the server adds its own.
func WithoutBOS(ctx context.Context, counter Counter, text string) (string, error) {
	const longestBOS = 256
	ids, err := counter.Encode(ctx, strings.ToValidUTF8(text[:min(len(text), longestBOS)], ""))
	if err != nil || len(ids) < 2 || ids[0] != ids[1] {
		return text, err
	}
	plain, err := counter.Encode(ctx, letter)
	if err != nil || len(plain) < 2 || plain[0] != ids[0] {
		return text, err
	}
	bos, err := counter.Decode(ctx, ids[:1])
	return strings.TrimPrefix(text, bos), err
}

func commonPrefix(a, b []int) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
