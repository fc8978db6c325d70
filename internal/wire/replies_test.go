package wire

import (
	"fmt"
	"slices"
	"strings"
)

// Builders of raw HTTP replies.

const bom = "\ufeff"

const streamHead = "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

// unended is a chunked reply that lacks its last chunk.
func unended(pieces ...string) string {
	var reply strings.Builder
	reply.WriteString(streamHead + "Transfer-Encoding: chunked\r\n\r\n")
	for _, piece := range pieces {
		reply.WriteString(chunk(piece))
	}
	return reply.String()
}

func streamed(pieces ...string) string { return unended(pieces...) + chunk("") }

func sized(status int, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s", status, len(body), body)
}

func data(json string) string { return "data: " + json + "\n\n" }

func choice(fields string) string { return data(`{"choices":[{"index":0,` + fields + `}]}`) }

func text(s string) string { return choice(`"text":"` + s + `","finish_reason":null`) }

func delta(fields string) string { return choice(`"delta":{` + fields + `},"finish_reason":null`) }

func usage(prompt, completion int) string {
	return data(fmt.Sprintf(`{"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, prompt, completion))
}

func apiError(message string) string { return `{"error":{"message":"` + message + `","code":400}}` }

var (
	done      = data("[DONE]")
	finish    = choice(`"text":"","finish_reason":"length"`)
	twoTokens = text("a") + text("b") + finish + usage(9, 2) + done
	goodReply = streamed(text("a"), text("b"), finish+usage(9, 2), done)
	wholeText = `{"choices":[{"text":"ab","finish_reason":"length"}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`
)

// An outcome is the part of a Reply that does not depend on time.
type outcome struct {
	Kind, Finish  string
	Events, First int
	Usage         Usage
	Accept        float64
}

func outcomeOf(r *Reply) outcome {
	if r.Kind != "" {
		return outcome{Kind: r.Kind}
	}
	return outcome{Finish: r.FinishReason, Events: r.Events, First: r.FirstEventTokens, Usage: r.Usage, Accept: r.AcceptLength}
}

var two = outcome{Finish: "length", Events: 2, Usage: Usage{9, 2, -1, -1}}

// A replyCase is all that a server sends before it closes the connection.
type replyCase struct {
	name     string
	raw      string
	want     outcome
	says     string // part of the message
	noStream bool
}

func succeeds(name, raw string, want outcome) replyCase {
	return replyCase{name: name, raw: raw, want: want}
}

func fails(name, raw, kind, says string) replyCase {
	return replyCase{name: name, raw: raw, want: outcome{Kind: kind}, says: says}
}

func (c replyCase) unstreamed() replyCase {
	c.name, c.noStream = "not streamed: "+c.name, true
	return c
}

var dialectCases = []replyCase{
	succeeds("vLLM completions", streamed(text("a"), text(""), choice(`"text":"c","finish_reason":"length","stop_reason":null`), usage(9, 3), done),
		outcome{Finish: "length", Events: 3, Usage: Usage{9, 3, -1, -1}}),
	succeeds("vLLM chat with reasoning", streamed(delta(`"role":"assistant","content":""`), delta(`"reasoning":"Hm"`),
		choice(`"delta":{"content":"Hi"},"finish_reason":"stop"`),
		data(`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":8},`+
			`"completion_tokens_details":{"reasoning_tokens":1}},"metrics":{"speculative_decoding":{"mean_acceptance_length":2.5}}}`), done),
		outcome{Finish: "stop", Events: 2, Usage: Usage{9, 2, 8, 1}, Accept: 2.5}),
	succeeds("vLLM continuous usage", streamed(
		data(`{"choices":[{"delta":{"role":"assistant","content":""}}],"usage":{"prompt_tokens":9,"completion_tokens":0}}`),
		data(`{"choices":[{"delta":{"content":"abc"}}],"usage":{"prompt_tokens":9,"completion_tokens":3}}`),
		data(`{"choices":[{"delta":{"content":""}}],"usage":{"prompt_tokens":9,"completion_tokens":4}}`),
		data(`{"choices":[{"delta":{"content":"d"},"finish_reason":"length"}],"usage":{"prompt_tokens":9,"completion_tokens":5}}`), done),
		outcome{Finish: "length", Events: 3, First: 3, Usage: Usage{9, 5, -1, -1}}),
	succeeds("vLLM token ids", streamed(choice(`"text":"ab","token_ids":[5,6],"prompt_token_ids":[1,2,3]`), finish, done),
		outcome{Finish: "length", Events: 1, First: 2, Usage: NoUsage}),
	succeeds("SGLang chat", streamed(delta(`"role":"assistant","content":"","reasoning_content":null,"tool_calls":null`),
		data(`{"choices":[{"delta":{"role":null,"content":null,"reasoning_content":"Hm"},"finish_reason":null}],"usage":null,"error":null}`),
		delta(`"role":null,"content":"Hi"`), choice(`"delta":{"role":null,"content":null},"finish_reason":"length","matched_stop":null`),
		data(`{"choices":[],"sglext":{"spec_tokens_details":{"spec_accept_length":3.25,"spec_verify_ct":4}}}`),
		data(`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"reasoning_tokens":1,"prompt_tokens_details":null}}`), done),
		outcome{Finish: "length", Events: 2, Usage: Usage{9, 2, -1, 1}, Accept: 3.25}),
	succeeds("TensorRT-LLM chat", streamed(data(`{"choices":[{"delta":{"role":"assistant"}}]} `),
		choice(`"delta":{"content":"a","reasoning_content":"","tool_calls":[]},"avg_decoded_tokens_per_iter":1.0`),
		choice(`"delta":{"content":"","reasoning_content":""},"finish_reason":"","avg_decoded_tokens_per_iter":2.0`),
		choice(`"delta":{"content":"b"},"finish_reason":"length","avg_decoded_tokens_per_iter":1.75`), usage(9, 5), done),
		outcome{Finish: "length", Events: 3, Usage: Usage{9, 5, -1, -1}, Accept: 1.75}),
	succeeds("TensorRT-LLM draft totals", streamed(choice(`"text":"a","finish_reason":"stop",`+
		`"speculative_decoding":{"total_accepted_draft_tokens":6,"total_draft_tokens":12,"num_spec_steps":4}`), done),
		outcome{Finish: "stop", Events: 1, Usage: NoUsage, Accept: 2.5}),
	succeeds("Dynamo chat", streamed(delta(`"role":"assistant","content":"a"`), delta(``), choice(`"delta":{},"finish_reason":"length"`), usage(9, 2), done), two),
	succeeds("llama.cpp completions", streamed(":\n\n", data(`{"choices":[{"text":""}],"prompt_progress":{"processed":5}}`), text("a"), text("b"),
		data(`{"choices":[{"text":"","finish_reason":"length"}],"usage":{"prompt_tokens":9,"completion_tokens":6},`+
			`"timings":{"cache_n":4,"predicted_n":6,"draft_n":8,"draft_n_accepted":3,"prompt_ms":1.5e-3}}`), done),
		outcome{Finish: "length", Events: 2, Usage: Usage{9, 6, 4, -1}, Accept: 2}),
	succeeds("llama.cpp repeated roles", streamed(delta(`"role":"assistant","content":null`), delta(`"role":"assistant","content":null`), twoTokens), two),
	succeeds("tool call", streamed(delta(`"tool_calls":[{"index":0,"id":"1","type":"function","function":{"name":"f","arguments":""}}]`),
		delta(`"tool_calls":[{"index":0,"function":{"arguments":"{\"a\""}}]`), choice(`"delta":{},"finish_reason":"tool_calls"`), done),
		outcome{Finish: "tool_calls", Events: 2, Usage: NoUsage}),
	succeeds("a gateway's own fields", streamed(data(`{"type":"ping","code":200,"message":"wait","error":null}`),
		data(`{"choices":[],"error":{},"code":1000,"detail":"a"}`), twoTokens), two),
	succeeds("content in parts", streamed(delta(`"content":[{"type":"text","text":"a"}]`), text("b"), finish, usage(9, 2), done), two),
	succeeds("empty delta before the first token", streamed(delta(``), twoTokens), two),
	succeeds("usage beside an empty choice", streamed(text("a"), text("b"), finish,
		data(`{"choices":[{"delta":{"content":""}}],"usage":{"prompt_tokens":9,"completion_tokens":2}}`), done), two),
	succeeds("only token on the finish event", streamed(finish, usage(9, 1), done),
		outcome{Finish: "length", Events: 1, First: 1, Usage: Usage{9, 1, -1, -1}}),
	succeeds("usage of zeros", streamed(text("a"), finish, usage(0, 0), done), outcome{Finish: "length", Events: 1, Usage: NoUsage}),
	succeeds("usage that is no count", streamed(text("a"), finish, data(`{"usage":{"prompt_tokens":-4,"completion_tokens":1e30}}`),
		data(`{"usage":{"prompt_tokens":"9","completion_tokens":1.5}}`), done), outcome{Finish: "length", Events: 1, Usage: NoUsage}),
	succeeds("spaces and escapes", streamed(data(` { "cho\u0069ces" : [ { "text" : "\"\\\n\u00e9é" } ] } `), text("\xff"), finish, usage(9, 2), done), two),
	succeeds("completions", sized(200, wholeText), outcome{Finish: "length", Usage: two.Usage}).unstreamed(),
	succeeds("chat", streamed("\n", `{"choices":[{"message":{"role":"assistant",`, `"content":"a"},"finish_reason":"stop"}]}`),
		outcome{Finish: "stop", Usage: NoUsage}).unstreamed(),
}

var protocolCases = []replyCase{
	succeeds("CRLF", streamed(strings.ReplaceAll(twoTokens, "\n", "\r\n")), two),
	succeeds("CR", streamed(strings.ReplaceAll(twoTokens, "\n", "\r")), two),
	succeeds("byte order mark", streamed(bom+twoTokens), two),
	succeeds("no space", streamed(strings.ReplaceAll(twoTokens, "data: ", "data:")), two),
	succeeds("comments and fields", streamed(": hi\n\nretry: 5\nid: 1\nevent: message\nextra: 1\n"+twoTokens), two),
	succeeds("other events", streamed("event: ping\ndata: pong\n\ndata:\n\ndata\n\n"+data("{}")+twoTokens), two),
	succeeds("data over several lines", streamed("data: {\"choices\":\r\n: hi\r\ndata: [{\"text\":\"a\"}]}\r\nid: 2\r\n\r\n"+text("b")+finish+usage(9, 2)+done), two),
	succeeds("no [DONE]", streamed(text("a"), text("b"), finish, usage(9, 2)), two),
	succeeds("no last blank line", streamed(text("a"), text("b"), finish, strings.TrimSpace(usage(9, 2))), two),
	succeeds("[DONE] with no line break", streamed(text("a"), "data: [DONE]"), outcome{Events: 1, Usage: NoUsage}),
	succeeds("cut after [DONE]", unended(twoTokens), two),
	succeeds("events after [DONE]", streamed(twoTokens, text("c"), data("{")), two),
	succeeds("extensions and trailers", unended()+fmt.Sprintf("%04X ;a=\"b\"\r\n%s\r\n0;c\r\nX-Sum: 1\r\n\r\n", len(twoTokens), twoTokens), two),
	succeeds("trailers of any name", strings.Replace(unended(twoTokens), "\r\n", "\r\nTrailer: Content-Type, X-Forwarded-For\r\n", 1)+
		"0\r\nContent-Type: a\r\nX-Forwarded-For: b\r\n\r\n", two),
	succeeds("a length given twice", strings.Replace(sized(200, twoTokens), "\r\n", fmt.Sprintf("\r\ncontent-length:%d\r\n", len(twoTokens)), 1), two),
	succeeds("identity encoding", streamHead+"Transfer-Encoding: identity\r\n\r\n"+twoTokens, two),
	succeeds("interim replies", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"+goodReply, two),
	succeeds("bare line feeds", "\r\n"+strings.ReplaceAll(goodReply, "\r\n", "\n"), two),
	succeeds("content length", sized(200, twoTokens), two),
	succeeds("ended by closing", streamHead+"\r\n"+text("a")+text("b")+finish+usage(9, 2), two),
	succeeds("HTTP/1.0", "HTTP/1.0 200\r\n\r\n"+twoTokens, two),
	succeeds("a header of 5 KB", strings.Replace(goodReply, "\r\n", "\r\nX-Big: "+strings.Repeat("x", 5000)+"\r\n", 1), two),
}

var faultCases = []replyCase{
	fails("401", sized(401, `{"error":"Unauthorized key"}`), KindHTTPStatus, "HTTP 401 Unauthorized: Unauthorized key"),
	fails("404", sized(404, apiError("The model `x` does not exist.")), KindHTTPStatus, "HTTP 404 Not Found: The model `x` does not exist."),
	fails("404 from FastAPI", sized(404, `{"detail":"No route"}`), KindHTTPStatus, ": No route"),
	fails("429", sized(429, apiError("over the maximum context length per minute")), KindHTTPStatus, "HTTP 429"),
	fails("503 with no body", sized(503, ""), KindHTTPStatus, "HTTP 503 Service Unavailable"),
	fails("500 in plain text", "HTTP/1.1 500 X\r\n\r\nit \x1b[31mbroke\n", KindHTTPStatus, "it [31mbroke"),
	fails("500 cut short", strings.TrimSuffix(sized(500, "it broke badly"), "badly"), KindHTTPStatus, "it broke"),
	fails("204", "HTTP/1.1 204 No Content\r\n\r\n", KindHTTPStatus, "HTTP 204"),
	fails("redirect", "HTTP/1.1 308 X\r\nLocation: https://a.example/\r\nContent-Length: 0\r\n\r\n", KindHTTPStatus, "to https://a.example/"),
	fails("502 page", sized(502, "<html><title>Bad &amp; gateway</title><h1>x</h1>"), KindHTTPStatus, "an HTML page, perhaps from a proxy: Bad & gateway"),
	fails("200 page", sized(200, "\n<!doctype html><style>p{}</style><p>Sign in</p>"), KindMalformed, "an HTML page, perhaps from a proxy: Sign in"),
	fails("whole JSON", sized(200, wholeText), KindMalformed, "one whole JSON reply"),
	fails("whole JSON error", sized(200, apiError("no")), KindStreamError, "no"),
	fails("plain text", sized(200, "all is well"), KindMalformed, "not an event stream: all is well"),
	fails("compressed", streamHead+"Content-Encoding: gzip\r\n\r\n\x1f\x8b", KindMalformed, "compressed (gzip)"),
	fails("not HTTP", "SSH-2.0-x\r\n", KindMalformed, "not HTTP"),
	fails("TLS alert", "\x15\x03\x01\x00\x02\x02\x46", KindMalformed, "https://"),
	fails("bad header", "HTTP/1.1 200 OK\r\nContent-Length: x\r\n\r\n", KindMalformed, "not valid HTTP"),
	fails("two lengths", strings.Replace(sized(200, twoTokens), "\r\n", "\r\nContent-Length: 5\r\n", 1), KindMalformed, "not valid HTTP"),
	fails("bad chunk size", unended(text("a"))+"zz\r\n", KindMalformed, "chunked"),
	fails("huge chunk size", unended()+"fffffffffffffffff\r\n", KindMalformed, "chunked"),
	fails("chunk longer than it says", unended()+"2\r\n:\n\n\r\n", KindMalformed, "chunked"),

	fails("vLLM overflow", sized(400, apiError("This model's maximum context length is 8 tokens.")), KindContextOverflow, "is 8 tokens"),
	fails("SGLang overflow", sized(400, `{"object":"error","message":"The input (9 tokens) is longer than the model\u0027s context length (8 tokens)."}`),
		KindContextOverflow, "model's context length"),
	fails("SGLang overflow after the 200", streamed(data(apiError("Requested token count exceeds the limit")), done), KindContextOverflow, "Requested"),
	fails("TensorRT-LLM overflow", streamed(data("{\"object\":\"error\",\"message\":\"`default_max_tokens` (-1) = max_seq_len (8) - 9\"}")), KindContextOverflow, "max_seq_len"),
	fails("llama.cpp overflow", sized(400, `{"error":{"message":"too long","type":"exceed_context_size_error"}}`), KindContextOverflow, "too long"),

	fails("error, then [DONE]", streamed(text("a"), data(apiError("engine died")), done), KindStreamError, "engine died"),
	fails("error after the finish", streamed(text("a"), finish, data(`{"error":"late"}`), usage(9, 1), done), KindStreamError, "late"),
	fails("error field", streamed(text("a"), "error: {\"code\":500,\"message\":\"slot\"}\n\n"), KindStreamError, "slot"),
	fails("error event", streamed(text("a"), "data: worker lost\nevent: error\n\n", done), KindStreamError, "worker lost"),
	fails("error name first", streamed(text("a"), "event: error\n: why\n\n", done), KindStreamError, "error"),
	fails("error by its type", streamed(text("a"), data(`{"type":"InternalServerError","message":"typed"}`), done), KindStreamError, "typed"),
	fails("error by its code", streamed(text("a"), data(`{"code":503,"message":"coded"}`), done), KindStreamError, "coded"),
	fails("error from FastAPI", streamed(text("a"), data(`{"detail":"engine dead"}`), done), KindStreamError, "engine dead"),
	fails("error with no words", streamed(text("a"), data(`{"error":""}`), done), KindStreamError, "error"),
	fails("Groq's error", streamed(text("a"), data(`{"choices":[],"x_groq":{"error":"over_capacity"}}`), done), KindStreamError, "over_capacity"),
	fails("bare error", streamed(text("a"), apiError("bare")+"\n", done), KindStreamError, "bare"),
	fails("abort", streamed(text("a"), choice(`"text":"","finish_reason":"abort"`), finish, usage(9, 1), done), KindAborted, `"abort"`),
	fails("finish reason error", streamed(choice(`"text":"a","finish_reason":"error"`), done), KindAborted, `"error"`),

	fails("nothing", "", KindTruncated, "before any reply"),
	fails("half a head", streamHead, KindTruncated, "headers"),
	fails("cut between chunks", unended(text("a")), KindTruncated, "after token event 1"),
	fails("cut after the finish", unended(text("a"), finish), KindTruncated, "closed"),
	fails("clean end with no finish", streamed(text("a")), KindTruncated, "no finish reason"),
	fails("closed with no finish", streamHead+"\r\n"+text("a"), KindTruncated, "no finish reason"),
	fails("half a usage event", streamed(text("a"), finish, `data: {"usage":{"completion_tokens":10`), KindTruncated, "middle of an event"),
	fails("half a field name", streamed(text("a"), finish, "da"), KindTruncated, "middle of an event"),
	fails("short body", strings.TrimSuffix(sized(200, text("a")+finish+done), done), KindTruncated, "closed"),

	fails("broken JSON", streamed(text("a"), data(`{"usage":{"completion_tokens":10`), done), KindMalformed, `"completion_tokens":10`),
	fails("two objects", streamed(data(`{"choices":[{"text":"a"}]}{}`), done), KindMalformed, "not a valid"),
	fails("NaN", streamed(choice(`"text":"a","logprobs":NaN`), done), KindMalformed, "NaN"),
	fails("not an object", streamed(data("42"), twoTokens), KindMalformed, "42"),
	fails("text of the wrong type", streamed(choice(`"text":5`), done), KindMalformed, "not a valid"),
	fails("deep nesting", streamed(data(`{"a":`+strings.Repeat("[", 99)+strings.Repeat("]", 99)+"}")), KindMalformed, "not a valid"),

	fails("empty body", sized(200, ""), KindEmpty, "empty body"),
	fails("only comments", streamed(":\n\n"), KindEmpty, "no events"),
	fails("only [DONE]", streamed(done), KindEmpty, "no tokens"),
	fails("only a role and a finish", streamed(delta(`"role":"assistant","content":""`), finish, usage(9, 0), done), KindEmpty, "no tokens"),
	fails("only usage", streamed(usage(9, 5), done), KindEmpty, "no tokens"),

	fails("error", sized(200, apiError("no")), KindStreamError, "no").unstreamed(),
	fails("no choices", sized(200, `{"usage":{"completion_tokens":3}}`), KindEmpty, "no choices").unstreamed(),
	fails("no text", sized(200, `{"choices":[{"text":"","finish_reason":"stop"}]}`), KindEmpty, "no tokens").unstreamed(),
	fails("abort", sized(200, strings.Replace(wholeText, "length", "abort", 1)), KindAborted, "abort").unstreamed(),
	fails("broken JSON", sized(200, wholeText[:40]), KindMalformed, "not a valid").unstreamed(),
	fails("closed early", streamHead+"\r\n"+wholeText[:40], KindTruncated, "middle of the reply").unstreamed(),
	fails("events", goodReply, KindMalformed, "event stream").unstreamed(),
}

func allCases() []replyCase { return slices.Concat(dialectCases, protocolCases, faultCases) }
