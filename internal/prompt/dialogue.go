package prompt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// The roles in a dialogue.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
	Tool      = "tool"
)

// A Dialogue makes the messages of conversations, and knows what the template puts between them.
// It is safe for concurrent use.
type Dialogue struct {
	*Generator
	// Rewritten is how many tokens at the end of a prompt the template changes once a reply follows
	// them. Unless it is zero, no cache can hold the reply.
	Rewritten int
	// MovesSystem says that the template puts the system prompt in the last message, as Mistral's does.
	MovesSystem bool

	firstMarks, nextMarks int // the tokens that the template adds to the first turn, and to each later one

	// What a template rendered here puts before each message.
	beforeSystem, beforeFirst, beforeReply, beforeNext string
}

// NewDialogue measures the template around any system prompt, and with turns also around a reply.
func NewDialogue(ctx context.Context, g *Generator, turns bool) (*Dialogue, error) {
	systemLen := g.spec.SystemLen
	d := &Dialogue{Generator: g, firstMarks: g.frame.tokens, beforeFirst: g.open}
	if g.frame.counter == nil || g.spec.Template == NoTemplate || systemLen == 0 && !turns {
		return d, nil
	}
	const sampleWords = 8
	var samples []tokenizer.Message
	for i, role := range []string{System, User, Assistant, User} {
		var text draft
		g.appendWords(&text, g.firstLead+uint64(i), uint64(i), sampleWords)
		samples = append(samples, tokenizer.Message{Role: role, Content: strings.Join(text.pieces, "")})
	}
	if systemLen == 0 {
		samples = samples[1:]
	}
	opening := samples[:len(samples)-2]
	first, err := d.count(ctx, opening)
	if err != nil {
		return nil, err
	}
	d.firstMarks = first - len(opening)*sampleWords
	if turns {
		whole, err := d.count(ctx, samples)
		if err != nil {
			return nil, err
		}
		d.nextMarks, d.Rewritten = whole-first-2*sampleWords, d.rewritten(ctx, opening, samples)
		text, _ := d.render(ctx, samples) // a server may count and not render
		d.MovesSystem = strings.Index(text, samples[0].Content) > strings.Index(text, samples[1].Content)
	} else {
		samples = opening
	}
	if marks := max(d.firstMarks, d.nextMarks); g.spec.ISL <= marks {
		return nil, fmt.Errorf("an ISL of %d is too short: the chat template adds %d tokens to a turn, so ask for %d or more", g.spec.ISL, marks, marks+1)
	}
	return d, d.findMarks(ctx, samples)
}

func (d *Dialogue) count(ctx context.Context, messages []tokenizer.Message) (int, error) {
	if d.spec.Template == OnServer {
		return d.frame.counter.CountChat(ctx, messages)
	}
	ids, err := d.encode(ctx, messages)
	return len(ids), err
}

func (d *Dialogue) render(ctx context.Context, messages []tokenizer.Message) (string, error) {
	text, err := d.frame.counter.Render(ctx, messages)
	if err != nil {
		return "", err
	}
	return WithoutBOS(ctx, d.frame.counter, text)
}

func (d *Dialogue) encode(ctx context.Context, messages []tokenizer.Message) ([]int, error) {
	text, err := d.render(ctx, messages)
	if err != nil {
		return nil, err
	}
	return d.frame.counter.Encode(ctx, text)
}

// rewritten returns how many of the opening's last tokens are different once the dialogue goes on.
// It is zero for a server that counts but cannot render.
func (d *Dialogue) rewritten(ctx context.Context, opening, whole []tokenizer.Message) int {
	before, beforeErr := d.encode(ctx, opening)
	after, afterErr := d.encode(ctx, whole)
	if beforeErr != nil || afterErr != nil {
		return 0
	}
	return len(before) - commonPrefix(before, after)
}

// findMarks cuts the rendered samples apart, where the template is rendered here.
func (d *Dialogue) findMarks(ctx context.Context, samples []tokenizer.Message) error {
	if d.spec.Template != OnClient {
		return nil
	}
	rest, err := d.render(ctx, samples)
	if err != nil {
		return err
	}
	marks := []*string{&d.beforeSystem, &d.beforeFirst, &d.beforeReply, &d.beforeNext}
	if d.spec.SystemLen == 0 {
		marks = marks[1:]
	}
	for i, sample := range samples {
		var found bool
		*marks[i], rest, found = strings.Cut(rest, sample.Content)
		if !found {
			return errors.New("the chat template drops or moves messages, so only a server can render a conversation: use Config.API chat")
		}
	}
	return nil
}

// A Transcript is one conversation so far. Its text lies in memory that others share.
type Transcript struct {
	*Dialogue
	index  int
	warmup bool
	turn   int
	whole  draft // all but the end of the template, unless the server renders it
}

// Begin starts a session's transcript, and returns its system prompt, if it has one.
func (d *Dialogue) Begin(index int, warmup bool) (t Transcript, system []string) {
	t = Transcript{Dialogue: d, index: index, warmup: warmup}
	if d.spec.SystemLen == 0 {
		return t, nil
	}
	which := uint64(index % d.spec.Prefixes)
	return t, t.write(d.beforeSystem, func(text *draft) {
		d.appendWords(text, d.firstLead/4+which, splitmix.Mix(splitmix.Mix(d.seed, forSystem), which), d.spec.SystemLen)
	})
}

// Ask adds a user's message that takes so many tokens with its marks, or else the fewest that
// leave room for a word. It returns the message and that number.
func (t *Transcript) Ask(tokens int) (message []string, taken int) {
	t.turn++
	if t.turn == 1 {
		n := max(tokens-t.firstMarks, t.spec.PrefixLen+1)
		return t.write(t.beforeFirst, func(text *draft) { t.appendContent(text, t.index, t.warmup, n) }), n + t.firstMarks
	}
	n := max(tokens-t.nextMarks, 1)
	return t.write(t.beforeNext, t.words(n)), n + t.nextMarks
}

// Answer adds the model's reply.
func (t *Transcript) Answer(reply string) []string {
	return t.write(t.beforeReply, func(text *draft) {
		text.pieces, text.chars = append(text.pieces, reply), text.chars+utf8.RuneCountInString(reply)
	})
}

// AnswerWithWords adds n words in place of a reply.
func (t *Transcript) AnswerWithWords(n int) []string { return t.write(t.beforeReply, t.words(n)) }

func (t *Transcript) words(n int) func(*draft) {
	_, key := t.session(t.index, t.warmup)
	hash := splitmix.Mix(splitmix.Mix(key, forTurn), uint64(len(t.whole.pieces)))
	return func(text *draft) { t.appendWords(text, hash, hash, n) }
}

// write adds a mark and a message, and returns the message.
func (t *Transcript) write(mark string, message func(*draft)) []string {
	t.whole.add(mark)
	if t.spec.Template != NoTemplate {
		t.whole.started = false
	}
	from := len(t.whole.pieces)
	message(&t.whole)
	end := len(t.whole.pieces)
	return t.whole.pieces[from:end:end]
}

// Text returns the transcript as one prompt, for an API that takes no messages.
func (t *Transcript) Text() []string {
	end := len(t.whole.pieces)
	if t.close == "" {
		return t.whole.pieces[:end:end]
	}
	return append(t.whole.pieces[:end:end], t.close)
}

// Shared returns how many tokens at the start of a first turn are the same in the sessions
// that have its system prompt and prefix.
func (d *Dialogue) Shared() int {
	closing := d.frame.tokens - d.Opening()
	return d.spec.SystemLen + d.spec.PrefixLen + max(d.firstMarks-closing, 0)
}
