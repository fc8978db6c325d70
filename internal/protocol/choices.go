package protocol

import (
	"cmp"
	"fmt"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// maxAcceptLength is far above any real acceptance length, and keeps nonsense out of a mean.
const maxAcceptLength = 1 << 16

// choices is the format of replies on completions and chat. Either API may answer in the
// other's shape, as some gateways do.
type choices struct{}

func (choices) readEvent(d *Decoder, data []byte) bool {
	var e completion
	if !e.parse(data) {
		return false
	}
	if e.failed {
		d.failWithEvent(data)
		return true
	}
	r := d.reply
	if e.isToken(r) {
		if r.TokenEvents() == 0 {
			r.FirstEventTokens = cmp.Or(max(e.usage.Completion, 0), e.timings.predicted, e.tokenIDs)
		}
		r.Token(e.answer)
	} else if e.finish != nil && r.FinishReason == "" {
		r.Finish()
	}
	e.addToReport(d)
	hasCounts := e.usage != wire.NoUsage || e.timings != noTimings || e.acceptLength != 0
	if e.textEnd != 0 && e.finish == nil && !hasCounts {
		d.pattern.learn(data, e.textStart, e.textEnd, e.answer)
	}
	return true
}

func (choices) endStream(d *Decoder) {
	r := d.reply
	if !r.SawEndEvent() && r.FinishReason == "" {
		r.Fail(wire.KindTruncated, "the stream ended "+r.Progress()+", with no finish reason and no [DONE]")
		return
	}
	d.judgeTokens()
}

func (choices) readDocument(d *Decoder, body []byte) bool {
	var e completion
	switch {
	case !e.parse(body):
		return false
	case e.failed:
		d.failWithEvent(body)
	case d.stream:
		d.reply.Fail(wire.KindMalformed, "the server answered a streaming request with one whole JSON reply: "+
			"turn streaming off, or on in the server and any proxy: "+excerpt(body))
	case !e.hasChoice:
		d.reply.Fail(wire.KindEmpty, "the reply has no choices: "+excerpt(body))
	default:
		d.reply.Finish()
		e.addToReport(d)
		d.judgeTokens()
	}
	return true
}

// isToken tells a token, which may have no visible text, from the events around the tokens.
func (e *completion) isToken(r *wire.Response) bool {
	switch {
	case e.answer || e.reasoning:
		return true
	case e.role || e.progress || e.finish != nil || r.FinishReason != "":
		return false
	case e.usage.Completion >= 0 && e.usage.Completion <= max(r.Usage.Completion, 0):
		return false // the server's own count has not moved
	}
	// Dynamo leaves the content out of a token that has no text. Before the first token the
	// same event could be a keep-alive, and counting it would flatter TTFT.
	return e.blank || e.delta && r.TokenEvents() > 0
}

// addToReport keeps what an event says about the whole reply. The last word wins.
func (e *completion) addToReport(d *Decoder) {
	r := d.reply
	d.sawText = d.sawText || e.answer || e.reasoning
	if e.finish != nil && !isAbort(r.FinishReason) {
		r.FinishReason = finishReason(e.finish)
	}
	update(&r.Usage.Prompt, e.usage.Prompt)
	update(&r.Usage.Completion, e.usage.Completion)
	update(&r.Usage.Reasoning, e.usage.Reasoning)
	update(&r.Usage.Cached, e.timings.cached)
	update(&r.Usage.Cached, e.usage.Cached)
	if length := cmp.Or(e.acceptLength, e.timings.acceptLength()); length >= 1 && length < maxAcceptLength {
		r.AcceptLength = length
	}
}

func update(count *int, said int) {
	if said >= 0 {
		*count = said
	}
}

// finishReason does not allocate for the usual reasons.
func finishReason(raw []byte) string {
	switch string(raw) {
	case "length":
		return "length"
	case "stop":
		return "stop"
	}
	return unescape(raw[:min(len(raw), 64)])
}

func isAbort(reason string) bool { return reason == "abort" || reason == "error" }

// judgeTokens fails a reply that ended as it should, but was aborted or has no token.
func (d *Decoder) judgeTokens() {
	r := d.reply
	if r.Usage.Completion == 0 && d.sawText {
		// Some gateways fill usage with zeros. A count that is missing must not pass for 0.
		r.Usage.Completion = -1
		if r.Usage.Prompt == 0 {
			r.Usage = wire.NoUsage
		}
	}
	if d.stream && r.TokenEvents() == 0 && r.FinishReason != "" && r.Usage.Completion > 0 {
		// The only tokens had no text, and came with the finish event.
		r.FinishWasToken()
		r.FirstEventTokens = r.Usage.Completion
	}
	hasToken := r.Usage.Completion > 0 || d.sawText
	if d.stream {
		hasToken = r.TokenEvents() > 0 && r.Usage.Completion != 0
	}
	switch {
	case isAbort(r.FinishReason):
		message := fmt.Sprintf("the server gave up on the request, with the finish reason %q", r.FinishReason)
		r.Fail(wire.KindAborted, message)
	case !hasToken:
		r.Fail(wire.KindEmpty, "the reply ended with no tokens")
	}
}
