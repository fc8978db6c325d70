package protocol

import (
	"fmt"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// A usage holds a server's counts as it gave them. One that it did not give is -1.
type usage struct {
	wire.Usage
	total int
}

var noUsage = usage{Usage: wire.NoUsage, total: -1}

// readUsage reads an object of counts, under any provider's names.
func (e *event) readUsage(s *jsonScanner) {
	if !s.object() {
		return
	}
	u, input, read, written := noUsage, -1, -1, 0
	for key := range s.members {
		switch string(key) {
		case "prompt_tokens", "promptTokenCount":
			s.count(&u.Prompt)
		case "input_tokens", "inputTokens", "inputTokenCount":
			s.count(&input)
		case "cache_read_input_tokens", "cacheReadInputTokens", "cacheReadInputTokenCount":
			s.count(&read)
		case "cache_creation_input_tokens", "cacheWriteInputTokens", "cacheWriteInputTokenCount":
			s.count(&written)
		case "completion_tokens", "output_tokens", "outputTokens", "outputTokenCount", "candidatesTokenCount":
			s.count(&u.Completion)
		case "total_tokens", "totalTokens", "totalTokenCount":
			s.count(&u.total)
		case "prompt_tokens_details", "input_tokens_details", "completion_tokens_details", "output_tokens_details":
			if s.object() {
				for key := range s.members {
					u.readDetail(s, key)
				}
			}
		default:
			u.readDetail(s, key)
		}
	}
	if u.Prompt < 0 && input >= 0 {
		u.Prompt = input + max(read, 0) + written // Anthropic's input tokens leave out the cache's
	}
	u.Cached = max(u.Cached, read)
	e.usage.update(&u)
}

// readDetail reads a count that some put in an object of details, and some beside the others.
// Gateways give it under several names, and 0 under those that their provider does not use.
func (u *usage) readDetail(s *jsonScanner, key []byte) {
	n := -1
	switch string(key) {
	case "cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens", "cached_prompt_tokens",
		"cachedContentTokenCount", "cached_content_token_count":
		s.count(&n)
		u.Cached = max(u.Cached, n)
	case "reasoning_tokens", "thinking_tokens", "thoughtsTokenCount", "thoughts_token_count":
		s.count(&n)
		u.Reasoning = max(u.Reasoning, n)
	default:
		s.skip()
	}
}

// update takes each count that a later usage has.
func (u *usage) update(later *usage) {
	set := func(count *int, said int) {
		if said >= 0 {
			*count = said
		}
	}
	if later.Prompt >= 0 || later.Completion >= 0 {
		u.total = later.total // an earlier total is the sum of other counts
	}
	set(&u.Prompt, later.Prompt)
	set(&u.Completion, later.Completion)
	set(&u.Cached, later.Cached)
	set(&u.Reasoning, later.Reasoning)
}

// checked returns the counts that can be true, with reasoning inside the completion's, and says
// what is wrong with any other.
func (u usage) checked(sawText bool) (counts wire.Usage, fault string) {
	unexplained := 0
	if u.total > 0 && u.Prompt >= 0 && u.Completion >= 0 {
		unexplained = u.total - u.Prompt - u.Completion
	}
	if u.Reasoning > 0 && unexplained == u.Reasoning { // as xAI and Gemini count
		u.Completion, unexplained = u.Completion+u.Reasoning, 0
	}
	if u.Cached > 0 && unexplained == u.Cached { // a gateway has passed on Anthropic's input tokens
		u.Prompt, unexplained = u.Prompt+u.Cached, 0
	}
	if u.Completion == 0 && sawText {
		// Some gateways fill usage with zeros. A count that is missing must not pass for 0.
		u.Completion = -1
		if u.Prompt == 0 {
			return wire.NoUsage, ""
		}
	}
	if unexplained != 0 && u.Completion >= 0 {
		fault = fmt.Sprintf("a total of %d for %d input and %d output tokens", u.total, u.Prompt, u.Completion)
	}
	if u.Completion >= 0 && u.Reasoning > u.Completion {
		fault = fmt.Sprintf("%d reasoning tokens among %d output tokens", u.Reasoning, u.Completion)
		u.Reasoning = -1
	}
	return u.Usage, fault
}
