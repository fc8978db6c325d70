package sim

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// messages is the format of Anthropic's Messages API.
type messages struct{ *reply }

func (r messages) roleEvent() {
	if !r.roleSent {
		r.roleSent = true
		r.typedEvent("message_start", `,"message":%s`, r.message("", "null"))
	}
}

func (r messages) tokenEvent(n int) {
	from, b := r.sent, r.blockAt(r.sent)
	r.sent = n
	if from == b.from {
		r.typedEvent("content_block_start", `,"index":%d,"content_block":%s`, b.index, r.contentBlock(b, `""`, "{}"))
	}
	delta := [...]string{`"thinking_delta","thinking"`, `"text_delta","text"`, `"input_json_delta","partial_json"`}[b.kind]
	r.typedEvent("content_block_delta", `,"index":%d,"delta":{"type":%s:%s}`, b.index, delta, r.blockText(b, from, n))
	if n == b.to {
		r.typedEvent("content_block_stop", `,"index":%d`, b.index)
	}
}

func (r messages) contentBlock(b block, text, input string) string {
	return [...]string{
		`{"type":"thinking","signature":"","thinking":` + text + "}",
		`{"type":"text","text":` + text + "}",
		`{"type":"tool_use","id":"call_sim","name":` + r.tool + `,"input":` + input + "}",
	}[b.kind]
}

func (r messages) message(content, stopReason string) string {
	return fmt.Sprintf(`{"id":"msg_sim%d","type":"message","role":"assistant","model":%s,"content":[%s],`+
		`"stop_reason":%s,"stop_sequence":null%s}`, r.number, quote(r.model), content, stopReason, r.usage())
}

// usage leaves the cached tokens out of the input, as this API does.
func (r messages) usage() string {
	if r.opts.has(NoUsage) {
		return ""
	}
	return fmt.Sprintf(`,"usage":{"input_tokens":%d,"cache_creation_input_tokens":0,"cache_read_input_tokens":%d,"output_tokens":%d}`,
		r.promptTokens-r.cachedTokens, r.cachedTokens, r.sent)
}

func (r messages) stopReason() string {
	return quote(map[string]string{"length": "max_tokens", "stop": "end_turn", "abort": "refusal"}[r.finishReason()])
}

func (r messages) wholeBody() string {
	return r.message(r.joinBlocks(func(b block) string {
		text := r.blockText(b, b.from, b.to)
		return r.contentBlock(b, text, gjson.Parse(text).Str)
	}), r.stopReason())
}

func (r messages) endStream() {
	r.roleEvent()
	r.typedEvent("message_delta", `,"delta":{"stop_reason":%s,"stop_sequence":null}%s`, r.stopReason(), r.usage())
	r.typedEvent("message_stop", "")
	r.endTyped()
}

func (r messages) streamError() {
	r.typedEvent("error", `,"error":{"type":"api_error","message":%s}`, quote(engineFailure().message))
	r.endTyped()
}
