package protocol

import (
	"testing"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
	"github.com/goloadgen/go-loadgen/internal/wire"
)

func TestExplainHidesSecrets(t *testing.T) {
	got := Explain(401, []byte(`{"error":{"message":"bad key\n0123456789"}}`), secret.Set{"0123456789"})
	if want := "HTTP 401 Unauthorized: bad key [redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOverflowIsToldFromOtherErrors(t *testing.T) {
	overflows := []string{
		`{"message":"Invalid request","type":"Bad Request","code":400,"details":{"type":"context_length","limit":8,"actual":10}}`,
		`{"error": {"message": "Invalid request", "details": {"type": "context_length"}}}`,
		`{"error":{"message":"no","code":"context_length_exceeded"}}`,
		`{"error":{"message":"no","type":"exceed_context_size_error"}}`,
		"This model's maximum context length is 1024 tokens.",
		"However, the model's context length is only 1024 tokens",
		"max_tokens=2000 cannot be greater than max_model_len=1024.",
		"The decoder prompt (length 9) is longer than the maximum model length of 8.",
		"The input (9 tokens) is longer than the model's context length (8 tokens).",
		"Input length (9 tokens) exceeds the maximum allowed length (8 tokens).",
		"The sum of prompt length (9), query length (0) should not exceed max_num_tokens (8)",
		"Prompt length (9) exceeds maximum input length (8).",
		"litellm.ContextWindowExceededError: no",
		"Your input exceeds the context window of this model.",
		"prompt is too long: 9 tokens > 8 maximum",
		"input length and `max_tokens` exceed context limit: 5 + 4 > 8",
		"Input is too long for requested model.",
		"The input token count (9) exceeds the maximum number of tokens allowed (8).",
		"Prompt contains 9 tokens, too large for model with 8 maximum context length",
		"This model's maximum prompt length is 8 but the request contains 9 tokens.",
		"Please reduce the length of the messages or completion.",
		"Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8.",
		"Your request exceeded model token limit: 8",
	}
	others := []string{
		"failed to allocate the KV cache for context length 8192",
		"CUDA out of memory. Try a smaller maximum context length.",
		"could not read the context length from config.json",
		"context deadline exceeded",
		"Deadline exceeded while probing the model for its context length",
		"Context size has been exceeded.", // llama.cpp's shared cache is full
		`{"error":{"message":"the worker died","context_length":8192}}`,
	}
	for want, bodies := range map[string][]string{wire.KindContextOverflow: overflows, wire.KindHTTPStatus: others} {
		for _, body := range bodies {
			for _, status := range []int{400, 500} {
				if got, _ := explainPage(status, "", []byte(body)); got != want {
					t.Errorf("%d %s is %s, want %s", status, body, got, want)
				}
			}
		}
	}
}
