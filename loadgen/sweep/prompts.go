package sweep

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// Prompts say what points of fixed lengths send. A tokenizer may have to come from the
// server, so the workloads are made only when there is one.
type Prompts struct {
	// Asked has the options that were given, and no tokenizer.
	Asked  loadgen.Synthetic
	Inputs Inputs
	// Own returns the workload that a single run would have.
	Own func(loadgen.Synthetic, loadgen.Config) loadgen.Workload
	// Find returns a model's tokenizer and its name, or nil if its files are not to be had.
	Find func(ctx context.Context, model string, withTemplate bool) (*tokenizer.Tokenizer, string, error)
}

// Inputs identify the files that prompts are made from, wherever a resumed sweep finds them.
type Inputs struct{ tokenizer, vocabulary, dataset string }

// ReadInputs takes the tokenizer's name, the tokenizer if that names files, and a dataset's
// path or "". A name alone will not do, since most tokenizers are called tokenizer.json.
func ReadInputs(name string, named *tokenizer.Tokenizer, dataset string) (in Inputs, err error) {
	if absolute, err := filepath.Abs(name); err == nil {
		in.tokenizer = filepath.Base(absolute)
	}
	if named != nil {
		ids := make([]int, named.Len())
		for id := range ids {
			ids[id] = id
		}
		in.vocabulary = digest(named.Decode(ids))
	}
	if dataset != "" {
		in.dataset, err = fileDigest(dataset)
	}
	return in, err
}

func fileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

// work starts a Point's Work. Folders that earlier releases wrote are compared with that,
// so a new key must be left out at its default.
func (in Inputs) work() map[string]any {
	work := map[string]any{"tokenizer": in.tokenizer}
	putUnlessZero(work, "vocabulary", in.vocabulary)
	putUnlessZero(work, "dataset", in.dataset)
	return work
}

func (p Prompts) work() map[string]any {
	work, asked := p.Inputs.work(), p.Asked
	work["isl"], work["osl"], work["range_ratio"] = asked.ISL, asked.OSL, cmp.Or(asked.RangeRatio, 1)
	putUnlessZero(work, "chat_template", asked.ChatTemplate)
	putUnlessZero(work, "token_ids", asked.TokenIDs)
	putUnlessZero(work, "prefix_len", asked.PrefixLen)
	putUnlessZero(work, "prefixes", asked.Prefixes)
	if len(asked.ChatOptions.Args) > 0 {
		work["chat_template_kwargs"] = asked.ChatOptions.Args
	}
	if template := asked.ChatOptions.Template; template != "" {
		work["chat_template_file"] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(template)))
	}
	return work
}

func putUnlessZero[T comparable](work map[string]any, key string, value T) {
	if value != *new(T) {
		work[key] = value
	}
}

// Maker makes points that are just what a single run with cfg would measure.
func (p Prompts) Maker(cfg loadgen.Config) Maker {
	return func(shape inferencex.Shape, concurrency int) Point {
		p, cfg := p, cfg
		p.Asked.ISL, p.Asked.OSL, cfg.Concurrency = shape.ISL, shape.OSL, concurrency
		return Point{Config: cfg, Work: p.work(), Setup: func(cfg *loadgen.Config) RowFunc {
			cfg.Workload = p.Own(p.Asked, *cfg)
			return nil
		}}
	}
}
