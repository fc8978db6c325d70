//go:build integration

package compat

import (
	"encoding/json"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func sharedTokenizer(t testing.TB, name string) *tokenizer.Tokenizer {
	return loadTokenizer(t, fixture.Shared(t, "data", "tokenizers", name))
}

// Prompts cover each whole vocabulary, with its byte tokens, its rare scripts and its wrap-around.
func TestIntegrationSharedBlocksWithRealTokenizers(t *testing.T) {
	const length = 3000
	for _, name := range []string{
		"qwen3", "qwen3.5-derived", "deepseek-v4", "gpt-oss", "kimi-k2", "mistral-nemo", "phi3", "metaspace-derived",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tok := sharedTokenizer(t, name)
			size := tok.VocabSize()
			c := trial{tok: tok, count: length}
			c.prefix = finePool(tok, numpy.NewRandomState(0).Ints(0, size, 200))
			c.run = finePool(tok, layout{inputs: []int{length}}.cycle(upTo(size)))
			if c.render = chatTemplate(tok, name == "deepseek-v4"); name == "metaspace-derived" {
				c.render = nil
			}
			shared := 0
			for c.start = 0; c.start < size; c.start += length - 7 {
				shared += c.check(t)
			}
			if shared < size {
				t.Errorf("prompts of %d tokens in all shared only %d bytes", size, shared)
			}
		})
	}
}

func TestIntegrationLengthsAreInferenceXs(t *testing.T) {
	data, err := os.ReadFile(fixture.Shared(t, "data", "compat", "lengths.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Seed     uint32
		ISL      int     `json:"random_input_len"`
		OSL      int     `json:"random_output_len"`
		Ratio    float64 `json:"random_range_ratio"`
		Prefix   int     `json:"random_prefix_len"`
		Template bool    `json:"use_chat_template"`
		Inputs   []int   `json:"input_lens"`
		Outputs  []int   `json:"output_lens"`
	}
	if err := json.Unmarshal(data, &cases); err != nil || len(cases) == 0 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	tok := sharedTokenizer(t, "qwen3")
	for i, c := range cases {
		random := InferenceXRandom{Tokenizer: tok, ISL: c.ISL, OSL: c.OSL, RangeRatio: c.Ratio, PrefixLen: c.Prefix, ChatTemplate: c.Template}
		inputs, outputs := mustDraw(t, random, c.Seed, len(c.Inputs)).lengths()
		if !slices.Equal(inputs, c.Inputs) || !slices.Equal(outputs, c.Outputs) {
			t.Errorf("case %d: got %v and %v\nwant %v and %v", i, inputs, outputs, c.Inputs, c.Outputs)
		}
	}
}

// The digests are of the prompts that InferenceX's client sent with the same flags. Some are padded.
func TestIntegrationTextIsInferenceXs(t *testing.T) {
	qwen := InferenceXRandom{Tokenizer: sharedTokenizer(t, "qwen3"), ISL: 8192, OSL: 1024, RangeRatio: 0.8, Workers: 2}
	if got := mustDraw(t, qwen, 3, 50).digest(); got != "9ccdd6e24376" {
		t.Error("Qwen3:", got)
	}
	if qwen.Workers = 1; mustDraw(t, qwen, 3, 50).digest() == "9ccdd6e24376" {
		t.Error("the number of workers should change the padding")
	}
	deepSeek := InferenceXRandom{
		Tokenizer: sharedTokenizer(t, "deepseek-v4"), ISL: 4096, OSL: 1024, RangeRatio: 0.8, Workers: 3, ChatTemplate: true, DSV4: true,
	}
	if got := mustDraw(t, deepSeek, 11, 90).digest(); got != "813d71959e4c" {
		t.Error("DeepSeek-V4:", got)
	}
}

// BenchmarkInferenceXPrompts builds the prompts of an 8k1k point at concurrency 64 and 16,384.
func BenchmarkInferenceXPrompts(b *testing.B) {
	random := InferenceXRandom{Tokenizer: sharedTokenizer(b, "qwen3"), ISL: 8192, OSL: 1024, RangeRatio: 0.8}
	for _, count := range []int{640, 163840} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			before := liveBytes()
			var drawn *batch
			for b.Loop() {
				drawn = mustDraw(b, random, 0, count)
			}
			b.ReportMetric((liveBytes()-before)/1e6, "MB-held")
			runtime.KeepAlive(drawn)
		})
	}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
