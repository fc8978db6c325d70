package compat

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// InferenceXRandom is the random dataset of InferenceX's benchmark_serving.py: runs of
// consecutive token ids, decoded and corrected to length. At the same seed it gives the same text.
//
// It is also a [loadgen.Workload], which sends that client's request body and repeats the
// first prompt as warm-up.
type InferenceXRandom struct {
	Tokenizer *tokenizer.Tokenizer
	ISL, OSL  int
	// RangeRatio draws each length from RangeRatio × the length up to the length, so 1 is fixed.
	RangeRatio float64
	// PrefixLen is the number of tokens, besides ISL, that all prompts start with.
	PrefixLen int
	// ChatTemplate renders the tokenizer's template around each prompt, within ISL.
	// With DSV4 it renders DeepSeek-V4's format instead.
	ChatTemplate, DSV4 bool
	// Workers is the original's number of processes, each of which pads short prompts from
	// its own generator. Zero means what it would choose on this machine.
	Workers int
	// Salted lets [loadgen.Setup]'s salt choose the first few ids of the prefix, and of each
	// prompt after it, so that several runs on one server miss its prefix cache.
	Salted bool

	salt string
}

// Prepare builds every prompt. They share most of their memory.
func (r InferenceXRandom) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	if setup.Requests == 0 {
		return loadgen.Plan{}, errors.New("InferenceX's lengths depend on the number of requests: give one, and not only a duration")
	}
	r.salt = setup.Salt
	b, err := drawBatch(ctx, r, setup.Seed, setup.Requests)
	if err != nil {
		return loadgen.Plan{}, err
	}
	return b.plan(setup, inferenceXBody(1, nil), sendPlain)
}

func (r InferenceXRandom) draw(ctx context.Context, seed uint32, count int) (*batch, error) {
	render, templateTokens, err := r.template()
	if err != nil {
		return nil, err
	}
	if err := (lengthRange{r.PrefixLen, r.PrefixLen}).check("prefix"); err != nil {
		return nil, err
	}
	vocabulary, random := r.Tokenizer.VocabSize(), numpy.NewRandomState(seed)
	prefix := random.Ints(0, vocabulary, r.PrefixLen)
	l, err := drawLayout(random, r.lengths(r.ISL-templateTokens), r.lengths(r.OSL), vocabulary, count)
	if err != nil {
		return nil, err
	}
	if r.Salted {
		l.opening = r.saltedOpening
		copy(prefix, r.saltedOpening(-1))
	}

	b := &batch{samples: make([]sample, count), tokenizer: r.Tokenizer, settings: r.settings(), prefix: r.PrefixLen, numpy: random}
	begin := l.drafter(r.Tokenizer, prefix, upTo(vocabulary))
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range r.workers(random, count) {
		pad := func(n int) []int { return w.random.Ints(0, vocabulary, n) }
		group.Go(func() error {
			for i := w.from; i < w.to && ctx.Err() == nil; i++ {
				d := begin(i)
				d.fit(r.PrefixLen+l.inputs[i], pad)
				if render != nil {
					if err := d.wrap(render); err != nil {
						return err
					}
				}
				b.samples[i] = d.sample(l.outputs[i])
			}
			return ctx.Err()
		})
	}
	return b, group.Wait()
}

// saltedOpening returns the ids that prompt i starts with.
func (r InferenceXRandom) saltedOpening(i int) []int {
	hash, ids := sha256.Sum256(fmt.Appendf(nil, "%d %s", i, r.salt)), make([]int, 4)
	for j := range ids {
		ids[j] = int(binary.LittleEndian.Uint32(hash[4*j:])) % r.Tokenizer.VocabSize()
	}
	return ids
}

// template returns the chat template, if any, and the tokens that it takes from ISL.
func (r InferenceXRandom) template() (render template, tokens int, err error) {
	switch {
	case r.Tokenizer == nil:
		return nil, 0, errors.New("InferenceX's prompts are built from the model's vocabulary: give its tokenizer")
	case r.DSV4 && !r.ChatTemplate:
		return nil, 0, errors.New("--dsv4 needs --use-chat-template")
	case !r.ChatTemplate:
		return nil, 0, nil
	}
	render = chatTemplate(r.Tokenizer, r.DSV4)
	if tokens, err = templateLength(r.Tokenizer, render); err != nil {
		return nil, 0, fmt.Errorf("%w (DeepSeek-V4 has no template, and needs --dsv4)", err)
	}
	if tokens > r.ISL {
		return nil, 0, fmt.Errorf("the chat template alone takes %d tokens: give an input length above that, not %d", tokens, r.ISL)
	}
	return render, tokens, nil
}

func (r InferenceXRandom) lengths(most int) lengthRange {
	return lengthRange{int(float64(most) * r.RangeRatio), most}
}

func (r InferenceXRandom) settings() map[string]any {
	return map[string]any{
		"generator": "inferencex", "isl": r.ISL, "osl": r.OSL, "range_ratio": r.RangeRatio,
		"prefix_len": r.PrefixLen, "chat_template": r.ChatTemplate, "dsv4": r.DSV4,
	}
}

// A worker is one of the original's processes: its prompts, and the generator that pads them.
type worker struct {
	from, to int
	random   *numpy.RandomState
}

func (r InferenceXRandom) workers(random *numpy.RandomState, count int) (workers []worker) {
	const mostByDefault, keyWords = 8, 4
	n, seeds := r.Workers, random.Derive(keyWords)
	if n <= 0 {
		n = min(onlineCPUs(), mostByDefault)
	}
	if n == 1 {
		return []worker{{0, count, seeds}}
	}
	each := (count + n - 1) / n
	for from := 0; from < count; from += each {
		workers = append(workers, worker{from, min(from+each, count), numpy.NewRandomState(uint32(seeds.Int(0, 1<<31)))})
	}
	return workers
}

// onlineCPUs is Python's cpu_count, which unlike Go's includes the CPUs that this process may not use.
func onlineCPUs() int {
	stat, _ := os.ReadFile("/proc/stat") // a line for the total, then one for each CPU
	return max(bytes.Count(stat, []byte("\ncpu")), runtime.NumCPU())
}
