package protocol

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// Finish reasons are compared in lower case. Providers keep adding to them, so bad ones are known
// by their stems.
var (
	limitReasons = []string{
		"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded", "token_limit",
	}
	stopReasons = []string{
		"stop", "stop_sequence", "eos", "eos_token", "end", "end_turn", "pause_turn", "complete", "completed",
		"tool_calls", "tool_call", "tool_use", "function_call",
	}
	failureStems = []string{
		// The server gave up.
		"error", "abort", "cancel", "fail", "timeout", "time_out", "timed_out", "time_limit", "deadline", "interrupt",
		"insufficient", "overload", "unavailable", "exhausted", "rate_limit", "preempt", "disconnect", "shutdown",
		"malformed", "unexpected", "repetition",
		// It filtered the reply.
		"filter", "safety", "refus", "recitation", "block", "prohibited", "sensitive", "spii", "guardrail", "moderat",
		"censor", "policy",
	}
)

// AtLimit reports whether a finish reason says that the reply used all the tokens that it could.
func AtLimit(reason string) bool { return slices.Contains(limitReasons, strings.ToLower(reason)) }

// EndedWell reports whether a finish reason is known to be that of a whole reply.
func EndedWell(reason string) bool {
	return AtLimit(reason) || slices.Contains(stopReasons, strings.ToLower(reason))
}

// gaveUp reports whether a finish reason says that the server gave up or filtered the reply.
func gaveUp(reason string) bool {
	if reason == "" || EndedWell(reason) {
		return false
	}
	reason = strings.ToLower(reason)
	return slices.ContainsFunc(failureStems, func(stem string) bool { return strings.Contains(reason, stem) })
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

// judge settles the counts of a reply that ended as its API says it should, and fails it if the
// server gave up or it has no token.
func (d *Decoder) judge() {
	r := d.reply
	r.Usage, r.UsageFault = d.usage.checked(d.sawText)
	r.Choices = bits.OnesCount64(d.finished)
	hasToken := r.Usage.Completion > 0 || d.sawText
	if d.stream {
		d.countBlanks()
		if r.TokenEvents() == 0 && r.FinishReason != "" && r.Usage.Completion > 0 {
			// The only tokens had no text, and came with the finish event.
			r.FinishWasToken()
			r.FirstEventTokens = r.Usage.Completion
		}
		hasToken = r.TokenEvents() > 0 && r.Usage.Completion != 0
	}
	switch {
	case gaveUp(r.FinishReason):
		message := fmt.Sprintf("the server gave up or filtered the reply, with the finish reason %q", r.FinishReason)
		r.Fail(wire.KindAborted, message)
	case !hasToken:
		r.Fail(wire.KindEmpty, "the reply ended with no tokens")
	}
}
