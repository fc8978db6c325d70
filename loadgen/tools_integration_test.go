//go:build integration

package loadgen_test

import (
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestIntegrationToolsCountAsLlamaDoes(t *testing.T) {
	url := fixture.Llama(t)
	tools, err := loadgen.ReadTools(datasetFile(t, paintTool[loadgen.Chat], `{"name": "undescribed"}`))
	if err != nil {
		t.Fatal(err)
	}
	history := datasetFile(t, `{"output_tokens": 4, "messages": [{"role": "user", "content": "Paint it."},
		{"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": {"name": "paint", "arguments": "{\"z\": \"red\"}"}}]},
		{"role": "tool", "tool_call_id": "a", "content": "It is red now."}]}`)
	var onChat int64
	for _, api := range chatAPIs {
		cfg := loadgen.Config{URL: url, API: api, Requests: 2}
		for _, name := range []string{"server", fixture.Shared(t, "data", "tokenizers", "qwen3")} {
			cfg.Workload = loadgen.Synthetic{ISL: 300, OSL: 4, Tools: tools, Finder: &loadgen.TokenizerFinder{Name: name}}
			res := runValid(t, cfg)
			wantNoDoubtOfCounts(t, res)
			if res.InputTokens != 2*300 {
				t.Errorf("%s with the tokenizer %s: the server counted %d tokens", api, name, res.InputTokens)
			}
		}
		cfg.Requests, cfg.Workload = 1, loadgen.Dataset{Path: history, Tools: tools}
		got := runValid(t, cfg).InputTokens
		if api == loadgen.Chat {
			onChat = got
		}
		if got != onChat {
			t.Errorf("%s: a call and its result make %d tokens, and %d on chat", api, got, onChat)
		}
	}
}
