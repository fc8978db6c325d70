package loadgen

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// counting is how a workload's prompts are rendered and counted.
type counting struct {
	counter  prompt.Counter       // nil with no tokenizer
	local    *tokenizer.Tokenizer // if the counter uses one
	name     string
	template prompt.Template
	options  tokenizer.ChatOptions
}

type templateSettings struct {
	ChatTemplate bool           `json:"chat_template"`
	TemplateArgs map[string]any `json:"chat_template_kwargs,omitempty"`
	OwnTemplate  string         `json:"chat_template_file,omitzero"` // a digest
}

// newCounting returns one with no tokenizer.
func newCounting(setup Setup, render bool, options tokenizer.ChatOptions) counting {
	c := counting{name: noTokenizer, options: options}
	if protocol.Templated(string(setup.API)) {
		c.template = prompt.OnServer
	} else if render {
		c.template = prompt.OnClient
	}
	return c
}

// use counts with the local tokenizer, or else with the server's, if there is either.
func (c *counting) use(tok FoundTokenizer) {
	if c.local = tok.Local; tok.Local != nil {
		c.counter, c.name = prompt.Local(tok.Local, c.options), cmp.Or(tok.Name, "local")
	} else if tok.Server != nil {
		c.counter, c.name = serverCounter{tok.Server, c.options.Args, nil}, serverTokenizer
	}
}

// find counts with what finder finds, unless it is nil or there is a tokenizer already.
func (c *counting) find(ctx context.Context, finder *TokenizerFinder, setup Setup, need tokenizerNeed) error {
	if finder == nil || c.counter != nil {
		return nil
	}
	if args, _ := setup.extra(templateArgsKey).(map[string]any); c.template == prompt.OnServer && len(args) > 0 {
		c.options.Args = jsontext.Merge(c.options.Args, args) // the server will use them, so the count must
	}
	ownTemplate := c.options.Template != ""
	if ownTemplate && c.template == prompt.NoTemplate {
		c.template = prompt.OnClient
	}
	need.template = c.template != prompt.NoTemplate && !ownTemplate
	need.noServer = need.noServer || ownTemplate
	found, err := finder.find(ctx, setup, need)
	c.use(found)
	if c.template == prompt.OnServer && found.Local != nil && !finder.NoServer {
		c.learnPreamble(ctx, setup, found.Local)
	}
	return err
}

// learnPreamble asks the server what it adds to a built-in chat format. With no template to follow,
// servers differ: vLLM opens DeepSeek-V4's with a paragraph on how hard to think. If the server
// cannot say, the count stays as it is, and "isl_mismatch" shows any difference.
func (c *counting) learnPreamble(ctx context.Context, setup Setup, tok *tokenizer.Tokenizer) {
	text, _ := tok.Chat(hello, c.options)
	if builtIn, err := tok.Chat(hello, tokenizer.ChatOptions{Format: tokenizer.DeepSeekV4, Args: c.options.Args}); err != nil || text != builtIn {
		return
	}
	args := c.options.Args
	if effort, _ := setup.extra(reasoningEffortKey).(string); effort != "" { // the tokenize route takes it only as an argument
		args = jsontext.Merge(args, map[string]any{reasoningEffortKey: effort})
	}
	theirs := countHelloOnServer(ctx, setup, args, nil)
	if ours, err := c.counter.CountChat(ctx, hello); err == nil && theirs > ours {
		c.counter = prompt.WithPreamble(tok, c.options, theirs-ours)
	}
}

// hello is the chat by which a template is tried, and what it adds is counted.
var hello = []tokenizer.Message{{Role: "user", Content: "Hello"}}

// countHelloOnServer returns 0 if the server cannot say.
func countHelloOnServer(ctx context.Context, setup Setup, args map[string]any, tools json.RawMessage) int {
	ctx, cancel := context.WithTimeout(ctx, autoPatience)
	defer cancel()
	found, err := askServer(ctx, setup)
	if err != nil {
		return 0
	}
	count, _ := serverCounter{found.Server, args, tools}.CountChat(ctx, hello)
	return count
}

// explain says what to do about a tokenizer that turned out to have no chat template.
func (c counting) explain(err error) error {
	if !errors.Is(err, tokenizer.ErrNoTemplate) {
		return err
	}
	return fmt.Errorf("%s: %w: give one with ChatOptions.Template, or use the server's with TokenizerFinder.Name server",
		c.name, tokenizer.ErrNoTemplate)
}

func (c counting) validate() error {
	_, byServer := c.counter.(serverCounter)
	switch {
	case byServer && (c.options.Template != "" || c.options.Format != ""):
		return errors.New("the server renders only its own chat template: give a local tokenizer to use another")
	case c.template == prompt.OnClient && c.counter == nil:
		return errors.New("rendering the chat template needs a tokenizer: give Synthetic.Tokenizer, or let the server render it with Config.API chat")
	case c.template == prompt.NoTemplate && len(c.options.Args) > 0:
		return errors.New("template arguments need a chat template: add Synthetic.ChatTemplate or Config.API chat")
	}
	return nil
}

// extraBody tells the server to render the template as it was counted.
func (c counting) extraBody() map[string]any {
	if c.template != prompt.OnServer || len(c.options.Args) == 0 {
		return nil
	}
	return map[string]any{templateArgsKey: c.options.Args}
}

func (c counting) settings() templateSettings {
	settings := templateSettings{ChatTemplate: c.template != prompt.NoTemplate, TemplateArgs: c.options.Args}
	if settings.ChatTemplate && c.options.Template != "" {
		settings.OwnTemplate = fmt.Sprintf("%.8x", sha256.Sum256([]byte(c.options.Template)))
	}
	return settings
}
