package compat

import (
	"errors"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// maxCorrections is how often InferenceX's and vLLM's clients trim or pad a prompt before they give up.
const maxCorrections = 10

// A passage is a stretch of text that is decoded and encoded by itself.
type passage struct {
	ids     []int
	text    string
	encoded []int // what text encodes to
}

// recode decodes the ids, and replaces them with what their text encodes to.
func (p *passage) recode(tok codec) {
	if text := tok.Decode(p.ids); text != p.text {
		p.text, p.encoded = text, slices.Clip(tok.Encode(text))
	}
	p.ids = p.encoded
}

// A part of a draft is some blocks of a pool, and the passage that follows them.
// Only a draft's first part has no blocks.
type part struct {
	shared blocks
	passage
}

// A draft is a prompt that is being brought to length.
type draft struct {
	tok   codec
	parts []part
	round int
}

func newDraft(tok codec) *draft { return &draft{tok: tok, parts: make([]part, 1, 3)} }

func (d *draft) last() *part { return &d.parts[len(d.parts)-1] }

// extend appends a copy of the ids.
func (d *draft) extend(ids []int) { d.last().ids = slices.Concat(d.last().ids, ids) }

// take appends n of a pool's ids.
func (d *draft) take(p *pool, start, n int) {
	end := start + n
	shared := p.blocksWithin(start, end)
	if shared.empty() {
		d.extend(p.ids[start:end])
		return
	}
	d.extend(p.ids[start:p.cuts[shared.from]])
	d.parts = append(d.parts, part{shared, passage{ids: p.ids[p.cuts[shared.to]:end]}})
}

// recode decodes the draft, encodes its text again and returns the number of tokens.
func (d *draft) recode() int {
	for i := range d.parts {
		d.parts[i].recode(d.tok)
	}
	return d.tokens()
}

func (d *draft) tokens() (n int) {
	for _, part := range d.parts {
		n += len(part.shared.ids(d.round)) + len(part.ids)
	}
	return n
}

// fit trims the draft, or extends it with ids from pad, until its text encodes to target
// tokens or the corrections run out.
func (d *draft) fit(target int, pad func(n int) []int) {
	for ; ; d.round++ {
		switch excess := d.recode() - target; {
		case excess == 0 || d.round == maxCorrections:
			return
		case excess < 0:
			d.extend(pad(-excess))
		default:
			d.trim(excess)
		}
	}
}

// trim drops n tokens from the end. The last passage takes over the blocks that the new end
// comes close to, since their text may now change.
func (d *draft) trim(n int) {
	for {
		last := d.last()
		dropped := min(n, len(last.ids))
		last.ids, n = last.ids[:len(last.ids)-dropped], n-dropped
		if len(last.ids) >= cutMargin || len(d.parts) == 1 {
			return
		}
		last.shared.to--
		block := blocks{last.shared.pool, last.shared.to, last.shared.to + 1}
		last.ids = slices.Concat(block.ids(d.round), last.ids)
		if last.shared.empty() {
			d.parts = d.parts[:len(d.parts)-1]
			d.extend(last.ids)
		}
	}
}

// wrap puts the draft's text through a chat template. A marker stands in for the shared
// blocks, which works because templates touch only the ends of a message.
func (d *draft) wrap(render template) error {
	const marker = "\U0010FFFDshared\U0010FFFD"
	texts := make([]string, len(d.parts))
	for i, part := range d.parts {
		texts[i] = part.text
	}
	rendered, err := render(strings.Join(texts, marker))
	if err != nil {
		return err
	}
	texts = strings.Split(rendered, marker)
	if len(texts) != len(d.parts) {
		return errors.New("the chat template does not give the user's message exactly once: check that it is the model's own")
	}
	for i, text := range texts {
		d.parts[i].passage = passage{text: text, ids: d.tok.Encode(text)}
	}
	return nil
}

// sample returns the draft as a request for output tokens.
func (d *draft) sample(output int) sample {
	s := sample{prompt: make([]string, 0, 2*len(d.parts)-1), input: d.tokens(), output: output}
	for _, part := range d.parts {
		if !part.shared.empty() {
			s.prompt = append(s.prompt, part.shared.json(d.round))
		}
		s.prompt = append(s.prompt, jsontext.Escape(part.text))
	}
	return s
}
