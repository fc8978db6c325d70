package wire

import (
	"cmp"
	"fmt"
)

// maxTokenEvents bounds the gaps kept for a stream that never ends.
const maxTokenEvents = 4_000_000

// maxAcceptLength is far above any real acceptance length, and keeps nonsense out of a mean.
const maxAcceptLength = 1 << 16

// A tally follows the events of one reply.
type tally struct {
	count                          int // token events
	firstToken, lastToken, lastEnd instant
	firstAnswer                    instant
	gaps                           gapList
	sawText                        bool
	sawDone                        bool
	finishReason                   string
	usage                          Usage
	firstCount                     int // tokens in the first token event
	acceptLength                   float64

	kind, message string
}

// add takes a streamed event.
func (t *tally) add(e *event, at instant) {
	if t.isToken(e) {
		if t.count == 0 {
			t.firstCount = cmp.Or(max(e.usage.Completion, 0), e.timings.predicted, e.tokenIDs)
		}
		t.addToken(e.answer, at)
	} else if e.finish != nil && t.finishReason == "" {
		t.lastEnd = at
	}
	t.note(e)
}

// addWhole takes a reply that was not streamed.
func (t *tally) addWhole(e *event, at instant) {
	t.lastEnd = at
	t.note(e)
}

// isToken tells a token, which may have no visible text, from the events around the tokens.
func (t *tally) isToken(e *event) bool {
	switch {
	case e.answer || e.reasoning:
		return true
	case e.role || e.progress || e.finish != nil || t.finishReason != "":
		return false
	case e.usage.Completion >= 0 && e.usage.Completion <= max(t.usage.Completion, 0):
		return false // the server's own count has not moved
	}
	// Dynamo leaves the content out of a token that has no text. Before the first token the
	// same event could be a keep-alive, and counting it would flatter TTFT.
	return e.blank || e.delta && t.count > 0
}

func (t *tally) addToken(answer bool, at instant) {
	if t.count == 0 {
		t.firstToken = at
	} else {
		t.gaps.add(at - t.lastToken)
	}
	if answer && t.firstAnswer == 0 {
		t.firstAnswer = at
	}
	t.count++
	t.lastToken, t.lastEnd = at, at
}

// note keeps what an event says about the whole reply. The last word wins.
func (t *tally) note(e *event) {
	t.sawText = t.sawText || e.answer || e.reasoning
	if e.finish != nil && !isAbort(t.finishReason) {
		t.finishReason = finishReason(e.finish)
	}
	update(&t.usage.Prompt, e.usage.Prompt)
	update(&t.usage.Completion, e.usage.Completion)
	update(&t.usage.Reasoning, e.usage.Reasoning)
	update(&t.usage.Cached, e.timings.cached)
	update(&t.usage.Cached, e.usage.Cached)
	if length := cmp.Or(e.acceptLength, e.timings.acceptLength()); length >= 1 && length < maxAcceptLength {
		t.acceptLength = length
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

// judge gives the outcome of a reply that ended as it should.
func (t *tally) judge(stream bool) (kind, message string) {
	if t.usage.Completion == 0 && t.sawText {
		// Some gateways fill usage with zeros. A count that is missing must not pass for 0.
		t.usage.Completion = -1
		if t.usage.Prompt == 0 {
			t.usage = noUsage
		}
	}
	if stream && t.count == 0 && t.finishReason != "" && t.usage.Completion > 0 {
		// The only tokens had no text, and came with the finish event.
		t.count, t.firstToken, t.firstCount = 1, t.lastEnd, t.usage.Completion
	}
	hasToken := t.usage.Completion > 0 || t.sawText
	if stream {
		hasToken = t.count > 0 && t.usage.Completion != 0
	}
	switch {
	case isAbort(t.finishReason):
		return KindAborted, fmt.Sprintf("the server gave up on the request, with the finish reason %q", t.finishReason)
	case !hasToken:
		return KindEmpty, "the reply ended with no tokens"
	}
	return "", ""
}
