//go:build integration

package loadgen_test

import (
	"encoding/json"
	"io"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// BenchmarkPrompts makes a thousand templated 8k prompts from nothing: it loads the tokenizer,
// calibrates, and writes each prompt out as JSON.
func BenchmarkPrompts(b *testing.B) {
	dir, tokens := fixture.Shared(b, "data", "tokenizers", "qwen3"), 0
	for b.Loop() {
		tok, err := tokenizer.Load(dir)
		if err != nil {
			b.Fatal(err)
		}
		workload := loadgen.Synthetic{Tokenizer: tok, ISL: 8192, RangeRatio: 0.8, ChatTemplate: true}
		for req, err := range loadgen.Requests(b.Context(), loadgen.Config{Workload: workload, Requests: 1000}) {
			if err != nil {
				b.Fatal(err)
			}
			_ = json.NewEncoder(io.Discard).Encode(req.Prompt.String())
			tokens += req.InputTokens
		}
	}
	b.ReportMetric(float64(tokens)/b.Elapsed().Seconds(), "tokens/s")
}
