//go:build integration

package traffic_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func TestIntegrationLaterTurnsHitThePrefixCache(t *testing.T) {
	for _, name := range []string{"llama", "dynamo"} {
		t.Run(name, func(t *testing.T) {
			fixture.WithServer(t, name, func(server fixture.Server) {
				// Each conversation has a long system prompt of its own, so only later turns can hit.
				class := chat(1600, 64, 16, 3)
				class.Prompts = loadgen.Synthetic{Prefixes: 100, Finder: &loadgen.TokenizerFinder{Name: server.Tokenizer}}
				cfg := loadgen.Config{URL: server.URL, APIKey: server.APIKey, API: loadgen.Chat, Workload: traffic.Mix{class}, Requests: 12}
				res := run(t, cfg)
				t.Log(res.Summary())
				turns := res.Groups["turn"]
				for _, turn := range []string{"2", "3"} {
					hits, _ := turns[turn].Figure("cache_hit_rate")
					ideal, _ := turns[turn].Figure("ideal_cache_hit_rate")
					t.Logf("turn %s: %.4f hit, %.4f ideal", turn, hits, ideal)
					near(t, "the hit rate of turn "+turn, hits, ideal, 0.05)
				}
				if res.Warned("isl_mismatch") || res.Warned("prefix_cache_hit") {
					t.Errorf("got the warnings %v", res.Warnings)
				}
				// A busy machine only ever adds time, so the fastest of each turn is compared, over more runs if need be.
				const mostRuns = 12
				first, second := turns["1"].TTFT.Min(), turns["2"].TTFT.Min()
				for runs := 1; second > first*3/4; runs++ {
					if runs == mostRuns {
						t.Fatalf("the TTFT of turn 2 is %v, and that of turn 1 is %v", second, first)
					}
					cfg.Salt = fmt.Sprint("run ", runs)
					turns = run(t, cfg).Groups["turn"]
					first, second = min(first, turns["1"].TTFT.Min()), min(second, turns["2"].TTFT.Min())
				}
			})
		})
	}
}

func TestIntegrationTurnsAreExactWithRealTemplates(t *testing.T) {
	dir := fixture.Shared(t, "data", "tokenizers")
	for _, name := range []string{"qwen3", "deepseek-v4", "gpt-oss", "kimi-k2", "minimax-rebuilt", "mistral-nemo", "phi3"} {
		t.Run(name, func(t *testing.T) {
			tok, err := tokenizer.Load(filepath.Join(dir, name))
			if err != nil {
				t.Fatal(err)
			}
			checkLengths(t, loadgen.Synthetic{Tokenizer: tok}, loadgen.Completions)
			checkLengths(t, loadgen.Synthetic{Tokenizer: tok}, loadgen.Chat)
			if name != "mistral-nemo" {
				checkLengths(t, loadgen.Synthetic{Tokenizer: tok, ChatTemplate: true}, loadgen.Completions)
				return
			}
			// Its template moves the system prompt to the last message.
			class := chat(500, 100, 20, 3)
			class.Prompts.Tokenizer = tok
			sent := requests(t, loadgen.Config{API: loadgen.Chat, Workload: traffic.Mix{class}, Requests: 1})
			if second, third := sent[1].CachedTokens, sent[2].CachedTokens; second != 0 || third != 120 {
				t.Errorf("an ideal cache holds %d and %d tokens, want 0 and 120", second, third)
			}
			class.Prompts.ChatTemplate = true
			_, err = traffic.Mix{class}.Prepare(t.Context(), loadgen.Setup{})
			wantError(t, err, "drops or moves messages")
		})
	}
}
