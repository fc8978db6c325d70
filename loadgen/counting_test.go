package loadgen_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func TestAServersPreambleCountsInTheISL(t *testing.T) {
	t.Parallel()
	dir, format := fixture.Tokenizer(t), tokenizer.ChatOptions{Format: tokenizer.DeepSeekV4}
	tok, err := tokenizer.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	// The server counts as vLLM does for DeepSeek-V4.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		field := func(path string) string { return gjson.GetBytes(body, path).Str }
		text, _ := tok.Chat([]tokenizer.Message{{Role: "user", Content: field("messages.0.content")}}, format)
		preamble := map[string]int{"": 79, "low": 0}[field("reasoning_effort")+field("chat_template_kwargs.reasoning_effort")]
		count := preamble + len(tok.Encode(text))
		switch r.URL.Path {
		case "/tokenize":
			_ = json.NewEncoder(w).Encode(map[string]any{"tokens": make([]int, count)})
		case "/v1/chat/completions":
			counts, _ := json.Marshal(map[string]int{"prompt_tokens": count, "cached_tokens": preamble})
			play{oneToken, sseEnd(1, "length", string(counts[1:len(counts)-1]))}.perform(r.Context(), w)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	for _, extra := range []map[string]any{nil, {"reasoning_effort": "low"}} {
		res := runValid(t, loadgen.Config{
			URL: server.URL, Model: "m", API: loadgen.Chat, Requests: 2, ExtraBody: extra,
			Workload: loadgen.Synthetic{ISL: 200, OSL: 1, ChatOptions: format, Finder: &loadgen.TokenizerFinder{Name: dir}},
		})
		if res.InputTokens != 400 || warningCodes(res) != "" {
			t.Errorf("with %v: two prompts had %d tokens, and the warnings are %q", extra, res.InputTokens, warningCodes(res))
		}
	}
}
