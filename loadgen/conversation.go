package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// A Composer writes generated requests for a workload that chooses each one's lengths itself,
// as package traffic does. It is safe for concurrent use.
type Composer struct {
	// Plan is what the Synthetic's would be, with no Request.
	Plan Plan

	script   *syntheticScript
	dialogue *prompt.Dialogue
	turns    bool
}

// Compose is like Prepare, with ISL as the longest that a turn will be. Sessions share a system
// prompt of systemLen tokens, or Prefixes of them. With turns, they may have more than one request.
func (s Synthetic) Compose(ctx context.Context, setup Setup, systemLen int, turns bool) (*Composer, error) {
	switch {
	case systemLen < 0 || systemLen > maxISL:
		return nil, fmt.Errorf("a system prompt must have from 0 to %d tokens", maxISL)
	case s.TokenIDs && (turns || systemLen > 0):
		return nil, errors.New("turns and system prompts are sent as text, not as token ids")
	}
	script, plan, err := s.prepare(ctx, setup, prompt.Spec{Varied: true, SystemLen: systemLen}, turns || systemLen > 0)
	if err != nil {
		return nil, err
	}
	dialogue, err := prompt.NewDialogue(ctx, script.generator, turns)
	if err != nil {
		return nil, err
	}
	return &Composer{plan, script, dialogue, turns}, nil
}

// A Conversation is one session's history. Call Ask, send the request, give its record to Hear,
// and so on. Its requests share their text, and none of it is copied.
type Conversation struct {
	composer   *Composer
	transcript prompt.Transcript
	messages   []Message
	chat       []protocol.Message  // the same, with their images and tool calls
	rich       bool                // there are some of those
	images     []protocol.Part     // for the first turn
	calls      []protocol.ToolCall // that await their results
	turn       int
	length     int // of the history, in tokens
	asked      int // how much of that the last Ask added
	cached     int // how much of that an ideal cache holds
}

// Begin starts a conversation. Its text depends only on the seed, the salt, the arguments and the replies.
func (c *Composer) Begin(index int, warmup bool) *Conversation {
	transcript, system := c.dialogue.Begin(index, warmup)
	conv := &Conversation{composer: c, transcript: transcript, length: c.script.spec.SystemLen, cached: c.dialogue.Opening()}
	conv.images = c.script.album.parts(index, warmup)
	if c.script.prefixWasSent(index, warmup) {
		conv.cached = c.dialogue.Shared()
	}
	if system != nil {
		conv.add(protocol.Message{Role: prompt.System, Content: system})
	}
	return conv
}

func (c *Conversation) add(m protocol.Message) {
	if c.composer.script.spec.Template == prompt.OnServer {
		c.messages, c.chat = append(c.messages, Message{Role: m.Role, Content: m.Content}), append(c.chat, m)
		c.rich = c.rich || m.Parts != nil || m.Calls != nil
	}
}

// Ask adds a user's message, and returns the request for a reply of osl tokens. The prompt grows
// by isl tokens, the template's marks included, or by the fewest that leave room for a word.
// If the last reply called tools, their results share those tokens in place of the message.
func (c *Conversation) Ask(isl, osl int) Request {
	if c.turn == 0 {
		isl += c.composer.script.onTop
	}
	tokens, count := 0, max(len(c.calls), 1)
	for i := range count {
		content, taken := c.transcript.Ask((isl - tokens) / (count - i))
		message := protocol.Message{Role: prompt.User, Content: content, Parts: c.images}
		if c.calls != nil {
			message.Role, message.CallID = prompt.Tool, c.calls[i].ID
		}
		c.add(message)
		tokens += taken
	}
	c.images, c.calls = nil, nil
	c.length, c.asked = c.length+tokens, tokens
	c.turn++
	script := c.composer.script
	req := Request{
		Messages: c.messages, InputTokens: c.length, OutputTokens: osl, CachedTokens: c.cached,
		ExtraBody: script.extraBody, Tools: script.tools, KeepReply: c.composer.turns,
		inputEstimated: c.turn > 1, // a reply's text may not split into the tokens that wrote it
	}
	if c.composer.turns {
		req.Turn = c.turn
	}
	switch {
	case c.rich:
		req.chat = c.chat
	case c.messages != nil:
	case script.spec.IDs:
		req.idText = c.transcript.Text()
	default:
		req.Prompt = c.transcript.Text()
	}
	return req
}

// Hear adds the reply to the last request. Reasoning is left out, as applications do, unless the
// model wrote nothing else. A record with no Reply, as in a dry run, adds words of its length.
func (c *Conversation) Hear(record Record) {
	tokens, reply := record.OutputTokens, record.Reply
	switch d := c.composer.dialogue; {
	case d.MovesSystem:
		c.cached = max(record.InputTokens-c.asked-c.composer.script.spec.SystemLen, 0)
	case d.Rewritten > 0 || reply != nil && reply.Reasoning != "":
		c.cached = record.InputTokens - d.Rewritten
	default:
		c.cached = record.InputTokens + tokens
	}
	if reply == nil {
		c.add(protocol.Message{Role: prompt.Assistant, Content: c.transcript.AnswerWithWords(tokens)})
		c.length = record.InputTokens + tokens
		return
	}
	text, answered := reply.Text, len(reply.Text)
	for i, call := range reply.ToolCalls {
		id := cmp.Or(call.ID, fmt.Sprintf("call%03d%02d", c.turn, i)) // Mistral's templates demand nine characters
		c.calls = append(c.calls, protocol.ToolCall{ID: id, Name: call.Name, Arguments: protocol.ObjectOf(call.Arguments)})
		answered += len(call.Name) + len(call.Arguments)
	}
	if answered == 0 {
		text = reply.Reasoning
	} else {
		tokens = tokens * answered / (answered + len(reply.Reasoning))
	}
	c.add(protocol.Message{Role: prompt.Assistant, Content: c.transcript.Answer(text), Calls: c.calls})
	c.length = record.InputTokens + tokens
}

// Pause waits as a user who thinks between requests would. It returns early once no new request
// may start, and at once in a dry run.
func (s *Session) Pause(d time.Duration) {
	if _, dry := s.host.(*dryRun); dry || d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-s.Stopping():
		s.pausedAtEnd.Store(true)
	}
}
