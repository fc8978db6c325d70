package compat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// Limits on what is drawn, far above real runs. They turn a slip of the keyboard into an error.
const (
	maxPrompts = 1 << 24
	maxLength  = 1 << 24
)

// A Dataset draws prompts as one of the clients' datasets does.
type Dataset interface {
	draw(ctx context.Context, seed uint32, count int) (*batch, error)
}

// drawBatch checks what all datasets require.
func drawBatch(ctx context.Context, dataset Dataset, seed int64, count int) (*batch, error) {
	if seed < 0 || seed > math.MaxUint32 {
		return nil, fmt.Errorf("the seed is %d: numpy takes seeds from 0 to %d", seed, uint32(math.MaxUint32))
	}
	if count < 1 || count > maxPrompts {
		return nil, fmt.Errorf("%d prompts were asked for: give from 1 to %d", count, maxPrompts)
	}
	return dataset.draw(ctx, uint32(seed), count)
}

// A sample is one request.
type sample struct {
	prompt        []string // the inside of a JSON string, or of a list of ids, in pieces
	input, output int      // in tokens, as the original client counts them
}

// A batch is all the requests of one run, in order.
type batch struct {
	samples   []sample
	tokenizer *tokenizer.Tokenizer
	settings  map[string]any // identifies the work

	ids    bool // the prompts are token ids
	prefix int  // tokens that all prompts start with

	// The original goes on drawing from these generators, if the dataset has used them.
	numpy  *numpy.RandomState
	python *numpy.Python
}

// A body says how a client writes a request.
type body struct {
	fields       map[string]any // for the completions API only
	contentParts bool           // a chat message is a list of parts, not a string
}

// inferenceXBody sends a nil pointer as null, where a plain nil would drop the key.
func inferenceXBody(bestOf int, logprobs *int) body {
	return body{fields: map[string]any{"best_of": bestOf, "logprobs": logprobs}}
}

// commonBody is that of TensorRT-LLM's and vLLM's clients.
func commonBody(logprobs *int) body {
	return body{fields: map[string]any{"repetition_penalty": 1.0, "logprobs": logprobs}, contentParts: true}
}

// request returns sample i as a request. It shares the sample's text.
func (b *batch) request(i int, api loadgen.API, style body) loadgen.Request {
	s := b.samples[i]
	fields := map[string]any{"max_completion_tokens": s.output, "max_tokens": nil}
	if api == loadgen.Completions {
		fields = map[string]any{"max_tokens": s.output}
		maps.Copy(fields, style.fields)
	}

	before, after := `"prompt":"`, `"`
	switch chat := api == loadgen.Chat; {
	case b.ids && chat:
		before, after = `"messages":[],"prompt_token_ids":[`, `]`
	case b.ids:
		before, after = `"prompt":[`, `]`
	case chat && style.contentParts:
		before, after = `"messages":[{"role":"user","content":[{"type":"text","text":"`, `"}]}]`
	case chat:
		before, after = `"messages":[{"role":"user","content":"`, `"}]`
	}
	return loadgen.Request{
		RawPrompt:   slices.Concat([]string{before}, s.prompt, []string{after}),
		InputTokens: s.input, OutputTokens: s.output, CachedTokens: b.prefix, ExtraBody: fields,
	}
}

// A sender sends one session's request. The index is that of its sample.
type sender func(ctx context.Context, s *loadgen.Session, index int, req loadgen.Request) error

func sendPlain(ctx context.Context, s *loadgen.Session, _ int, req loadgen.Request) error {
	_, err := s.Do(ctx, req)
	return err
}

// plan sends the samples in order. As in all three clients, warm-up repeats the first.
func (b *batch) plan(setup loadgen.Setup, style body, send sender) (loadgen.Plan, error) {
	settings, err := json.Marshal(b.settings)
	script := func(ctx context.Context, s *loadgen.Session) error {
		index := s.Index()
		if s.Warmup() {
			index = 0
		}
		req := b.request(index, setup.API, style)
		if index == 0 && setup.Warmup > 0 {
			req.CachedTokens = req.InputTokens
		}
		return send(ctx, s, index, req)
	}
	plan := loadgen.Plan{Script: script, Sessions: len(b.samples), Settings: settings, InputTolerance: b.inputTolerance(setup.API)}
	for _, s := range b.samples {
		plan.ContextNeeded = max(plan.ContextNeeded, s.input+cmp.Or(setup.MaxTokens, s.output))
	}
	return plan, err
}

// inputTolerance returns the share by which a server may count a prompt differently without a
// warning. It allows for what a server adds to the client's count: BOS, or its chat template.
func (b *batch) inputTolerance(api loadgen.API) float64 {
	const slack = 0.01
	if b.ids {
		return 0
	}
	added := specialCount(b.tokenizer)
	if api == loadgen.Chat {
		var err error
		if added, err = templateLength(b.tokenizer, chatTemplate(b.tokenizer, false)); err != nil {
			return math.Inf(1) // only the server knows its template
		}
	}
	shortest := slices.MinFunc(b.samples, func(a, b sample) int { return a.input - b.input })
	return slack + float64(added)/float64(max(shortest.input, 1))
}

// specialCount returns the number of tokens, such as BOS, that the tokenizer adds to any text.
func specialCount(tok *tokenizer.Tokenizer) int { return len(tok.EncodeSpecial("")) }

// A template renders one user message, with the generation prompt.
type template func(content string) (string, error)

func chatTemplate(tok *tokenizer.Tokenizer, deepSeekV4 bool) template {
	var options tokenizer.ChatOptions
	if deepSeekV4 {
		options.Format = tokenizer.DeepSeekV4
	}
	return func(content string) (string, error) {
		return tok.Chat([]tokenizer.Message{{Role: "user", Content: content}}, options)
	}
}

func templateLength(tok codec, render template) (int, error) {
	rendered, err := render("a")
	return len(tok.Encode(rendered)) - 1, err
}
