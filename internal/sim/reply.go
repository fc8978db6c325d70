package sim

import (
	"net/http"
	"time"
)

// flushSize bounds what a stream that has fallen behind the engine gathers for one write.
const flushSize = 32 << 10

// A reply is the answer to one request to generate.
type reply struct {
	*job             // nil if refused
	refused *refusal // nil if valid
	fault   Fault
	format  format

	server  *Server
	opts    *Options
	number  int64
	arrived time.Time
	gone    <-chan struct{} // closed when the client or the server goes away
	out     writer

	promptTokens, cachedTokens int
	planned                    int // output tokens, after any fault's cut
	steps, sent                int // steps seen, and tokens put in events

	envelope, scratch []byte // how each event starts, and room to build one
	roleSent, calling bool
	finished          bool // the finish reason has been sent
}

// send writes the whole reply, and reports whether the connection can be used again.
func (r *reply) send() bool {
	switch {
	case r.refused != nil:
		r.refuse(r.refused)
	case r.failAtOnce():
	case r.stream && r.fault != WholeJSON:
		r.sendStream()
		if r.opts.Dialect == LlamaCpp { // it closes after every stream, though its headers promise not to
			return false
		}
	default:
		r.sendWhole()
	}
	return r.out.err == nil && !r.out.last
}

func (r *reply) refuse(why *refusal, headers ...string) {
	r.out.whole(why.status, jsonType, r.opts.Dialect.errorBody(why), headers...)
}

// generate runs the request through the engine. It calls step with the number of tokens so far
// after each step, and caughtUp before it waits for more. It returns false if the client left.
func (r *reply) generate(step func(tokens int), caughtUp func()) bool {
	r.promptTokens, r.planned = len(r.prompt), r.fault.tokens(r.output)
	if r.planned == 0 {
		return true
	}
	engine := r.server.workers.next()
	seq := engine.submit(r.arrived, r.prompt, r.salt, r.planned)
	defer seq.cancelled.Store(true)
	r.prompt = nil // thousands of open requests need not hold theirs
	for r.out.err == nil {
		select {
		case <-seq.progress:
		case <-r.gone:
			r.out.last = true
			return false
		case <-r.server.Done():
			r.out.last = true
			return false
		}
		r.cachedTokens = seq.cached
		for done := int(seq.steps.Load()); r.steps < done; {
			r.steps++
			step(engine.tokensAfter(seq, r.steps))
		}
		if engine.tokensAfter(seq, r.steps) == r.planned {
			return true
		}
		caughtUp()
	}
	return false
}

func (r *reply) sendStream() {
	r.out.open()
	r.out.comment()
	if r.opts.has(EarlyRole) {
		r.format.roleEvent()
	}
	if r.opts.Dialect != SGLang || len(r.out.body) > 0 { // SGLang holds its headers for the first token
		r.out.flush()
	}
	if !r.generate(r.streamStep, r.out.flush) {
		return
	}
	if !r.breakStream() {
		r.format.endStream()
	}
}

func (r *reply) streamStep(tokens int) {
	firstAtOnce := r.sent == 0 && !r.opts.has(MergedFirst)
	if tokens-r.sent < r.opts.TokensPerEvent && tokens < r.planned && !firstAtOnce {
		return
	}
	r.format.roleEvent()
	if thinking := r.reasoningTokens(tokens); r.sent < thinking && thinking < tokens {
		r.format.tokenEvent(thinking) // one event holds one kind of text
	}
	r.format.tokenEvent(tokens)
	if len(r.out.body) >= flushSize {
		r.out.flush()
	}
}

func (r *reply) endStream() {
	r.roleEvent()
	if !r.finished {
		r.finishEvent()
	}
	r.usageEvent()
	r.done()
}

func (r *reply) done() {
	if !r.opts.has(NoDone) {
		r.out.event([]byte("[DONE]"))
	}
	r.out.end()
}

func (r *reply) sendWhole() {
	if !r.generate(func(int) {}, func() {}) {
		return
	}
	r.sent = r.planned
	if body := r.format.wholeBody(); !r.breakWhole(body) {
		r.out.whole(http.StatusOK, jsonType, body)
	}
}

// finishReason returns why the reply ends, or "" if a fault keeps it from ending properly.
func (r *reply) finishReason() string {
	switch r.fault {
	case "", Stale, WholeJSON, Malformed:
		return "length"
	case ShortOutput, Empty:
		return "stop"
	case Abort:
		return "abort"
	default:
		return ""
	}
}

// reasoningTokens returns how many of a reply's first n tokens are reasoning.
func (r *reply) reasoningTokens(n int) int {
	if !r.chat {
		return 0
	}
	return min(n, r.opts.ReasoningTokens)
}
