// Package prompt generates prompts of an exact number of tokens, without tokenizing each.
//
// It finds words that are one token each, measures once what the template and the server
// add, and checks a few whole prompts. From then on a prompt is a lead of a few words, which
// sets it apart from all others, and a slice of a shared pool of random words.
package prompt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// Name identifies the generator in saved results. It changes when the prompts do.
const Name = "words/1"

// A Spec says which prompts to generate. Lengths are in tokens.
type Spec struct {
	ISL, OSL   int     // the longest input and output; at least 1
	RangeRatio float64 // the shortest, as a share of the longest
	PrefixLen  int     // the part of the content that prompts share
	Prefixes   int     // how many such parts there are; at least 1 if PrefixLen is not 0
	Template   Template
	Varied     bool // ISL is only the longest that a [Dialogue] will be asked for, and may be rare
	SystemLen  int  // of a Dialogue's system prompts, of which there are Prefixes
	Tools      int  // what they add to a prompt; any counter counts them already
	IDs        bool // spell token ids, with commas between them, in place of text
	Seed       int64
	Salt       string
}

// A Range holds its two ends.
type Range struct{ Min, Max int }

func (r Range) draw(hash uint64) int { return r.Min + below(hash, r.Max-r.Min+1) }

// A Generator makes prompts. It is safe for concurrent use.
type Generator struct {
	Input, Output Range

	spec     Spec
	frame    *frame
	spelling spelling
	pool     *Pool
	stretch  int // the most words that one slice of the pool holds

	open, close string // what is sent around the content
	seed        uint64
	firstLead   uint64
}

// A Prompt is in pieces, which lie in memory that other prompts share.
type Prompt struct {
	Pieces        []string
	Input, Output int
}

// What a hash is drawn for. Each use has its own, so that changing one leaves the others.
const (
	forPool uint64 = iota
	forPrefix
	forSession
	forInput
	forOutput
	forSlice
	forSystem
	forTurn
)

// New returns a generator whose prompts the counter has confirmed. With a nil counter it
// takes each common word for one token, and the spec may ask for neither ids nor OnClient.
func New(ctx context.Context, counter Counter, spec Spec) (g *Generator, err error) {
	g = &Generator{spec: spec, frame: &frame{tokens: spec.Tools}, seed: splitmix.Mix(uint64(spec.Seed), 0)}
	// Leads count up and down from here, and never wrap.
	g.firstLead = 1<<62 + splitmix.Mix(splitmix.MixText(g.seed, spec.Salt), uint64(spec.ISL))>>2
	if counter == nil {
		g.use(spellText(commonVocabulary()))
		return g, g.setLengths(ctx)
	}

	sieve := newSieve(counter)
	if g.frame, err = newFrame(ctx, counter, sieve, spec.Template); err != nil {
		return nil, err
	}
	if err := g.setLengths(ctx); err != nil {
		return nil, err
	}
	words, err := sieve.vocabulary(ctx, g.frame)
	if err != nil {
		return nil, err
	}
	g.use(spellText(words))
	if err := g.verify(ctx); err != nil {
		return nil, err
	}
	if spec.IDs {
		return g, g.useIDs(words)
	}
	if spec.Template == OnClient {
		g.open, g.close = g.frame.open, g.frame.close
	}
	return g, nil
}

func (g *Generator) use(s spelling) {
	const variedStretch = 1 << 17
	g.stretch = g.spec.ISL
	if g.spec.Varied {
		g.stretch = variedStretch
	}
	spare := 1024 + g.stretch/64 // for what appendSlice skips
	g.spelling, g.pool = s, newPool(s.words, poolStarts+g.stretch+spare, splitmix.Mix(g.seed, forPool))
}

func (g *Generator) useIDs(words vocabulary) error {
	before, after := g.frame.openIDs, g.frame.closeIDs
	if before == nil || words.words[0].id == words.words[1].id {
		return errors.New("the tokenizer gives counts but no usable token ids")
	}
	g.use(spellIDs(words))
	g.open, g.close = jsontext.JoinIDs(slices.Concat(before, after)), ""
	if g.Input.Max == g.frame.tokens {
		return nil
	}
	g.open = jsontext.JoinIDs(before)
	if g.open != "" {
		g.open += ","
	}
	g.close = jsontext.JoinIDs(after)
	if g.close != "" {
		g.close = "," + g.close
	}
	return nil
}

// setLengths rounds the lower bounds down, as InferenceX does, then leaves room for a word.
func (g *Generator) setLengths(ctx context.Context) error {
	spec, fixed := g.spec, g.frame.tokens+g.spec.PrefixLen
	shortest := func(length int) int { return int(float64(length) * spec.RangeRatio) }
	g.Input = Range{min(max(shortest(spec.ISL), fixed+1), spec.ISL), spec.ISL}
	g.Output = Range{max(shortest(spec.OSL), 1), spec.OSL}
	if spec.ISL > fixed {
		return nil
	}
	if spec.ISL == fixed && spec.PrefixLen == 0 {
		if empty, err := g.frame.count(ctx, ""); err == nil && empty == spec.ISL {
			return nil
		}
	}
	var parts []string
	if g.frame.tokens > 0 {
		what := "the chat template takes"
		if spec.Template == NoTemplate {
			what = "special tokens take"
		} else if spec.Tools > 0 {
			what = "the chat template and the tools take"
		}
		parts = append(parts, fmt.Sprintf("%s %d", what, g.frame.tokens))
	}
	if spec.PrefixLen > 0 {
		parts = append(parts, fmt.Sprintf("the shared prefix takes %d", spec.PrefixLen))
	}
	return fmt.Errorf("an ISL of %d is too short: it counts the whole prompt, and %s tokens, so ask for %d or more",
		spec.ISL, strings.Join(parts, " and "), fixed+1)
}

// verify counts a short and a long prompt, to catch a tokenizer whose tokens span words.
func (g *Generator) verify(ctx context.Context) error {
	const longest = 2048
	for _, words := range []int{1, min(max(g.spec.ISL-g.frame.tokens, 2), longest)} {
		var d draft
		g.appendWords(&d, splitmix.Mix(g.seed, uint64(words)), 0, words)
		got, err := g.frame.count(ctx, strings.Join(d.pieces, ""))
		if err != nil {
			return err
		}
		if want := g.frame.tokens + words; got != want {
			return fmt.Errorf("cannot build exact prompts with this tokenizer: it counts %d tokens in a prompt built to have %d", got, want)
		}
	}
	return nil
}

// Prompt returns the prompt for a session. It depends only on the spec and the arguments.
func (g *Generator) Prompt(index int, warmup bool) Prompt {
	_, session := g.session(index, warmup)
	p := Prompt{Input: g.Input.draw(splitmix.Mix(session, forInput)), Output: g.Output.draw(splitmix.Mix(session, forOutput))}

	d := draft{pieces: make([]string, 0, 6), chars: utf8.RuneCountInString(g.frame.open)}
	if g.open != "" {
		d.pieces = append(d.pieces, g.open)
	}
	g.appendContent(&d, index, warmup, p.Input-g.frame.tokens)
	d.add(g.close)
	p.Pieces = d.pieces
	return p
}

// session returns the number that sets a session apart, and the key of its draws.
func (g *Generator) session(index int, warmup bool) (number, key uint64) {
	number = uint64(index)
	if warmup {
		number = ^number // -1, -2, …
	}
	return number, splitmix.Mix(splitmix.Mix(g.seed, forSession), number)
}

// appendContent adds the n words that a session starts with: any shared prefix, and then its own.
func (g *Generator) appendContent(d *draft, index int, warmup bool, n int) {
	if shared := g.spec.PrefixLen; shared > 0 {
		prefix := uint64(index % g.spec.Prefixes)
		g.appendWords(d, g.firstLead/2+prefix, splitmix.Mix(splitmix.Mix(g.seed, forPrefix), prefix), shared)
		n -= shared
	}
	number, key := g.session(index, warmup)
	g.appendWords(d, g.firstLead+number, splitmix.Mix(key, forSlice), n)
}

// appendWords adds n words: the lead that spells number, then the slice that hash picks.
func (g *Generator) appendWords(d *draft, number, hash uint64, n int) {
	lead := min(n, leadWords)
	d.add(g.spelling.lead(number, lead, !d.started))
	d.started = true
	for n -= lead; n > 0; n -= g.stretch {
		g.pool.appendSlice(d, below(hash, poolStarts), min(n, g.stretch))
		hash = splitmix.Mix(hash, forSlice)
	}
}

// Opening returns the number of tokens before the content, which all prompts share.
// Where only the server knows the template, all of it counts.
func (g *Generator) Opening() int {
	if g.spec.Template == OnServer && g.frame.open == "" {
		return g.frame.tokens
	}
	counter, _ := g.frame.counter.(local)
	return max(counter.preamble+len(g.frame.openIDs), 0)
}
