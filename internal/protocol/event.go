package protocol

import (
	"cmp"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// maxAcceptLength is far above any real acceptance length, and keeps nonsense out of a mean.
const maxAcceptLength = 1 << 16

// A part is a kind of generated text.
type part uint8

const (
	answerText part = iota
	reasoningText
	toolText
)

// An event is what a streamed event or a whole reply says, in terms that all APIs share. A format
// fills it in, and the [Decoder] applies the rules. Its slices point into the input.
type event struct {
	answer    bool // visible text or a tool call
	reasoning bool
	blank     bool   // it has a place for text, and may be a token that has none or a keep-alive
	finish    []byte // the finish reason
	finished  uint64 // a bit for each choice that it finishes

	usage        usage
	tokenIDs     int // how many it lists
	acceptLength float64

	sequence []byte // a number that differs in each event, and means nothing here

	mixed bool   // some of its text is another choice's, and is not kept
	text  []byte // the latest string that made it answer or reasoning, with its quotes
	part  part   // of that string
	texts int
	sizes wire.TextSizes
	kept  *keeper // nil unless the text is to be kept
}

func (d *Decoder) newEvent() event { return event{usage: noUsage, kept: d.keeper} }

// addText takes a JSON value that is generated text, unless it is empty.
func (e *event) addText(p part, raw []byte) {
	if len(raw) == 0 || isUnset(raw) {
		return
	}
	e.reasoning = e.reasoning || p == reasoningText
	e.answer = e.answer || p != reasoningText
	e.texts++
	addSize(&e.sizes, p, raw)
	if raw[0] == '"' {
		e.text, e.part = raw, p
		e.kept.addText(p, raw)
	}
}

func addSize(sizes *wire.TextSizes, p part, raw []byte) {
	sizes.All += len(raw) - len(`""`)
	if p == reasoningText {
		sizes.Reasoning += len(raw) - len(`""`)
	}
}

// addToolCall takes JSON values that start or continue a call. Any may be nil.
func (e *event) addToolCall(index int, id, name, arguments []byte) {
	e.addText(toolText, name)
	e.addText(toolText, arguments)
	e.kept.addToolCall(index, id, name, arguments)
}

// setFinish takes a finish reason without its quotes. A bad one is not replaced.
func (e *event) setFinish(reason []byte) {
	if len(reason) > 0 && (e.finish == nil || !gaveUp(finishReason(e.finish))) {
		e.finish = reason
	}
}

// take times a streamed event whose JSON is data, and keeps what it says about the reply.
func (d *Decoder) take(e *event, data []byte) {
	r := d.reply
	count, before := e.usage.Completion, d.usage.Completion
	switch {
	case e.answer || e.reasoning:
		d.token(e)
	case e.finish != nil:
		if r.FinishReason == "" || e.finished&^d.finished != 0 {
			r.Finish()
		}
	case !e.blank || r.FinishReason != "":
	case e.tokenIDs > 0:
		d.token(e)
	case count < 0 || before < 0 && r.TokenEvents() > 0: // there is no running count
		r.Blank()
	case count > max(before, 0):
		d.token(e)
	}
	d.addToReport(e)
	onlyText := e.finish == nil && e.usage == noUsage && e.acceptLength == 0
	if e.text != nil && onlyText && (d.keeper == nil || !e.mixed && e.texts == 1 && e.part != toolText) {
		d.pattern.learn(data, e)
	}
}

func (d *Decoder) token(e *event) {
	if d.reply.TokenEvents() == 0 {
		d.reply.FirstEventTokens = cmp.Or(max(e.usage.Completion, 0), e.tokenIDs)
		d.reply.Text.First = e.sizes.All
	}
	d.reply.Token(e.answer)
}

// takeWhole judges a reply that was not streamed.
func (d *Decoder) takeWhole(e *event) {
	d.reply.Finish()
	d.addToReport(e)
	d.judge()
}

// addToReport keeps what an event says about the whole reply. The last word wins.
func (d *Decoder) addToReport(e *event) {
	r := d.reply
	d.sawText = d.sawText || e.answer || e.reasoning
	d.finished |= e.finished
	r.Text.All += e.sizes.All
	r.Text.Reasoning += e.sizes.Reasoning
	r.Text.Sealed += e.sizes.Sealed
	if e.usage.Completion >= 0 {
		r.RunningUsage = e.answer || e.reasoning
	}
	if e.finish != nil && !gaveUp(r.FinishReason) {
		r.FinishReason = finishReason(e.finish)
	}
	if e.usage != noUsage {
		d.usage.update(&e.usage)
		r.Usage = d.usage.Usage
	}
	if e.acceptLength >= 1 && e.acceptLength < maxAcceptLength {
		r.AcceptLength = e.acceptLength
	}
}

// countBlanks decides from the final count whether the events without text were tokens.
func (d *Decoder) countBlanks() {
	r := d.reply
	early, later := r.BlankEvents()
	spare := r.Usage.Completion - r.TokenEvents() // tokens that have no event of their own
	endToken := 0
	if !AtLimit(r.FinishReason) {
		endToken = 1 // most servers count it
	}
	switch left := spare - early - later; {
	case early > 0 && left >= 0 && left <= 1+early/4 && spare-later > endToken,
		early > 0 && left >= 0 && r.TokenEvents() == 0 && r.Usage.Reasoning <= 0:
		// To take a keep-alive for the first token would flatter TTFT, so the count must fit
		// closely, unless the tokens can be nowhere else.
		r.CountBlanks(true)
		r.FirstEventTokens, r.Text.First = 0, 0
	case later > 0 && later <= spare && spare <= 2*later+1:
		// If most of the spare tokens shared an event, the count says nothing about these.
		r.CountBlanks(false)
	}
}
