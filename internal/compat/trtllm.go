package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/dataset"
	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// TRTLLMRandom is the random dataset of TensorRT-LLM's benchmark_serving.
type TRTLLMRandom struct {
	Tokenizer *tokenizer.Tokenizer
	ISL, OSL  int
	// RangeRatio draws lengths from that share below the length to that share above, so 0 is fixed.
	RangeRatio float64
	PrefixLen  int
	// ShareGPT is a file whose first turns are cut or repeated to length.
	// Empty means runs of consecutive token ids.
	ShareGPT string
	// SendIDs sends token ids. Otherwise they are decoded, and the text is not corrected to length.
	SendIDs bool
}

// Prepare makes it a [loadgen.Workload], which sends that client's request body.
func (r TRTLLMRandom) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	b, err := drawBatch(ctx, r, setup.Seed, setup.Requests)
	if err != nil {
		return loadgen.Plan{}, err
	}
	return b.plan(setup, commonBody(nil), sendPlain)
}

func (r TRTLLMRandom) draw(ctx context.Context, seed uint32, count int) (*batch, error) {
	if err := errors.Join(checkSpread(r.RangeRatio), lengthRange{r.PrefixLen, r.PrefixLen}.check("prefix")); err != nil {
		return nil, err
	}
	vocabulary, random := r.Tokenizer.VocabSize(), numpy.NewTorch(seed)
	prefix := random.Ints(0, vocabulary, r.PrefixLen)
	l, err := drawLayout(random, r.lengths(r.ISL), r.lengths(r.OSL), vocabulary, count)
	if err != nil {
		return nil, err
	}
	b := &batch{tokenizer: r.Tokenizer, ids: r.SendIDs, prefix: r.PrefixLen, settings: map[string]any{
		"generator": "trtllm", "isl": r.ISL, "osl": r.OSL, "spread": r.RangeRatio, "prefix_len": r.PrefixLen, "token_ids": r.SendIDs,
	}}

	var prompt func(i int) []string
	switch {
	case r.ShareGPT != "":
		b.python, b.settings["file"] = numpy.NewPython(uint64(seed)), filepath.Base(r.ShareGPT)
		if prompt, err = r.conversations(ctx, l, prefix, b.python); err != nil {
			return nil, err
		}
	case r.SendIDs:
		prompt = idRuns(l, prefix, vocabulary)
	default:
		begin := l.drafter(r.Tokenizer, prefix, upTo(vocabulary))
		prompt = func(i int) []string {
			d := begin(i)
			d.recode()
			return d.sample(0).prompt
		}
	}
	b.samples = make([]sample, count)
	inParallel(count, func(i int) {
		if ctx.Err() == nil {
			b.samples[i] = sample{prompt(i), r.PrefixLen + l.inputs[i], l.outputs[i]}
		}
	})
	return b, ctx.Err()
}

func (r TRTLLMRandom) lengths(length int) lengthRange {
	return lengthRange{int(float64(length) * (1 - r.RangeRatio)), int(float64(length) * (1 + r.RangeRatio))}
}

// idRuns returns prompts that are slices of one list of ids.
func idRuns(l layout, prefix []int, vocabulary int) func(i int) []string {
	head, _ := listIDs(prefix)
	cycle, at := listIDs(l.cycle(upTo(vocabulary)))
	return func(i int) []string {
		start := l.start(i, vocabulary)
		if run := cycle[at[start]:at[start+l.inputs[i]]]; run != "" {
			return []string{head, strings.TrimSuffix(run, ",")}
		}
		return []string{strings.TrimSuffix(head, ",")}
	}
}

// listIDs returns the ids with a comma after each, and where each starts and the last ends.
func listIDs(ids []int) (list string, at []int) {
	var text []byte
	for _, id := range ids {
		at = append(at, len(text))
		text = append(strconv.AppendInt(text, int64(id), 10), ',')
	}
	return string(text), append(at, len(text))
}

// conversations returns prompts made of ShareGPT's first turns.
func (r TRTLLMRandom) conversations(ctx context.Context, l layout, prefix []int, random *numpy.Python) (func(i int) []string, error) {
	pairs, err := readShareGPT(ctx, r.ShareGPT)
	if err != nil {
		return nil, err
	}
	shuffle(random, pairs)
	pairs = slices.DeleteFunc(pairs, func(p turnPair) bool { return strings.TrimSpace(p.prompt) == "" })
	if len(pairs) == 0 {
		return nil, fmt.Errorf("every conversation in %s starts with an empty turn", r.ShareGPT)
	}
	return func(i int) []string {
		ids := slices.Concat(prefix, r.stretch(strings.TrimSpace(pairs[i%len(pairs)].prompt), l.inputs[i]))
		if !r.SendIDs {
			return []string{jsontext.Escape(r.Tokenizer.Decode(ids))}
		}
		return []string{jsontext.JoinIDs(ids)}
	}, nil
}

// stretch returns the first n tokens of the text, repeated as often as that takes.
func (r TRTLLMRandom) stretch(text string, n int) []int {
	ids := r.Tokenizer.EncodeSpecial(text)
	for copies := n/max(len(ids), 1) + 1; len(ids) < n && copies <= 16*n; copies *= 2 {
		ids = r.Tokenizer.EncodeSpecial(text + strings.Repeat(" "+text, copies))
	}
	return ids[:min(n, len(ids))]
}

// TRTLLMCustom is TensorRT-LLM's trtllm_custom dataset: JSON Lines whose "input" has
// "messages" and "max_tokens". Only the second message is sent, and no line twice.
type TRTLLMCustom struct {
	Tokenizer *tokenizer.Tokenizer
	Path      string
}

// A customLine's input is zero unless the line states it.
type customLine struct {
	prompt        string
	input, output int
}

func (d TRTLLMCustom) draw(ctx context.Context, seed uint32, count int) (*batch, error) {
	lines, err := d.read(ctx)
	if err != nil {
		return nil, err
	}
	b := &batch{
		samples: make([]sample, min(count, len(lines))), tokenizer: d.Tokenizer, python: numpy.NewPython(uint64(seed)),
		settings: map[string]any{"generator": "trtllm-custom", "file": filepath.Base(d.Path)},
	}
	shuffle(b.python, lines)
	inParallel(len(b.samples), func(i int) {
		line := lines[i]
		if line.input == 0 && ctx.Err() == nil {
			line.input = len(d.Tokenizer.EncodeSpecial(line.prompt))
		}
		b.samples[i] = sample{[]string{jsontext.Escape(line.prompt)}, line.input, line.output}
	})
	return b, ctx.Err()
}

func (d TRTLLMCustom) read(ctx context.Context) (lines []customLine, err error) {
	if d.Path == "" {
		return nil, errors.New("give the trtllm_custom file with --dataset-path")
	}
	err = dataset.Scan(d.Path, func(_ int, value gjson.Result) error {
		line, err := parseCustomLine(value.Get("input"))
		lines = append(lines, line)
		return cmp.Or(err, ctx.Err())
	})
	if err == nil && len(lines) == 0 {
		err = fmt.Errorf("%s is empty: it needs one request on each line", d.Path)
	}
	return lines, err
}

func parseCustomLine(input gjson.Result) (customLine, error) {
	prompt, output := input.Get("messages.1.content"), input.Get("max_tokens")
	switch {
	case prompt.Type != gjson.String:
		return customLine{}, errors.New("input.messages needs a system message, then a user message whose content is text")
	case output.Num < 1 || output.Num > maxLength || output.Num != float64(output.Int()):
		return customLine{}, fmt.Errorf("input.max_tokens must be a whole number from 1 to %d", maxLength)
	}
	return customLine{prompt.Str, int(min(max(input.Get("num_tokens").Num, 0), maxLength)), int(output.Num)}, nil
}
