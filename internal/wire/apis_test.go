package wire

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

// typed is an event of Responses or Messages. Its members each start with a comma.
func typed(kind, members string) string {
	return "event: " + kind + "\n" + data(`{"type":"`+kind+`"`+members+`}`)
}

func responseEnd(kind, members string) string {
	return typed("response."+kind, `,"response":{`+members+`}`)
}

func blockDelta(members string) string {
	return typed("content_block_delta", `,"index":0,"delta":{`+members+`}`)
}

func responsesCases() []replyCase {
	const counts = `"usage":{"input_tokens":9,"output_tokens":2,"total_tokens":11}`
	word := typed("response.output_text.delta", `,"delta":"a"`)
	start, end := responseEnd("created", `"status":"in_progress"`), responseEnd("completed", `"status":"completed",`+counts)
	good := outcome{Finish: "completed", Events: 2, Usage: Usage{9, 2, -1, -1}}
	const output = `"output":[{"content":[{"text":"ab","type":"output_text"}],"type":"message"}]`
	return []replyCase{
		succeeds("unknown events and repeats", streamed(start, word, typed("response.new", `,"delta":"x"`), word,
			typed("response.output_text.done", `,"text":"aa"`), end), good),
		succeeds("reasoning and cached tokens", streamed(typed("response.reasoning_text.delta", `,"delta":"hm"`), word, responseEnd("completed",
			`"usage":{"input_tokens":9,"input_tokens_details":{"cached_tokens":8},"output_tokens":2,"output_tokens_details":{"reasoning_tokens":1}}`)),
			outcome{Finish: "completed", Events: 2, Usage: Usage{9, 2, 8, 1}}),
		succeeds("a call", streamed(typed("response.output_item.added", `,"item":{"type":"function_call","name":"f","arguments":""}`),
			typed("response.function_call_arguments.delta", `,"delta":"{}"`), end), good),
		succeeds("text only at the end", streamed(start, responseEnd("completed", output+","+counts)),
			outcome{Finish: "completed", Events: 1, First: 2, Usage: good.Usage}),
		fails("no end event", streamed(start, word), KindTruncated, "no response.completed"),
		fails("[DONE] is no end event", streamed(word, done), KindTruncated, "after token event 1"),
		fails("failed", streamed(word, responseEnd("failed", `"error":{"message":"boom"}`), done), KindStreamError, "boom"),
		fails("failed without a word", streamed(word, responseEnd("failed", `"error":null`)), KindAborted, "failed"),
		fails("completed, but cancelled", streamed(word, responseEnd("completed", `"status":"cancelled"`)), KindAborted, "cancelled"),
		fails("filtered", streamed(word, responseEnd("incomplete", `"incomplete_details":{"reason":"content_filter"}`)), KindAborted, "content_filter"),
		fails("an unnamed error", streamed(word, data(`{"type":"error","code":"x","message":"boom"}`), end), KindStreamError, "boom"),
		fails("a gateway's error", streamed(word, data(apiError("prompt is too long")), end), KindContextOverflow, "too long"),
		fails("broken JSON", streamed(word, typed("response.output_text.delta", `,"delta":`), end), KindMalformed, "delta"),
		fails("no token", streamed(start, responseEnd("completed", `"output":[]`)), KindEmpty, "no tokens"),
		fails("whole, unasked", sized(200, "{"+output+"}"), KindMalformed, "streaming"),
		succeeds("whole", sized(200, `{"status":"completed","error":null,`+output+","+counts+"}"),
			outcome{Finish: "completed", Usage: good.Usage}).unstreamed(),
		fails("failed", sized(200, `{"status":"failed","error":{"message":"boom"}}`), KindStreamError, "boom").unstreamed(),
		fails("queued", sized(200, `{"status":"queued","output":[]}`), KindTruncated, "still queued").unstreamed(),
	}
}

func messagesCases() []replyCase {
	start := func(counts string) string { return typed("message_start", `,"message":{"usage":{`+counts+`}}`) }
	end := func(reason, counts string) string {
		return typed("message_delta", `,"delta":{"stop_reason":"`+reason+`"},"usage":{`+counts+`}`)
	}
	word, stop := blockDelta(`"type":"text_delta","text":"a"`), typed("message_stop", "")
	const cached = `"input_tokens":1,"cache_read_input_tokens":5,"cache_creation_input_tokens":3,"output_tokens":1`
	counted := func(name, first, last string, want Usage) replyCase {
		return succeeds(name, streamed(start(first), word, word, end("end_turn", last), stop), outcome{Finish: "end_turn", Events: 2, Usage: want})
	}
	return []replyCase{
		counted("the cache's tokens are input", cached, `"output_tokens":2`, Usage{9, 2, 5, -1}),
		counted("cached tokens count once", `"input_tokens":9`, cached+`,"output_tokens":2`, Usage{9, 2, 5, -1}),
		counted("input repeated without the cache", cached, `"input_tokens":1,"output_tokens":2`, Usage{9, 2, 5, -1}),
		counted("zeros at the end", cached, `"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":2`, Usage{9, 2, 5, -1}),
		counted("the first output count is a placeholder", cached, "", Usage{9, -1, 5, -1}),
		succeeds("only text is tokens", streamed("event: ping\ndata: ping\n\n", typed("ping", ""),
			blockDelta(`"type":"thinking_delta","thinking":"hm"`), blockDelta(`"type":"signature_delta","signature":"x"`),
			blockDelta(`"type":"citations_delta","citation":{"text":"x"}`),
			typed("content_block_start", `,"index":1,"content_block":{"type":"tool_use","id":"1","name":"f","input":{}}`),
			blockDelta(`"type":"input_json_delta","partial_json":""`), blockDelta(`"type":"input_json_delta","partial_json":"{}"`),
			end("tool_use", `"output_tokens":9`), stop), outcome{Finish: "tool_use", Events: 3, Usage: Usage{-1, 9, -1, -1}}),
		fails("no end event", streamed(word, end("end_turn", ""), done), KindTruncated, "no message_stop"),
		fails("overloaded", streamed(word, typed("error", `,"error":{"type":"overloaded_error","message":"Overloaded"}`)), KindStreamError, "Overloaded"),
		fails("refused", streamed(word, end("refusal", ""), stop), KindAborted, "refusal"),
		fails("broken JSON", streamed(word, blockDelta(`"text":`), stop), KindMalformed, "text"),
		fails("no token", streamed(start(cached), stop), KindEmpty, "no tokens"),
		succeeds("whole", sized(200, `{"content":[{"type":"text","text":"a"}],"stop_reason":"max_tokens","usage":{`+cached+`}}`),
			outcome{Finish: "max_tokens", Usage: Usage{9, 1, 5, -1}}).unstreamed(),
		fails("an error", sized(200, `{"type":"error","error":{"message":"boom"}}`), KindStreamError, "boom").unstreamed(),
	}
}

// Each request of a batched API has two inputs.
func batchOf(name, body string, tokens int) replyCase {
	return succeeds(name, sized(200, body), outcome{Usage: Usage{tokens, -1, -1, -1}}).unstreamed()
}

func lacksOne(name, body string) replyCase {
	return fails(name, sized(200, body), KindMalformed, "for 1 of 2 inputs").unstreamed()
}

func embeddingsCases() []replyCase {
	after := func(second string) string { return `{"data":[{"index":0,"embedding":[1,-2e-3]}` + second + `]}` }
	return []replyCase{
		batchOf("base64, out of order", `{"data":[{"index":1,"embedding":"AAAA"},{"index":0,"embedding":"AAAA"}],"usage":{"prompt_tokens":7}}`, 7),
		batchOf("a vector for each token", after(`,{"embedding":[[1],[2]]}`), -1),
		succeeds("TEI", strings.Replace(sized(200, `[[1],[2]]`), "\r\n", "\r\nx-compute-tokens: 7\r\n", 1),
			outcome{Usage: Usage{7, -1, -1, -1}}).unstreamed(),
		lacksOne("one missing", after("")),
		lacksOne("one twice", after(`,{"index":0,"embedding":[1]}`)),
		lacksOne("for no input", after(`,{"index":2,"embedding":[1]}`)),
		lacksOne("empty", after(`,{"index":1,"embedding":[]}`)),
		lacksOne("empty base64", after(`,{"index":1,"embedding":""}`)),
		lacksOne("null", after(`,{"index":1,"embedding":null}`)),
		lacksOne("NaN", after(`,{"index":1,"embedding":[1,null]}`)),
		fails("one too many", sized(200, `[[1],[2],[3]]`), KindMalformed, "a list of 3").unstreamed(),
		fails("none", sized(200, `{"data":[]}`), KindEmpty, "no vectors").unstreamed(),
		fails("an error", sized(200, apiError("boom")), KindStreamError, "boom").unstreamed(),
	}
}

func rerankCases() []replyCase {
	const two = `[{"index":1,"relevance_score":0},{"index":0,"relevance_score":-1.5}]`
	return []replyCase{
		batchOf("Cohere", `{"results":`+two+`,"meta":{"billed_units":{"search_units":1}}}`, -1),
		batchOf("only a total", `{"results":`+two+`,"usage":{"total_tokens":7}}`, 7),
		batchOf("SGLang", `[{"index":0,"score":1,"meta_info":{"prompt_tokens":3}},{"index":1,"score":0,"meta_info":{"prompt_tokens":4}}]`, 7),
		batchOf("NIM", `{"rankings":[{"index":1,"logit":2},{"index":0,"logit":-1}]}`, -1),
		batchOf("vLLM's score", `{"data":[{"index":0,"score":1},{"index":1,"score":1}],"usage":{"prompt_tokens":7}}`, 7),
		lacksOne("one missing", `[{"index":0,"score":1}]`),
		lacksOne("no score", `[{"index":0,"score":1},{"index":1}]`),
		lacksOne("null", `[{"index":0,"score":1},{"index":1,"score":null}]`),
	}
}

// capturedCases are what real servers sent.
func capturedCases(t testing.TB, api string) (cases []replyCase) {
	for name, want := range map[string]outcome{
		"llamacpp/responses":  {Finish: "completed", Events: 8, Usage: Usage{12, 8, 0, -1}},
		"vllm/responses":      {Finish: "max_output_tokens", Events: 16, Usage: Usage{34, 16, 0, 0}},
		"dynamo/responses":    {Finish: "max_output_tokens", Events: 16, Usage: Usage{34, 16, 0, 0}},
		"litellm/responses":   {Finish: "completed", Events: 16, Usage: Usage{12, 16, 11, -1}},
		"llamacpp/messages":   {Finish: "max_tokens", Events: 8, Usage: Usage{12, 8, 11, -1}},
		"vllm/messages":       {Finish: "max_tokens", Events: 8, Usage: Usage{34, 8, 0, -1}},
		"dynamo/messages":     {Finish: "max_tokens", Events: 8, First: 1, Usage: Usage{34, 8, -1, -1}},
		"litellm/messages":    {Finish: "max_tokens", Events: 8, Usage: Usage{12, 8, 11, -1}},
		"llamacpp/embeddings": {Usage: Usage{6, -1, -1, -1}},
		"vllm/embeddings":     {Kind: KindMalformed}, // it answers one input
		"llamacpp/rerank":     {Usage: Usage{16, -1, -1, -1}},
		"vllm/rerank":         {Usage: Usage{21, -1, -1, -1}},
	} {
		if !strings.HasSuffix(name, api) {
			continue
		}
		cases = append(cases, replyCase{name: name, raw: fixture.Capture(t, name), want: want, noStream: want.Events == 0})
	}
	slices.SortFunc(cases, func(a, b replyCase) int { return strings.Compare(a.name, b.name) })
	return cases
}

var casesOfAPI = map[string]func() []replyCase{
	"responses": responsesCases, "messages": messagesCases, "embeddings": embeddingsCases, "rerank": rerankCases,
}

func TestEachAPIAtEverySplit(t *testing.T) {
	for api, cases := range casesOfAPI {
		for _, c := range append(cases(), capturedCases(t, api)...) {
			t.Run(api+"/"+c.name, func(t *testing.T) {
				c.check(t, decodeAs(api, !c.noStream, false, cutEvery(c.raw, 1)...))
				for i := 0; i < len(c.raw) && !t.Failed(); i++ {
					c.check(t, decodeAs(api, !c.noStream, false, c.raw[:i], c.raw[i:]))
				}
			})
		}
	}
}

func TestOnlyGeneratedTextStartsTheClockOnTypedEvents(t *testing.T) {
	for api, events := range map[string][]string{
		"responses": {
			responseEnd("created", "") + typed("response.output_item.added", `,"item":{"type":"reasoning","summary":[]}`),
			typed("response.reasoning_summary_text.delta", `,"delta":"hm"`),
			typed("response.output_item.added", `,"item":{"type":"message","content":[]}`),
			typed("response.output_text.delta", `,"delta":"a"`), responseEnd("completed", ""), done,
		},
		"messages": {
			typed("message_start", "") + typed("content_block_start", `,"content_block":{"type":"thinking","thinking":""}`),
			blockDelta(`"thinking":"hm"`), typed("content_block_start", `,"content_block":{"type":"text","text":""}`),
			blockDelta(`"text":"a"`), typed("message_delta", `,"delta":{"stop_reason":"end_turn"}`), typed("message_stop", ""),
		},
	} {
		reads := []string{unended()}
		for _, event := range events {
			reads = append(reads, chunk(event))
		}
		reply := decodeAs(api, true, true, reads...)
		var got []int64
		for _, at := range []time.Time{reply.FirstToken, reply.FirstAnswer, reply.End} {
			got = append(got, at.Sub(reply.Start).Milliseconds())
		}
		if want := []int64{3, 5, 6}; !slices.Equal(got, want) {
			t.Errorf("%s: first token, first answer and end are at %v ms, want %v (%s)", api, got, want, reply.Message)
		}
	}
}

func FuzzResponses(f *testing.F)  { fuzzAPI(f, "responses") }
func FuzzMessages(f *testing.F)   { fuzzAPI(f, "messages") }
func FuzzEmbeddings(f *testing.F) { fuzzAPI(f, "embeddings") }
func FuzzRerank(f *testing.F)     { fuzzAPI(f, "rerank") }

// fuzzAPI takes its input as the body of a reply.
func fuzzAPI(f *testing.F, api string) {
	batched := api == "embeddings" || api == "rerank"
	for _, c := range casesOfAPI[api]() {
		_, body, _ := strings.Cut(c.raw, "\r\n\r\n")
		f.Add(strings.ReplaceAll(body, "\r\n", "\n"), !c.noStream, uint8(len(c.name)))
	}
	f.Fuzz(func(t *testing.T, body string, stream bool, size uint8) {
		raw, stream := streamed(body), stream && !batched
		whole, cut := decodeAs(api, stream, false, raw), decodeAs(api, stream, true, cutEvery(raw, int(size)+1)...)
		if outcomeOf(whole) != outcomeOf(cut) || whole.Message != cut.Message {
			t.Fatalf("whole: %+v\nin pieces: %+v", whole, cut)
		}
		checkInvariants(t, cut, stream)
	})
}

// typedShapes are ordinary token events. The verbs are as in tokenShapes.
var typedShapes = []struct{ api, name, event, format string }{
	{"responses", "text", "response.output_text.delta", `{"content_index":0,"delta":%[1]s,"item_id":"msg_99686f2a19435783",` +
		`"logprobs":[],"output_index":0,"sequence_number":%[2]d,"type":"response.output_text.delta"}`},
	{"responses", "tool", "response.function_call_arguments.delta",
		`{"type":"response.function_call_arguments.delta","sequence_number":%[2]d,"item_id":"fc_1","output_index":1,"delta":%[1]s}`},
	{"messages", "text", "content_block_delta", `{"type":"content_block_delta","delta":{"type":"text_delta","text":%[1]s},"index":0}`},
	{"messages", "usage", "content_block_delta", `{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta",` +
		`"thinking":%[1]s},"usage":{"input_tokens":34,"output_tokens":%[2]d,"cache_creation_input_tokens":0}}`},
}

func newTypedFeed(api, name, format string) *tokenFeed {
	f := new(tokenFeed)
	for _, event := range tokenEvents(format) {
		f.reads = append(f.reads, []byte(chunk("event: "+name+"\n"+data(event))))
	}
	f.reset(&Request{Stream: true, Decoder: NewDecoder(api, true)}, gapList{deltas: make([]byte, 0, 4096)}, new(atomic.Int64))
	f.push([]byte(unended()), 1)
	return f
}

func TestTypedTokenEventsAllocateNothing(t *testing.T) {
	for _, shape := range typedShapes {
		f := newTypedFeed(shape.api, shape.event, shape.format)
		allocs := testing.AllocsPerRun(3, func() {
			for range f.reads {
				f.feed()
			}
		})
		if f.check(t); allocs != 0 {
			t.Errorf("%s %s: %v allocations for %d events", shape.api, shape.name, allocs, len(f.reads))
		}
	}
}

func BenchmarkDecodeTyped(b *testing.B) {
	for _, shape := range typedShapes {
		b.Run(fmt.Sprintf("api=%s/shape=%s", shape.api, shape.name), func(b *testing.B) {
			f := newTypedFeed(shape.api, shape.event, shape.format)
			b.ReportAllocs()
			for b.Loop() {
				f.feed()
			}
			f.check(b)
		})
	}
}
