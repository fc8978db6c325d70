//go:build integration

package loadgen_test

import (
	"net/http"
	"regexp"
	"strconv"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// llamaTokens returns the prompt tokens that llama.cpp has computed so far, and those it has generated.
func llamaTokens(t *testing.T, url string) (counts [2]int64) {
	t.Helper()
	server, err := loadgen.NewServer(loadgen.Config{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	_, page, err := server.Call(t.Context(), http.MethodGet, "/metrics", nil)
	for i, name := range []string{"prompt_tokens_total", "tokens_predicted_total"} {
		match := regexp.MustCompile(`(?m)^llamacpp:` + name + ` (\d+)$`).FindSubmatch(page)
		if match == nil {
			t.Fatalf("no %s in %s (%v)", name, page, err)
		}
		counts[i], _ = strconv.ParseInt(string(match[1]), 10, 64)
	}
	return counts
}

func wantNoDoubtOfCounts(t *testing.T, res *loadgen.Result) {
	t.Helper()
	for _, code := range []string{"no_tokenizer", "no_usage", "isl_mismatch", "usage_mismatch", "short_output", "long_output"} {
		if res.Warned(code) {
			t.Errorf("%s: %v", res.Settings.API, res.Warnings)
		}
	}
}

func TestIntegrationResponsesAndMessagesCountAsLlamaDoes(t *testing.T) {
	url := fixture.Llama(t, "--metrics")
	conversation := planned{Request: func(int, bool) loadgen.Request {
		return loadgen.Request{OutputTokens: 4, Messages: []loadgen.Message{
			{Role: "system", Content: loadgen.Text{"Be brief."}}, {Role: "user", Content: loadgen.Text{"Hello"}},
			{Role: "assistant", Content: loadgen.Text{"Hi"}}, {Role: "user", Content: loadgen.Text{"Go on"}},
		}}
	}}
	onChat := runValid(t, loadgen.Config{URL: url, API: loadgen.Chat, Requests: 1, Workload: conversation})
	for _, cfg := range []loadgen.Config{
		{API: loadgen.Responses}, {API: loadgen.Messages}, {API: loadgen.Responses, NoStream: true}, {API: loadgen.Messages, NoStream: true},
	} {
		cfg.URL, cfg.Requests, cfg.Concurrency = url, 6, 2
		cfg.Workload = loadgen.Synthetic{ISL: 100, OSL: 16, PrefixLen: 48, Finder: new(loadgen.TokenizerFinder)}
		before := llamaTokens(t, url)
		res := runValid(t, cfg)
		after := llamaTokens(t, url)
		wantNoDoubtOfCounts(t, res)
		got := [2]int64{res.InputTokens - res.Tokens.Cached, res.OutputTokens}
		want := [2]int64{after[0] - before[0], after[1] - before[1]}
		if got != want || res.InputTokens != 6*100 || res.OutputTokens != 6*16 || res.Tokens.Cached == 0 {
			t.Errorf("%s: computed and generated %v of %d input tokens, and the server says %v", cfg.API, got, res.InputTokens, want)
		}
		cfg.Requests, cfg.Concurrency, cfg.Workload = 1, 1, conversation
		if got := runValid(t, cfg).InputTokens; got != onChat.InputTokens {
			t.Errorf("%s: a conversation has %d tokens, and %d on chat", cfg.API, got, onChat.InputTokens)
		}
	}
}

func TestIntegrationBatchesCountAsLlamaDoes(t *testing.T) {
	for api, flags := range map[loadgen.API][]string{
		loadgen.Embeddings: {"--metrics", "--embeddings", "--pooling", "mean"}, loadgen.Rerank: {"--metrics", "--rerank"},
	} {
		t.Run(string(api), func(t *testing.T) {
			url := fixture.Llama(t, flags...)
			res := runValid(t, loadgen.Config{
				URL: url, API: api, Requests: 4, Concurrency: 2,
				Workload: loadgen.Synthetic{ISL: 100, Batch: 3, Finder: new(loadgen.TokenizerFinder)},
			})
			wantNoDoubtOfCounts(t, res)
			each := map[loadgen.API]int64{loadgen.Embeddings: 100, loadgen.Rerank: 16 + 100}[api]
			if res.Tokens.Inputs != 12 || res.InputTokens != 12*each {
				t.Errorf("%d inputs had %d tokens; the server says %v", res.Tokens.Inputs, res.InputTokens, llamaTokens(t, url))
			}
		})
	}
}
