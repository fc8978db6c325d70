package sim

import (
	"fmt"
	"strconv"
)

// The JSON here is built by appending, since one process may have to write 100,000 events a second.

func (r *reply) toolCallStart() string {
	return `"id":"call_sim","type":"function","function":{"name":` + r.tool + `,"arguments":"`
}

// begin starts an event's JSON, up to its list of choices.
func (r *reply) begin() []byte {
	if r.envelope == nil {
		id, object := "cmpl", "text_completion"
		if r.chat {
			id, object = "chatcmpl", "chat.completion.chunk"
		}
		r.envelope = r.newEnvelope(id, object)
	}
	return append(r.scratch[:0], r.envelope...)
}

func (r *reply) newEnvelope(id, object string) []byte {
	return fmt.Appendf(nil, `{"id":"%s-sim%d","object":%q,"created":%d,"model":%s,"choices":[`,
		id, r.number, object, r.arrived.Unix(), quote(r.model))
}

func (r *reply) emit(event []byte) {
	r.scratch = event
	r.out.event(event)
}

// roleEvent opens a chat stream, once.
func (r *reply) roleEvent() {
	d := r.opts.Dialect
	if !r.chat || r.roleSent || d.roleDelta() == "" {
		return
	}
	r.roleSent = true
	b := append(r.begin(), `{"index":0,"delta":{`+d.roleDelta()+`},"finish_reason":null}]`...)
	if r.continuousUsage && d != SGLang {
		b = r.appendUsage(b, false)
	}
	b = append(b, '}')
	if d == TRTLLM {
		b = append(b, ' ')
	}
	r.emit(b)
}

// tokenEvent sends the tokens that have not been sent, of the first n.
func (r *reply) tokenEvent(n int) {
	d, from := r.opts.Dialect, r.sent
	r.sent = n
	if n == from+1 && r.blank(from) && d.skipsBlanks(r.chat) {
		return
	}
	b := append(r.begin(), `{"index":0,`...)
	if r.chat {
		b = r.appendDelta(b, from, n)
	} else {
		b = append(r.appendText(append(b, `"text":"`...), from, n), '"')
	}
	reason := ""
	if n == r.planned && !d.finishesApart(r.chat) && r.fault != Malformed {
		reason = r.finishReason()
	}
	b = r.endChoice(b, reason)
	switch {
	case r.continuousUsage:
		b = r.appendUsage(b, false)
	case !r.chat && (d == SGLang || d == TRTLLM):
		b = append(b, `,"usage":null`...)
	}
	r.emit(append(b, '}'))
}

func (r *reply) appendDelta(b []byte, from, to int) []byte {
	b = append(b, `"delta":{`...)
	if !r.roleSent {
		r.roleSent = true
		b = append(b, `"role":"assistant",`...)
	}
	end := `"}`
	switch {
	case r.reasoningTokens(to) == to:
		b = append(append(append(b, '"'), r.opts.Dialect.reasoningKey()...), `":"`...)
	case r.opts.ToolCalls && !r.calling:
		r.calling = true
		b, end = append(b, `"tool_calls":[{"index":0,`+r.toolCallStart()...), `"}}]}`
	case r.opts.ToolCalls:
		b, end = append(b, `"tool_calls":[{"index":0,"function":{"arguments":"`...), `"}}]}`
	case r.opts.Dialect == TRTLLM:
		b = append(b, `"reasoning_content":"","content":"`...)
	default:
		b = append(b, `"content":"`...)
	}
	return append(r.appendText(b, from, to), end...)
}

func (r *reply) blank(token int) bool { return token%4 == 3 && r.opts.has(BlankTokens) }

func (r *reply) appendText(b []byte, from, to int) []byte {
	for token := from; token < to; token++ {
		if !r.blank(token) {
			b = append(b, outputWords[token%len(outputWords)]...)
		}
	}
	return b
}

// endChoice ends the choice and the list of choices.
func (r *reply) endChoice(b []byte, finishReason string) []byte {
	b = append(b, `,"logprobs":null,"finish_reason":`...)
	r.finished = finishReason != ""
	if r.finished {
		b = strconv.AppendQuote(b, finishReason)
	} else {
		b = append(b, "null"...)
	}
	if r.opts.Dialect == TRTLLM {
		b = strconv.AppendFloat(append(b, `,"avg_decoded_tokens_per_iter":`...), r.acceptLength(), 'f', 4, 64)
	}
	return append(b, "}]"...)
}

// acceptLength returns the mean number of tokens in the steps after the first.
func (r *reply) acceptLength() float64 {
	if r.steps < 2 || r.opts.AcceptLength == 0 {
		return 1
	}
	return float64(r.sent-1) / float64(r.steps-1)
}

func (r *reply) finishEvent() {
	b := r.begin()
	if r.chat {
		b = r.endChoice(append(b, `{"index":0,"delta":{}`...), r.finishReason())
	} else {
		b = r.endChoice(append(b, `{"index":0,"text":""`...), r.finishReason())
	}
	if r.opts.Dialect == LlamaCpp && !r.chat { // asked for or not
		b = r.appendTotals(b)
	}
	r.emit(append(b, '}'))
}

func (r *reply) usageEvent() {
	d := r.opts.Dialect
	if d == SGLang && r.wantsSpeculation && r.opts.AcceptLength > 0 {
		r.emit(fmt.Appendf(r.begin(), `],"sglext":{"spec_tokens_details":{"spec_accept_length":%g,"spec_verify_ct":%d}}}`,
			r.acceptLength(), max(0, r.steps-1)))
	}
	if r.wantsUsage && !r.opts.has(NoUsage) && (d != LlamaCpp || r.chat) {
		r.emit(append(r.appendTotals(append(r.begin(), ']')), '}'))
	}
}

// appendTotals adds what a reply says of itself at its end.
func (r *reply) appendTotals(b []byte) []byte {
	b = r.appendUsage(b, true)
	if r.opts.Dialect != LlamaCpp || r.opts.has(NoUsage) {
		return b
	}
	b = fmt.Appendf(b, `,"timings":{"cache_n":%d,"prompt_n":%d,"predicted_n":%d`, r.cachedTokens, r.promptTokens-r.cachedTokens, r.sent)
	if r.opts.AcceptLength > 0 && r.steps > 0 {
		b = fmt.Appendf(b, `,"draft_n":%d,"draft_n_accepted":%d`, (r.steps-1)*r.opts.draftTokens(), r.sent-r.steps)
	}
	return append(b, '}')
}

func (r *reply) appendUsage(b []byte, final bool) []byte {
	if r.opts.has(NoUsage) {
		return b
	}
	number := func(before string, n int) { b = strconv.AppendInt(append(b, before...), int64(n), 10) }
	number(`,"usage":{"prompt_tokens":`, r.promptTokens)
	number(`,"completion_tokens":`, r.sent)
	number(`,"total_tokens":`, r.promptTokens+r.sent)
	d := r.opts.Dialect
	if d == TRTLLM || final && (d != SGLang || r.cachedTokens > 0) {
		number(`,"prompt_tokens_details":{"cached_tokens":`, r.cachedTokens)
		b = append(b, '}')
	}
	switch thinking := r.reasoningTokens(r.sent); {
	case final && d == SGLang:
		number(`,"reasoning_tokens":`, thinking)
	case final && d == VLLM && thinking > 0:
		number(`,"completion_tokens_details":{"reasoning_tokens":`, thinking)
		b = append(b, '}')
	}
	return append(b, '}')
}

// wholeBody returns the reply to a request that does not stream.
func (r *reply) wholeBody() string {
	var b []byte
	if r.chat {
		b = r.appendMessage(append(r.newEnvelope("chatcmpl", "chat.completion"), `{"index":0,`...))
	} else {
		b = append(r.appendText(append(r.newEnvelope("cmpl", "text_completion"), `{"index":0,"text":"`...), 0, r.sent), '"')
	}
	return string(append(r.appendTotals(r.endChoice(b, r.finishReason())), '}'))
}

func (r *reply) appendMessage(b []byte) []byte {
	b = append(b, `"message":{"role":"assistant",`...)
	thinking := r.reasoningTokens(r.sent)
	if thinking > 0 {
		b = append(r.appendText(fmt.Appendf(b, `%q:"`, r.opts.Dialect.reasoningKey()), 0, thinking), `",`...)
	}
	if r.opts.ToolCalls && thinking < r.sent {
		return append(r.appendText(append(b, `"content":null,"tool_calls":[{`+r.toolCallStart()...), thinking, r.sent), `"}}]}`...)
	}
	return append(r.appendText(append(b, `"content":"`...), thinking, r.sent), `"}`...)
}
