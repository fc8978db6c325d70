package compat

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/dataset"
	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// VLLMRandom is the random dataset of "vllm bench serve": runs of consecutive token ids
// without the special ones, decoded and corrected to length.
type VLLMRandom struct {
	Tokenizer *tokenizer.Tokenizer
	// ISL includes the special tokens that the server will add.
	ISL, OSL int
	// A ratio draws lengths from that share below the length to that share above, so 0 is fixed.
	InputRatio, OutputRatio float64
	PrefixLen               int
}

func (r VLLMRandom) draw(ctx context.Context, seed uint32, count int) (*batch, error) {
	input, output, err := r.lengths()
	if err != nil {
		return nil, err
	}
	tok, random := r.Tokenizer, numpy.NewGenerator(uint64(seed))
	l, err := drawLayout(random, input, output, tok.VocabSize(), count)
	if err != nil {
		return nil, err
	}
	pad := func(n int) []int { return random.Ints(0, tok.VocabSize(), n) }
	special := tok.SpecialIDs()
	alphabet := slices.DeleteFunc(upTo(tok.VocabSize()), func(id int) bool { return slices.Contains(special, id) })

	prefix := newDraft(tok)
	for _, at := range random.Ints(0, len(alphabet), r.PrefixLen) {
		prefix.last().ids = append(prefix.last().ids, alphabet[at])
	}
	prefix.fit(r.PrefixLen, pad)

	b := &batch{tokenizer: tok, prefix: r.PrefixLen, settings: map[string]any{
		"generator": "vllm", "isl": r.ISL, "osl": r.OSL, "prefix_len": r.PrefixLen,
		"input_spread": r.InputRatio, "output_spread": r.OutputRatio,
	}}
	begin := l.drafter(tok, prefix.last().ids, alphabet)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		d := begin(i)
		d.fit(r.PrefixLen+l.inputs[i], pad)
		b.samples = append(b.samples, d.sample(l.outputs[i]))
	}
	return b, ctx.Err()
}

func (r VLLMRandom) lengths() (input, output lengthRange, err error) {
	around := func(length int, ratio float64, least int) lengthRange {
		low, high := math.Floor(float64(length)*(1-ratio)), math.Ceil(float64(length)*(1+ratio))
		return lengthRange{max(int(low), least), max(int(high), least)}
	}
	input, output = around(r.ISL-specialCount(r.Tokenizer), r.InputRatio, 0), around(r.OSL, r.OutputRatio, 1)
	err = errors.Join(checkSpread(r.InputRatio, r.OutputRatio), lengthRange{r.PrefixLen, r.PrefixLen}.check("prefix"))
	if err == nil && r.PrefixLen+input.low < 1 {
		err = errors.New("some prompts would be empty: raise --random-input-len, or lower --random-range-ratio")
	}
	return input, output, err
}

func checkSpread(ratios ...float64) error {
	for _, ratio := range ratios {
		if !(ratio >= 0 && ratio < 1) {
			return fmt.Errorf("--random-range-ratio is %g: this client takes 0 (fixed lengths) up to but not including 1", ratio)
		}
	}
	return nil
}

// VLLMShareGPT is the ShareGPT dataset of "vllm bench serve": the first turn of each
// conversation, asking for a reply as long as the second.
type VLLMShareGPT struct {
	Tokenizer *tokenizer.Tokenizer
	Path      string
	// OSL, if above 0, replaces the length of every reply.
	OSL int
	// InOrder does not shuffle the file. NoOversample sends no prompt twice, even if that leaves too few.
	InOrder, NoOversample bool
}

func (d VLLMShareGPT) draw(ctx context.Context, seed uint32, count int) (*batch, error) {
	pairs, err := readShareGPT(ctx, d.Path)
	if err != nil {
		return nil, err
	}
	b := &batch{tokenizer: d.Tokenizer, python: numpy.NewPython(uint64(seed)), settings: map[string]any{
		"generator": "vllm-sharegpt", "file": filepath.Base(d.Path), "osl": d.OSL, "in_order": d.InOrder,
	}}
	if !d.InOrder {
		shuffle(b.python, pairs)
	}
	for i := 0; i < len(pairs) && len(b.samples) < count && ctx.Err() == nil; i++ {
		if s, ok := d.sample(pairs[i]); ok {
			b.samples = append(b.samples, s)
		}
	}
	usable := len(b.samples)
	if usable == 0 && ctx.Err() == nil {
		return nil, fmt.Errorf("%s has no conversation with a prompt of 4 to 1,024 tokens, and at most 2,048 with its reply", d.Path)
	}
	if usable > 0 && usable < count && !d.NoOversample {
		b.python = numpy.NewPython(uint64(seed))
		for len(b.samples) < count {
			b.samples = append(b.samples, b.samples[b.python.Below(usable)])
		}
	}
	return b, ctx.Err()
}

// sample reports false for a conversation that the original drops as too short or too long.
func (d VLLMShareGPT) sample(pair turnPair) (sample, bool) {
	const least, mostInput, mostTotal = 4, 1024, 2048
	s := sample{prompt: []string{jsontext.Escape(pair.prompt)}, input: len(d.Tokenizer.EncodeSpecial(pair.prompt)), output: d.OSL}
	if d.OSL == 0 {
		s.output = len(d.Tokenizer.EncodeSpecial(pair.reply))
	}
	return s, s.input >= least && s.input <= mostInput && (d.OSL > 0 || s.output >= least) && s.input+s.output <= mostTotal
}

// A turnPair is the first two turns of a conversation, whoever spoke them.
type turnPair struct{ prompt, reply string }

func readShareGPT(ctx context.Context, path string) (pairs []turnPair, err error) {
	if path == "" {
		return nil, errors.New("give a ShareGPT file with --dataset-path")
	}
	for entry, err := range dataset.Entries(path) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		if entry.Kind == dataset.ShareGPT && len(entry.Messages) >= 2 {
			pairs = append(pairs, turnPair{entry.Messages[0].Content, entry.Messages[1].Content})
		}
	}
	if len(pairs) == 0 {
		return nil, fmt.Errorf(`%s is not a ShareGPT file: no entry has "conversations" of two turns or more`, path)
	}
	return pairs, nil
}

func shuffle[T any](random *numpy.Python, items []T) {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
}
