package loadgen

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/dataset"
	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

const maxToolBytes = 4 << 20

// Tools are the definitions of functions that a model may call. They are sent in the form of
// the request's API, which must be chat, responses or messages. They come from [ReadTools].
type Tools struct{ forms protocol.Tools }

// ReadTools reads up to 4 MiB of function tools from a JSON file. It holds a list of them, one a
// line, or an object with the list under "tools", in the form of any of the three APIs or of MCP.
func ReadTools(path string) (*Tools, error) {
	var values []gjson.Result
	size := 0
	err := dataset.Scan(path, func(_ int, value gjson.Result) error {
		if size += len(value.Raw); size > maxToolBytes {
			return fmt.Errorf("the tools are larger than the limit of %d MiB", maxToolBytes>>20)
		}
		values = append(values, value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	forms, err := protocol.ParseTools(values...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Tools{*forms}, nil
}

// MarshalJSON returns the list in the chat API's form.
func (t *Tools) MarshalJSON() ([]byte, error) { return []byte(cmp.Or(t.forms.Chat, "[]")), nil }

// digest identifies the tools, whatever form they were read in. It is empty for nil.
func (t *Tools) digest() string {
	if t == nil {
		return ""
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(t.forms.Chat)))
}

// addTools makes every count include the tools, and returns how many tokens they take.
func (c *counting) addTools(ctx context.Context, tools *Tools, finder *TokenizerFinder, setup Setup) (int, error) {
	switch {
	case tools == nil:
		return 0, nil
	case c.template != prompt.OnServer:
		return 0, errors.New("tools need Config.API chat, responses or messages")
	case c.counter == nil:
		return len(tools.forms.Chat) / bytesPerToken, nil
	}
	without, err := c.counter.CountChat(ctx, hello)
	if err != nil {
		return 0, c.explain(err)
	}
	list := json.RawMessage(tools.forms.Chat)
	if server, ok := c.counter.(serverCounter); ok {
		server.tools = list
		c.counter = server
	} else {
		options := c.options
		options.Args = jsontext.Merge(map[string]any{"tools": list}, c.options.Args)
		c.counter = prompt.Local(c.local, options)
		// Servers reword the tools before their template sees them, so their own count is better.
		var theirs int
		if finder != nil && !finder.NoServer {
			theirs = countHelloOnServer(ctx, setup, c.options.Args, list)
		}
		if theirs > 0 && theirs > countHelloOnServer(ctx, setup, c.options.Args, nil) { // some leave the tools out
			ours, err := c.counter.CountChat(ctx, hello)
			if err != nil { // the format here has no place for tools
				options = c.options
				ours, _ = prompt.Local(c.local, options).CountChat(ctx, hello)
			}
			c.counter = prompt.WithPreamble(c.local, options, theirs-ours)
		}
	}
	with, err := c.counter.CountChat(ctx, hello)
	if err != nil {
		return 0, fmt.Errorf("cannot count the tools: %w", err)
	}
	return max(with-without, 0), nil
}
