package sim

import "fmt"

// A format writes the replies of one API. A [reply] is the format of completions and chat.
type format interface {
	roleEvent()       // opens the stream, once
	tokenEvent(n int) // sends the tokens that have not been sent, of the first n
	endStream()
	streamError()
	wholeBody() string
}

// A blockKind is what a run of tokens is, on the APIs that send a reply in blocks.
type blockKind int

const (
	reasoningBlock blockKind = iota
	textBlock
	toolBlock
)

// A block is a run of one kind of tokens.
type block struct {
	kind            blockKind
	index, from, to int
}

// blockAt returns the block that a token is in.
func (r *reply) blockAt(token int) block {
	thinking := r.reasoningTokens(r.planned)
	if token < thinking {
		return block{reasoningBlock, 0, 0, thinking}
	}
	answer := block{textBlock, min(thinking, 1), thinking, r.planned}
	if r.opts.ToolCalls {
		answer.kind = toolBlock
	}
	return answer
}

// joinBlocks returns the JSON of every block, with commas between.
func (r *reply) joinBlocks(spell func(block) string) (list string) {
	for token := 0; token < r.planned; token = r.blockAt(token).to {
		if token > 0 {
			list += ","
		}
		list += spell(r.blockAt(token))
	}
	return list
}

// blockText returns some tokens of a block as a JSON string. A call's tokens add up to an object.
func (r *reply) blockText(b block, from, to int) string {
	text := string(r.appendText(nil, from, to))
	if b.kind != toolBlock {
		return `"` + text + `"`
	}
	if from == b.from {
		text = `{"query":"` + text
	}
	if to == b.to {
		text += `"}`
	}
	return quote(text)
}

// typedEvent sends an event that has its type for a name. The format gives its other members.
func (r *reply) typedEvent(kind, format string, args ...any) {
	r.scratch = append(fmt.Appendf(fmt.Appendf(r.scratch[:0], `{"type":"%s"`, kind), format, args...), '}')
	r.out.namedEvent(kind, r.scratch)
}

// endTyped ends a stream of typed events, to which only Dynamo adds [DONE].
func (r *reply) endTyped() {
	if r.opts.Dialect == Dynamo {
		r.done()
	} else {
		r.out.end()
	}
}
