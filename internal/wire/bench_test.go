package wire

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"time"
)

// tokenShapes are each server's ordinary token event. The verbs are the text and a count.
var tokenShapes = []struct{ name, format string }{
	{"vllm-completions", `{"id":"cmpl-8f14e45fceea167a5a36dedd4bea2543","object":"text_completion","created":1767225600,"model":"Qwen/Qwen3-8B",` +
		`"choices":[{"index":0,"text":%[1]s,"logprobs":null,"finish_reason":null,"stop_reason":null,"prompt_token_ids":null,"token_ids":null}],"usage":null}`},
	{"vllm-chat", `{"id":"chatcmpl-8f14e45fceea167a5a36dedd4bea2543","object":"chat.completion.chunk","created":1767225600,"model":"Qwen/Qwen3-8B",` +
		`"choices":[{"index":0,"delta":{"content":%[1]s},"logprobs":null,"finish_reason":null,"token_ids":null}]}`},
	{"sglang-chat", `{"id":"8f14e45fceea167a5a36dedd4bea2543","object":"chat.completion.chunk","created":1767225600,"model":"Qwen/Qwen3-8B",` +
		`"choices":[{"index":0,"delta":{"role":null,"content":null,"reasoning_content":%[1]s,"tool_calls":null},"logprobs":null,` +
		`"finish_reason":null,"matched_stop":null}],"usage":null}`},
	{"trtllm-chat", `{"id":"chatcmpl-8f14e45fceea167a5a36dedd4bea2543","object":"chat.completion.chunk","created":1767225600,"model":"Qwen3-8B",` +
		`"choices":[{"index":0,"delta":{"content":%[1]s,"reasoning_content":"","tool_calls":[]},"avg_decoded_tokens_per_iter":2.4285714626312256}],` +
		`"usage":{"prompt_tokens":1024,"total_tokens":1%[2]d,"completion_tokens":%[2]d,"prompt_tokens_details":{"cached_tokens":0}}}`},
	{"dynamo-tool", `{"id":"chatcmpl-8f14e45f-ceea-167a-5a36-dedd4bea2543","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,` +
		`"function":{"arguments":%[1]s}}]}}],"created":1767225600,"model":"Qwen/Qwen3-8B","object":"chat.completion.chunk","usage":null}`},
	{"thinking-parts", `{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":%[1]s}]}]}}],"created":%[2]d}`},
	{"llamacpp-completions", `{"choices":[{"text":%[1]s,"index":0,"logprobs":null,"finish_reason":null}],"created":1767225600,"model":"qwen3",` +
		`"system_fingerprint":"b1-3c585b3","object":"text_completion","id":"chatcmpl-TxX2Qcn7gR7VTLJH75zlG9LtLx3dFAKG"}`},
}

func tokenEvents(format string) []string {
	texts := []string{`" the"`, `"\n\n"`, `" \"quoted\""`, `"你好"`, `"\u00e9t\u00e9"`, `" international"`, `"."`, `"\ud83d\ude00"`, `"\\t"`, `"){"`, `" of a few tokens"`}
	events := make([]string, 256)
	for i := range events {
		events[i] = fmt.Sprintf(format, texts[i*i%251%len(texts)], i+1)
	}
	return events
}

// A tokenFeed pushes one token event a read, framed as a server would, and never runs out.
type tokenFeed struct {
	Response
	reads [][]byte
	next  int
}

func newTokenFeed(format string) *tokenFeed {
	f := new(tokenFeed)
	for _, event := range tokenEvents(format) {
		f.reads = append(f.reads, []byte(chunk(data(event))))
	}
	f.reset(decoded(smallRequest), gapList{deltas: make([]byte, 0, 4096)}, new(atomic.Int64))
	f.push([]byte(unended()), 1)
	return f
}

func (f *tokenFeed) feed() {
	if f.next == len(f.reads) {
		f.next, f.count, f.gaps.deltas = 0, 0, f.gaps.deltas[:0]
	}
	f.push(f.reads[f.next], f.at+20*time.Millisecond)
	f.next++
}

func (f *tokenFeed) check(t testing.TB) {
	t.Helper()
	if f.over || f.count != f.next {
		t.Fatalf("%d of %d events were tokens: %s", f.count, f.next, f.message)
	}
}

func TestTokenEventsAllocateNothing(t *testing.T) {
	for _, shape := range tokenShapes {
		f := newTokenFeed(shape.format)
		allocs := testing.AllocsPerRun(3, func() {
			for range f.reads {
				f.feed()
			}
		})
		if f.check(t); allocs != 0 {
			t.Errorf("%s: %v allocations for %d events", shape.name, allocs, len(f.reads))
		}
	}
}

// A plainChunk is the least that a client built on encoding/json would decode.
type plainChunk struct {
	Choices []struct {
		Text  string
		Delta struct {
			Role, Content, Reasoning string
			ReasoningContent         string `json:"reasoning_content"`
		}
		FinishReason string `json:"finish_reason"`
	}
	Usage *struct {
		CompletionTokens int `json:"completion_tokens"`
	}
}

// BenchmarkDecode times one token event. The decoder also undoes the HTTP and SSE framing,
// and keeps the tally; encoding/json is given the bare JSON.
func BenchmarkDecode(b *testing.B) {
	for _, shape := range tokenShapes {
		b.Run("shape="+shape.name+"/by=wire", func(b *testing.B) {
			f := newTokenFeed(shape.format)
			b.ReportAllocs()
			for b.Loop() {
				f.feed()
			}
			f.check(b)
		})
		b.Run("shape="+shape.name+"/by=encoding-json", func(b *testing.B) {
			var events [][]byte
			for _, event := range tokenEvents(shape.format) {
				events = append(events, []byte(event))
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := json.Unmarshal(events[i%len(events)], new(plainChunk)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
