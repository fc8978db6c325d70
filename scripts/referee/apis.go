//go:build linux

package main

import "fmt"

// A script is the bytes of one streamed reply.
type script struct {
	opening string             // sent with the headers; it holds no token
	token   func(n int) []byte // the nth token, from 1, but for the last
	tail    []byte             // the last token and the end
}

var apis = map[string]func(tokens int) script{
	"/v1/completions":      choices("text_completion", `"text":" token"`),
	"/v1/chat/completions": choices("chat.completion.chunk", `"delta":{"content":" token"}`),
	"/v1/responses":        responses,
	"/v1/messages":         messages,
}

func choices(object, payload string) func(int) script {
	event := func(rest string) string {
		return chunked(`data: {"id":"cmpl-8f14e45fceea167a5a36dedd4bea2543","object":"` + object +
			`","created":1767225600,"model":"referee",` + rest + "}\n\n")
	}
	token := func(finish string) string {
		return event(`"choices":[{"index":0,` + payload + `,"logprobs":null,"finish_reason":` + finish + `}],"usage":null`)
	}
	return func(tokens int) script {
		usage := event(fmt.Sprintf(`"choices":[],"usage":{"completion_tokens":%d}`, tokens))
		return script{token: always(token("null")), tail: []byte(token(`"length"`) + usage + chunked("data: [DONE]\n\n") + chunked(""))}
	}
}

func responses(tokens int) script {
	token := func(n int) string {
		return named("response.output_text.delta", fmt.Sprintf(
			`,"sequence_number":%d,"item_id":"msg_8f14e45f","output_index":0,"content_index":0,"delta":" token","logprobs":[]`, n))
	}
	const response = `,"sequence_number":%d,"response":{"id":"resp_8f14e45f","object":"response","model":"referee","output":[],%s}`
	end := fmt.Sprintf(`"status":"incomplete","incomplete_details":{"reason":"max_output_tokens"},"usage":{"output_tokens":%d}`, tokens)
	return script{
		opening: named("response.created", fmt.Sprintf(response, 0, `"status":"in_progress"`)),
		token:   func(n int) []byte { return []byte(token(n)) },
		tail:    []byte(token(tokens) + named("response.incomplete", fmt.Sprintf(response, tokens+1, end)) + chunked("")),
	}
}

func messages(tokens int) script {
	token := named("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":" token"}`)
	return script{
		opening: named("message_start", `,"message":{"id":"msg_8f14e45f","role":"assistant","content":[],"usage":{"output_tokens":0}}`) +
			named("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`),
		token: always(token),
		tail: []byte(token + named("content_block_stop", `,"index":0`) +
			named("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":%d}`, tokens)) +
			named("message_stop", "") + chunked("")),
	}
}

func always(s string) func(int) []byte {
	b := []byte(s)
	return func(int) []byte { return b }
}

func named(kind, rest string) string {
	return chunked(fmt.Sprintf("event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, rest))
}

func chunked(s string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(s), s) }
