package loadgen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

const (
	tokenizeTimeout    = 10 * time.Second
	maxKeptReplies     = 256
	templateArgsKey    = "chat_template_kwargs"
	reasoningEffortKey = "reasoning_effort"
)

// A tokenizeDialect names the text and the option for special tokens in a request to /tokenize.
type tokenizeDialect struct{ text, special string }

var (
	vllmTokenize  = tokenizeDialect{"prompt", "add_special_tokens"}
	llamaTokenize = tokenizeDialect{"content", "add_special"}
	teiTokenize   = tokenizeDialect{"inputs", "add_special_tokens"}
)

// A ServerTokenizer counts tokens through a server's own tokenize route, as vLLM, SGLang, llama.cpp
// and TEI have. It is safe for concurrent use, and remembers replies, so one serves many
// runs against the same model.
type ServerTokenizer struct {
	server  *Server
	model   string
	dialect tokenizeDialect

	mu      sync.Mutex
	replies map[string]gjson.Result // by route and body
}

// NewServerTokenizer finds out how the server in cfg tokenizes, and fails if it cannot.
// It uses cfg's URL, model and connection settings, and asks the server to generate nothing.
func NewServerTokenizer(ctx context.Context, cfg Config) (*ServerTokenizer, error) {
	server, err := NewServer(cfg)
	if err != nil {
		return nil, err
	}
	return newServerTokenizer(ctx, server, cfg.Model)
}

func newServerTokenizer(ctx context.Context, server *Server, model string) (*ServerTokenizer, error) {
	if model == "" {
		served, err := server.check(ctx, "", false)
		if err != nil {
			return nil, err
		}
		model = served.name
	}
	t := &ServerTokenizer{server: server, model: model, replies: map[string]gjson.Result{}}
	// llama.cpp answers the other dialect with no tokens, not with an error.
	var refusal error
	for _, t.dialect = range []tokenizeDialect{vllmTokenize, llamaTokenize, teiTokenize} {
		ids, err := t.Encode(ctx, "hello")
		if len(ids) > 0 {
			return t, nil
		}
		if refusal == nil {
			refusal = err
		}
		if err != nil && !errors.As(err, new(refusalError)) {
			break
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	return nil, fmt.Errorf("%s gave no tokens", t.server.address("/tokenize"))
}

// Encode returns the ids of a completions prompt, with the special tokens that the server adds.
func (t *ServerTokenizer) Encode(ctx context.Context, text string) ([]int, error) {
	return t.tokenize(ctx, map[string]any{t.dialect.text: text, t.dialect.special: true})
}

func (t *ServerTokenizer) tokenize(ctx context.Context, fields map[string]any) (ids []int, err error) {
	reply, err := t.call(ctx, "/tokenize", fields)
	tokens := reply.Get("tokens")
	if t.dialect == teiTokenize {
		tokens = reply.Get("0.#.id")
	}
	for _, id := range tokens.Array() {
		ids = append(ids, int(id.Int()))
	}
	return ids, err
}

// A refusalError is a reply with a status other than 200.
type refusalError struct{ error }

func (t *ServerTokenizer) call(ctx context.Context, route string, fields map[string]any) (gjson.Result, error) {
	fields["model"] = t.model
	body, err := json.Marshal(fields)
	if err != nil {
		return gjson.Result{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	key := route + string(body)
	if reply, known := t.replies[key]; known {
		return reply, nil
	}
	reply, err := t.post(ctx, route, body)
	if err == nil && len(t.replies) < maxKeptReplies {
		t.replies[key] = reply
	}
	return reply, err
}

func (t *ServerTokenizer) post(ctx context.Context, route string, body []byte) (gjson.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenizeTimeout)
	defer cancel()
	status, reply, err := t.server.Call(ctx, http.MethodPost, route, body)
	switch {
	case err != nil:
		return gjson.Result{}, fmt.Errorf("no answer from %s: %w", t.server.address(route), err)
	case status != http.StatusOK:
		why := protocol.Explain(status, reply, t.server.secrets)
		return gjson.Result{}, refusalError{fmt.Errorf("%s answered %s", t.server.address(route), why)}
	case !gjson.ValidBytes(reply):
		return gjson.Result{}, fmt.Errorf("%s did not answer with JSON", t.server.address(route))
	}
	return gjson.ParseBytes(reply), nil
}

// A serverCounter is a ServerTokenizer with a workload's template arguments and tools.
type serverCounter struct {
	*ServerTokenizer
	args  map[string]any
	tools json.RawMessage
}

func (c serverCounter) Decode(ctx context.Context, ids []int) (string, error) {
	reply, err := c.call(ctx, "/detokenize", map[string]any{"tokens": ids, "skip_special_tokens": false})
	return cmp.Or(reply.Get("prompt").Str, reply.Get("text").Str, reply.Get("content").Str), err
}

func (c serverCounter) Render(ctx context.Context, messages []tokenizer.Message) (string, error) {
	if c.dialect == llamaTokenize {
		reply, err := c.call(ctx, "/apply-template", c.chat(messages))
		return reply.Get("prompt").Str, err
	}
	ids, err := c.tokenize(ctx, c.chat(messages))
	if err != nil {
		return "", err
	}
	return c.Decode(ctx, ids)
}

func (c serverCounter) CountChat(ctx context.Context, messages []tokenizer.Message) (int, error) {
	if c.dialect != llamaTokenize {
		ids, err := c.tokenize(ctx, c.chat(messages))
		return len(ids), err
	}
	text, err := c.Render(ctx, messages)
	if err != nil {
		return 0, err
	}
	ids, err := c.Encode(ctx, text) // llama.cpp adds its BOS on the chat API too
	return len(ids), err
}

func (c serverCounter) chat(messages []tokenizer.Message) map[string]any {
	// Every server adds the generation prompt unasked, and SGLang refuses that field for a built-in template.
	fields := map[string]any{"messages": messages, "add_special_tokens": false}
	if c.tools != nil {
		fields["tools"] = c.tools
	}
	if len(c.args) > 0 {
		fields[templateArgsKey] = c.args
	}
	return fields
}
