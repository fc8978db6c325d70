package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/numpy"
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

	ids     bool // the prompts are token ids
	special bool // their counts include the tokenizer's special tokens, such as BOS
	prefix  int  // tokens that all prompts start with

	// The original goes on drawing from these generators, if the dataset has used them.
	numpy  *numpy.RandomState
	python *numpy.Python
}

// A body says how a client writes a request.
type body struct {
	fields       map[string]any // for the completions API only
	contentParts bool           // a chat message is a list of parts, not a string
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
	added, tolerance := b.addedByServer(setup.API)
	settings, err := json.Marshal(b.settings)
	script := func(ctx context.Context, s *loadgen.Session) error {
		index := s.Index()
		if s.Warmup() {
			index = 0
		}
		req := b.request(index, setup.API, style)
		if req.InputTokens += added; index == 0 && setup.Warmup > 0 {
			req.CachedTokens = req.InputTokens
		}
		return send(ctx, s, index, req)
	}
	return loadgen.Plan{Script: script, Sessions: len(b.samples), Settings: settings, InputTolerance: tolerance}, err
}

// addedByServer returns the tokens that a server should count beyond the client's own count
// of a prompt, and the share by which it may be off before that is worth a warning.
func (b *batch) addedByServer(api loadgen.API) (tokens int, tolerance float64) {
	const slack = 0.01
	if b.ids {
		return 0, 0
	}
	special := specialCount(b.tokenizer)
	if b.special {
		tokens = -special
	}
	if api == loadgen.Completions {
		return tokens + special, slack
	}
	template, err := templateLength(b.tokenizer, chatTemplate(b.tokenizer, false))
	if err != nil {
		return 0, math.Inf(1) // only the server knows its template
	}
	return tokens + template, slack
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

// A lengthRange is the token counts from low to high, both included.
type lengthRange struct{ low, high int }

func (r lengthRange) check(what string) error {
	if r.low < 0 || r.low > r.high || r.high > maxLength {
		return fmt.Errorf("%s lengths would be drawn from %d to %d tokens: check the length and the range ratio", what, r.low, r.high)
	}
	return nil
}

// A generator is one of package numpy's.
type generator interface {
	Ints(low, high, n int) []int
}

// A layout is where each random prompt starts in the vocabulary, and how long it and its reply are.
type layout struct {
	inputs, outputs, offsets []int
	opening                  func(i int) []int // if set, gives ids to replace the first of prompt i's
}

// drawLayout makes the draws that the three clients have in common, in their order.
func drawLayout(random generator, input, output lengthRange, vocabulary, count int) (layout, error) {
	if err := input.check("input"); err != nil {
		return layout{}, err
	}
	if err := output.check("output"); err != nil {
		return layout{}, err
	}
	return layout{
		inputs:  random.Ints(input.low, input.high+1, count),
		outputs: random.Ints(output.low, output.high+1, count),
		offsets: random.Ints(0, vocabulary, count),
	}, nil
}

// start returns where prompt i starts in a cycle of n ids.
func (l layout) start(i, n int) int { return (l.offsets[i] + i) % n }

// cycle returns the alphabet, continued from its beginning far enough for any prompt.
func (l layout) cycle(alphabet []int) []int {
	ids := make([]int, len(alphabet)+slices.Max(l.inputs))
	for i := range ids {
		ids[i] = alphabet[i%len(alphabet)]
	}
	return ids
}

func (l layout) meanInput() int {
	total := 0
	for _, n := range l.inputs {
		total += n
	}
	return total / len(l.inputs)
}

// drafter returns a function that starts prompt i: the prefix, then its stretch of the alphabet.
// The function may be called concurrently.
func (l layout) drafter(tok codec, prefix, alphabet []int) func(i int) *draft {
	prefixPool := newPool(tok, prefix, len(l.inputs), len(prefix))
	cyclePool := newPool(tok, l.cycle(alphabet), len(l.inputs), l.meanInput())
	return func(i int) *draft {
		d := newDraft(tok)
		d.take(prefixPool, 0, len(prefix))
		start, n := l.start(i, len(alphabet)), l.inputs[i]
		if l.opening != nil {
			ids := l.opening(i)
			ids = ids[:min(len(ids), n)]
			d.extend(ids)
			start, n = start+len(ids), n-len(ids)
		}
		d.take(cyclePool, start, n)
		return d
	}
}

// upTo returns 0, 1, … n-1.
func upTo(n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = i
	}
	return ids
}
