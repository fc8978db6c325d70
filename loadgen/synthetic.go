package loadgen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

const (
	defaultLength = 1024
	maxISL        = 1 << 24
)

// Synthetic is a workload of random words, in prompts of an exact number of tokens.
//
// A session's request depends only on the seed, the salt, its index and whether it is
// warm-up. Prompts differ from their first words on, unless PrefixLen says otherwise.
type Synthetic struct {
	// Tokenizer is the served model's. With none from it, Server or Finder, each word is taken
	// for one token and the result has the warning "no_tokenizer".
	Tokenizer *tokenizer.Tokenizer
	// Server counts tokens when Tokenizer is nil. It is called a few times, before the run.
	Server *ServerTokenizer
	// Finder looks for a tokenizer, once the model is known, when both of those are nil. With
	// one, a template in ChatOptions implies ChatTemplate, and the count follows any
	// chat_template_kwargs in Config.ExtraBody.
	Finder *TokenizerFinder

	// ISL is the length of the whole prompt as the model sees it, with the chat template, a BOS
	// that the server adds and the shared prefix. Zero means 1024.
	ISL int
	// OSL is the number of tokens to ask for. Zero means 1024.
	OSL int
	// RangeRatio makes both lengths uniform from RangeRatio × length to length. Zero means 1.
	RangeRatio float64

	// ChatTemplate renders each prompt as a user's message before it goes to the completions
	// API. On the chat API the server always does that.
	ChatTemplate bool
	// ChatOptions are for the template. On the chat API, their arguments go to the server too.
	ChatOptions tokenizer.ChatOptions
	// TokenIDs sends ids in place of text, to the completions API.
	TokenIDs bool

	// PrefixLen is the number of tokens that prompts share at the start of their content.
	PrefixLen int
	// Prefixes is the number of such prefixes, which sessions take in turn. Zero means 1.
	Prefixes int

	// Batch is the number of inputs in a request on the embeddings and rerank APIs. Each is ISL tokens
	// long, and OSL is not used. Zero means 1. A rerank query is the first 16 words of its first document.
	Batch int

	// Images is the number of pictures, up to 256, that follow a session's first message. Each is a JPEG
	// of noise that differs from all others. Their tokens are the server's to count, on top of ISL.
	Images int
	// ImageSize has sides of 64 to 8192 pixels. Zero means 512×512. With a size, zero Images means 1.
	ImageSize image.Point
	// Tools are sent with every request. ISL counts them, except with turns or a system prompt,
	// where they come on top of it.
	Tools *Tools
}

type syntheticSettings struct {
	Generator  string  `json:"generator"`
	ISL        int     `json:"isl"`
	OSL        int     `json:"osl"`
	RangeRatio float64 `json:"range_ratio"`
	MinISL     int     `json:"min_isl"`
	MinOSL     int     `json:"min_osl"`
	Exact      bool    `json:"exact"`
	TokenIDs   bool    `json:"token_ids,omitzero"`
	PrefixLen  int     `json:"prefix_len,omitzero"`
	Prefixes   int     `json:"prefixes,omitzero"`
	templateSettings
	attachmentSettings
}

// Prepare finds the words to use, and confirms that prompts made of them count exactly.
func (s Synthetic) Prepare(ctx context.Context, setup Setup) (Plan, error) {
	if size := s.Batch; size != 0 || setup.API.batched() {
		if s.TokenIDs && setup.API.batched() {
			return Plan{}, errors.New("embeddings and rerank are sent as text, not as token ids")
		}
		s.Batch, s.OSL = 0, 1
		plan, err := PrepareBatches(setup, size, func(setup Setup) (Plan, error) { return s.Prepare(ctx, setup) })
		plan.ContextNeeded = cmp.Or(s.ISL, defaultLength)
		return plan, err
	}
	script, plan, err := s.prepare(ctx, setup, prompt.Spec{}, false)
	if err == nil {
		plan.Request = script.request
	}
	return plan, err
}

// prepare fills in the rest of spec, and returns a plan that sends nothing yet.
func (s Synthetic) prepare(ctx context.Context, setup Setup, spec prompt.Spec, toolsOnTop bool) (*syntheticScript, Plan, error) {
	count := newCounting(setup, s.ChatTemplate, s.ChatOptions)
	count.use(FoundTokenizer{Local: s.Tokenizer, Server: s.Server})
	// A server that can tokenize may still be unable to render, or count in a way of its own.
	need := tokenizerNeed{tryServer: func(server *ServerTokenizer) error {
		_, err := Synthetic{Server: server, ISL: 8192, ChatTemplate: s.ChatTemplate}.Prepare(ctx, setup)
		return err
	}}
	if err := count.find(ctx, s.Finder, setup, need); err != nil {
		return nil, Plan{}, err
	}
	if err := s.validate(count, spec.SystemLen); err != nil {
		return nil, Plan{}, err
	}
	script := &syntheticScript{extraBody: count.extraBody(), warmups: setup.Warmup, tools: s.Tools}
	toolTokens, err := count.addTools(ctx, s.Tools, s.Finder, setup)
	if err != nil {
		return nil, Plan{}, err
	}
	if toolsOnTop {
		script.onTop = toolTokens
	}
	if script.album, err = newAlbum(setup, count.template, s.Images, s.ImageSize, s.ISL); err != nil {
		return nil, Plan{}, err
	}
	spec = prompt.Spec{
		Tools: toolTokens, Varied: spec.Varied, SystemLen: spec.SystemLen,
		ISL: cmp.Or(s.ISL, defaultLength) + script.onTop, OSL: cmp.Or(s.OSL, defaultLength), RangeRatio: cmp.Or(s.RangeRatio, 1),
		PrefixLen: s.PrefixLen, Template: count.template, IDs: s.TokenIDs, Seed: setup.Seed, Salt: setup.Salt,
	}
	if s.PrefixLen > 0 || spec.SystemLen > 0 {
		spec.Prefixes = max(s.Prefixes, 1)
	}
	generator, err := prompt.New(ctx, count.counter, spec)
	if err != nil {
		return nil, Plan{}, count.explain(err)
	}
	script.generator, script.spec = generator, spec
	plan := Plan{Tokenizer: count.name, ContextNeeded: spec.ISL + cmp.Or(setup.MaxTokens, spec.OSL)}
	if count.counter == nil {
		plan.InputTolerance = math.Inf(1)
		plan.Warnings = []Warning{{"no_tokenizer",
			"with no tokenizer, each word of a prompt is taken for one token, so its length may differ from the ISL; the figures use the server's count"}}
	}
	plan.Settings, err = json.Marshal(syntheticSettings{
		Generator: prompt.Name, ISL: spec.ISL, OSL: spec.OSL, RangeRatio: spec.RangeRatio,
		MinISL: generator.Input.Min, MinOSL: generator.Output.Min, Exact: count.counter != nil,
		TokenIDs: spec.IDs, PrefixLen: spec.PrefixLen, Prefixes: spec.Prefixes, templateSettings: count.settings(),
		attachmentSettings: script.album.settings(s.Tools),
	})
	return script, plan, err
}

func (s Synthetic) validate(count counting, systemLen int) error {
	switch {
	case min(s.ISL, s.OSL, s.PrefixLen, s.Prefixes) < 0:
		return errors.New("ISL, OSL, PrefixLen and Prefixes must not be negative")
	case max(s.ISL, s.PrefixLen) > maxISL:
		return fmt.Errorf("a prompt of %d tokens is above the limit of %d", max(s.ISL, s.PrefixLen), maxISL)
	case !(s.RangeRatio >= 0 && s.RangeRatio <= 1):
		return fmt.Errorf("a range ratio of %g is not above 0 and at most 1", s.RangeRatio)
	case s.Prefixes > 1 && s.PrefixLen == 0 && systemLen == 0:
		return errors.New("shared prefixes need a length: give Synthetic.PrefixLen")
	case s.TokenIDs && count.template == prompt.OnServer:
		return errors.New("token ids can be sent only to the completions API: use it with Synthetic.ChatTemplate")
	case s.TokenIDs && count.counter == nil:
		return errors.New("token ids need a tokenizer: give Synthetic.Tokenizer")
	}
	return count.validate()
}

type syntheticScript struct {
	generator *prompt.Generator
	spec      prompt.Spec
	extraBody map[string]any
	warmups   int
	album     album
	tools     *Tools
	onTop     int // the tokens of the tools, if a first turn has them besides its ISL
}

func (s *syntheticScript) request(index int, warmup bool) Request {
	p := s.generator.Prompt(index, warmup)
	req := Request{InputTokens: p.Input, OutputTokens: p.Output, CachedTokens: s.generator.Opening(), ExtraBody: s.extraBody, Tools: s.tools}
	if s.spec.IDs {
		req.idText = p.Pieces
	} else {
		req.Prompt = p.Pieces
	}
	if s.prefixWasSent(index, warmup) {
		req.CachedTokens += s.spec.PrefixLen
	}
	return s.album.addTo(req, index, warmup)
}

// prefixWasSent reports whether an earlier session had this one's prefix.
func (s *syntheticScript) prefixWasSent(index int, warmup bool) bool {
	return index >= s.spec.Prefixes || !warmup && index < s.warmups
}
