package loadgen

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// counting is how a workload's prompts are rendered and counted.
type counting struct {
	counter  prompt.Counter // nil with no tokenizer
	name     string
	template prompt.Template
	options  tokenizer.ChatOptions
}

type templateSettings struct {
	ChatTemplate bool           `json:"chat_template"`
	TemplateArgs map[string]any `json:"chat_template_kwargs,omitempty"`
	OwnTemplate  string         `json:"chat_template_file,omitzero"` // a digest
}

func newCounting(tok *tokenizer.Tokenizer, server *ServerTokenizer, render bool, options tokenizer.ChatOptions, api API) counting {
	c := counting{name: "none", options: options}
	if tok != nil {
		c.counter, c.name = prompt.Local(tok, options), "local"
	} else if server != nil {
		c.counter, c.name = serverCounter{server, options.Args}, "server"
	}
	if api == Chat {
		c.template = prompt.OnServer
	} else if render {
		c.template = prompt.OnClient
	}
	return c
}

func (c counting) validate() error {
	_, byServer := c.counter.(serverCounter)
	switch {
	case byServer && (c.options.Template != "" || c.options.Format != ""):
		return errors.New("the server renders only its own chat template: give a local tokenizer to use another")
	case c.template == prompt.OnClient && c.counter == nil:
		return errors.New("rendering the chat template needs a tokenizer: give --tokenizer, or let the server render it with --api chat")
	case c.template == prompt.NoTemplate && len(c.options.Args) > 0:
		return errors.New("template arguments need a chat template: add --chat-template or --api chat")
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
