package tokenizer

import (
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/tokenizer/internal/template"
)

// ErrNoTemplate is returned by [Tokenizer.Chat] when neither the tokenizer's files nor the
// options say how to render a conversation.
var ErrNoTemplate = errors.New("the tokenizer has no chat template")

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // such as "system", "user" or "assistant"
	Content string `json:"content"`
}

// A Format is a chat format that is built in, because its model publishes no template.
type Format string

// DeepSeekV4 is the format of DeepSeek-V4. It is in thinking mode unless the argument
// thinking_mode is "chat", or thinking or enable_thinking is false.
const DeepSeekV4 Format = "deepseek-v4"

// ChatOptions adjust [Tokenizer.Chat]. The zero value renders as a server does by default.
type ChatOptions struct {
	// Args are the template's arguments, such as enable_thinking: what servers take as
	// chat_template_kwargs. A value is anything that encoding/json can encode.
	Args map[string]any

	// Template is the text of a Jinja template to use in place of the tokenizer's own.
	Template string

	// Format selects a built-in format, and excludes Template. When both are empty and
	// the tokenizer has no template, a format whose special tokens it has is used.
	Format Format

	// Now is the time that the template's strftime_now reads. Zero means the current time.
	Now time.Time
}

// chatDefaults is what the tokenizer's files say about chat.
type chatDefaults struct {
	template func() (*template.Template, error) // nil if there is none; compiled at first use
	format   Format
	tokens   map[string]string            // bos_token and the like
	own      *atomic.Pointer[ownTemplate] // the last that ChatOptions gave
}

type ownTemplate struct {
	source  string
	compile func() (*template.Template, error)
}

func compileOnce(source string) func() (*template.Template, error) {
	return sync.OnceValues(func() (*template.Template, error) { return template.Compile(source) })
}

func newChatDefaults(cfg *config, added map[string]int) chatDefaults {
	defaults := chatDefaults{tokens: cfg.named, own: new(atomic.Pointer[ownTemplate])}
	if source := string(cfg.Template); source != "" {
		defaults.template = compileOnce(source)
	} else if hasDeepSeekV4Tokens(added) {
		defaults.format = DeepSeekV4
	}
	return defaults
}

// Chat renders a conversation, followed by the prompt for the assistant's turn. The text
// holds every special token that the model expects, a BOS included, so count it with
// [Tokenizer.Encode]. Some templates trim the content of a message.
func (t *Tokenizer) Chat(messages []Message, opts ChatOptions) (string, error) {
	if len(messages) == 0 {
		return "", errors.New("a conversation needs at least one message")
	}
	text, err := t.chat.render(messages, opts)
	if err != nil && !errors.Is(err, ErrNoTemplate) {
		return "", fmt.Errorf("chat template: %w", err)
	}
	return text, err
}

func (d *chatDefaults) render(messages []Message, opts ChatOptions) (string, error) {
	compile, format := d.template, opts.Format
	switch {
	case opts.Template != "" && format != "":
		return "", errors.New("give a template or a format, not both")
	case opts.Template != "":
		own := d.own.Load()
		if own == nil || own.source != opts.Template {
			own = &ownTemplate{opts.Template, compileOnce(opts.Template)}
			d.own.Store(own)
		}
		compile = own.compile
	case format == "":
		format = d.format
	}
	switch {
	case format == DeepSeekV4:
		return renderDeepSeekV4(messages, opts.Args)
	case format != "":
		return "", fmt.Errorf("unknown format %q: the only one built in is %q", format, DeepSeekV4)
	case compile == nil:
		return "", ErrNoTemplate
	}
	compiled, err := compile()
	if err != nil {
		return "", err
	}
	if opts.Now.IsZero() {
		opts.Now = time.Now()
	}
	return compiled.Render(d.variables(messages, opts.Args), opts.Now)
}

// variables returns what transformers gives a template.
func (d *chatDefaults) variables(messages []Message, args map[string]any) map[string]any {
	variables := map[string]any{"add_generation_prompt": true, "tools": nil, "documents": nil}
	for role, token := range d.tokens {
		variables[role] = token
	}
	maps.Copy(variables, args)
	variables["messages"] = messages
	return variables
}
