//go:build integration

package player

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func TestIntegrationOnceSendsTheRealTraces(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(fixture.Shared(t, "data", "traces"), "*.json"))
	if len(files) == 0 {
		t.Fatal("no traces")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) { checkOnce(t, load(t, file)) })
	}
}

func TestIntegrationMooncakeTotals(t *testing.T) {
	for file, want := range map[string][3]int64{
		"conversation_trace.first1000.jsonl": {1000, 13_732_944, 349_357},
		"synthetic_trace.first500.jsonl":     {500, 6_403_130, 97_659},
	} {
		w := Workload{Corpus: load(t, fixture.Shared(t, "data", "mooncake", file)), Speed: 1e6}
		res := new(recorder).mustPlay(t, w, loadgen.Config{Concurrency: 8})
		if got := [3]int64{int64(res.Completed), res.InputTokens, res.OutputTokens}; got != want {
			t.Errorf("%s: requests, input and output %v, want %v", file, got, want)
		}
	}
}

func loadTokenizer(t *testing.T, name string) (*tokenizer.Tokenizer, *loadgen.TokenizerFinder) {
	t.Helper()
	dir := fixture.Shared(t, "data", "tokenizers", name)
	tok, err := tokenizer.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return tok, &loadgen.TokenizerFinder{Name: dir}
}

func TestIntegrationTemplatedPromptsAreWithinOnePercent(t *testing.T) {
	tok, find := loadTokenizer(t, "qwen3")
	corpus := load(t, fixture.Shared(t, "data", "traces", "trace_0598.json"))
	for _, w := range []Workload{{Corpus: corpus, Speed: 1e6, Finder: find}, {Corpus: corpus, Speed: 1e6}} {
		var server recorder
		server.mustPlay(t, w, loadgen.Config{})
		for i, s := range server.seen {
			var messages []tokenizer.Message
			for _, m := range s.Messages {
				messages = append(messages, tokenizer.Message{Role: m.Role, Content: m.Content})
			}
			text, err := tok.Chat(messages, tokenizer.ChatOptions{})
			if got, want := len(tok.Encode(text)), corpus.Traces[0].Main.Requests[i].In; err != nil || got < want || got > want+want/100 {
				t.Errorf("turn %d: %d tokens for %d (%v)", i, got, want, err)
			}
		}
	}
}

func TestIntegrationLlamaCachesWhatTheTraceSays(t *testing.T) {
	_, find := loadTokenizer(t, "qwen3")
	corpus := load(t, fixture.Shared(t, "data", "traces", "trace_0504.json"))
	var records []loadgen.Record
	cfg := loadgen.Config{URL: fixture.Llama(t), OnRecord: func(r loadgen.Record) { records = append(records, r) }}
	if _, err := loadgen.Run(t.Context(), Workload{Corpus: corpus, Finder: find, Speed: 1e6}.Configure(cfg)); err != nil {
		t.Fatal(err)
	}
	const template = 64 // tokens, at most, that the chat template adds
	requests := slices.Collect(corpus.Traces[0].Requests())
	for i, blocks := range []int{0, 173, 170} {
		got, want := records[i], requests[i]
		t.Logf("turn %d: %d tokens, %d cached; recorded %d, %d", i, got.InputTokens, got.CachedTokens, want.In, blocks*64)
		if extra := got.CachedTokens - blocks*64; extra < 0 || extra > template {
			t.Errorf("turn %d: %d tokens cached, want %d blocks", i, got.CachedTokens, blocks)
		}
		if extra := got.InputTokens - want.In; extra < 0 || extra > template || got.OutputTokens != want.Out {
			t.Errorf("turn %d: %d in and %d out, want %d and %d", i, got.InputTokens, got.OutputTokens, want.In, want.Out)
		}
	}
}
