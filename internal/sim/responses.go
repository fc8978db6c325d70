package sim

import "fmt"

// responses is the format of OpenAI's Responses API.
type responses struct{ *reply }

func (r responses) event(kind, format string, args ...any) {
	r.typedEvent("response."+kind, `,"sequence_number":%d,`+format, append([]any{r.out.events}, args...)...)
}

func (r responses) roleEvent() {
	if !r.roleSent {
		r.roleSent = true
		r.event("created", `"response":%s`, r.response("in_progress", `"output":[]`))
	}
}

func (r responses) tokenEvent(n int) {
	from, b := r.sent, r.blockAt(r.sent)
	r.sent = n
	kind := [...]string{"reasoning_text", "output_text", "function_call_arguments"}[b.kind]
	place := fmt.Sprintf(`"item_id":"item_sim%d","output_index":%[1]d,"content_index":0,"logprobs":[]`, b.index)
	if from == b.from {
		r.event("output_item.added", `"output_index":%d,"item":%s`, b.index, r.item(b, "in_progress"))
	}
	if from == b.from && b.kind != toolBlock {
		r.event("content_part.added", `%s,"part":{"type":%q,"text":"","annotations":[]}`, place, kind)
	}
	r.event(kind+".delta", `%s,"delta":%s`, place, r.blockText(b, from, n))
	if n == b.to {
		r.event("output_item.done", `"output_index":%d,"item":%s`, b.index, r.item(b, "completed"))
	}
}

func (r responses) item(b block, status string) string {
	text, content := `""`, ""
	if status == "completed" {
		text = r.blockText(b, b.from, b.to)
		content = fmt.Sprintf(`{"type":%q,"text":%s,"annotations":[]}`, [...]string{"reasoning_text", "output_text", ""}[b.kind], text)
	}
	return fmt.Sprintf(`{"id":"item_sim%d","status":%q,%s}`, b.index, status, [...]string{
		`"type":"reasoning","summary":[],"content":[` + content + "]",
		`"type":"message","role":"assistant","content":[` + content + "]",
		`"type":"function_call","call_id":"call_sim","name":` + r.tool + `,"arguments":` + text,
	}[b.kind])
}

func (r responses) response(status, rest string) string {
	return fmt.Sprintf(`{"id":"resp_sim%d","object":"response","created_at":%d,"model":%s,"parallel_tool_calls":true,`+
		`"tool_choice":"auto","tools":[],"status":%q,%s}`, r.number, r.arrived.Unix(), quote(r.model), status, rest)
}

// status is "incomplete" at the token limit, except on llama.cpp.
func (r responses) status() (status, details string) {
	switch reason := r.finishReason(); {
	case reason == "abort":
		return "incomplete", `{"reason":"content_filter"}`
	case reason == "length" && r.opts.Dialect != LlamaCpp:
		return "incomplete", `{"reason":"max_output_tokens"}`
	}
	return "completed", "null"
}

func (r responses) wholeBody() string {
	status, details := r.status()
	output := r.joinBlocks(func(b block) string { return r.item(b, "completed") })
	rest := fmt.Sprintf(`"incomplete_details":%s,"output":[%s]`, details, output)
	if !r.opts.has(NoUsage) {
		rest += fmt.Sprintf(`,"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d,"cache_write_tokens":0},`+
			`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":%d},"total_tokens":%d}`,
			r.promptTokens, r.cachedTokens, r.sent, r.reasoningTokens(r.sent), r.promptTokens+r.sent)
	}
	return r.response(status, rest)
}

func (r responses) endStream() {
	r.roleEvent()
	kind, _ := r.status()
	if r.opts.Dialect == VLLM {
		kind = "completed" // whatever the status
	}
	r.event(kind, `"response":%s`, r.wholeBody())
	r.endTyped()
}

func (r responses) streamError() {
	r.roleEvent()
	failure := `"output":[],"error":{"code":"server_error","message":` + quote(engineFailure().message) + "}"
	r.event("failed", `"response":%s`, r.response("failed", failure))
	r.endTyped()
}
