package trace

import "slices"

// The roles of a chat's messages.
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
)

// A chat template adds about five tokens to each message, which the recorded length already
// includes. Past the first few messages, one for every 800 tokens keeps the excess under 1%.
const (
	freeMessages     = 8
	tokensPerMessage = 800
)

// A Message is a stretch of a prompt. It ends where the next begins.
type Message struct {
	Role  string
	Block int // the first
}

// A segment is a message, linked to those before it so that turns share their history.
type segment struct {
	Message
	previous *segment
	count    int
}

// Messages divides the turn's prompt. The last message is always the user's, and takes
// any tokens that have no block id.
func (t *Turn) Messages() []Message {
	var messages []Message
	for s := t.last; s != nil; s = s.previous {
		messages = append(messages, s.Message)
	}
	slices.Reverse(messages)
	return messages
}

// then starts a message at a block, dropping any that start there or later.
func (s *segment) then(role string, block int) *segment {
	s = s.before(block)
	switch {
	case s == nil:
		return &segment{Message{role, 0}, nil, 1}
	case s.Role == role:
		return s
	}
	return &segment{Message{role, block}, s, s.count + 1}
}

func (s *segment) before(block int) *segment {
	for s != nil && s.Block >= block {
		s = s.previous
	}
	return s
}

// layOut finds each turn's cache hits and messages. A server sees the marks between
// messages too, so a prefix stays shared only if it is divided as it was the first time.
func (t *Tree) layOut(rules Rules) {
	ends := promptEnds{}
	for _, turn := range t.Turns {
		if turn.In <= turn.Blocks.Len()*t.BlockSize {
			ends[turn.Blocks] = true
		}
	}
	var cache Cache[*segment]
	for _, turn := range t.Turns {
		var history *segment
		turn.Hits, history = cache.Lookup(turn.Blocks)
		kept := turn.Hits
		if rules == AgentX {
			kept, history = 0, nil
			if turn.Index > 0 {
				previous := turn.Stream.Turns[turn.Index-1]
				kept, history = previous.Blocks.common(turn.Blocks), previous.last
			}
		}
		turn.last = t.extend(history.before(kept), kept, turn, rules, ends)
		cache.Add(turn.Blocks, turn.last)
	}
}

// promptEnds are the prompts whose last token is in their last block. That block must be the
// user's in every prompt that has it, or the two would part a block early.
type promptEnds map[Blocks]bool

// first returns the first block of b in [from, to) with which a prompt ends, or else to.
func (e promptEnds) first(b Blocks, from, to int) int {
	for block := to - 1; block >= from; block-- {
		b = b.prefix(block + 1)
		if e[b] {
			to = block
		}
	}
	return to
}

// extend adds messages for the turn's new blocks to the history of the blocks that it kept.
func (t *Tree) extend(history *segment, kept int, turn *Turn, rules Rules, ends promptEnds) *segment {
	// The user's message needs a token at least, so it starts at this block or before.
	limit := min(turn.Blocks.Len(), (turn.In-1)/t.BlockSize)
	next := kept
	opening := history == nil || history.Role == System
	switch {
	case opening && (turn.Index == 0 || rules == Recorded):
		system := min(turn.Stream.systemBlocks, limit)
		if rules == Recorded {
			system = ends.first(turn.Blocks, kept, system)
		}
		if system > kept {
			history, next = history.then(System, kept), system
		}
	case !opening && turn.Index > 0 && kept < limit:
		if rules == AgentX || history.count+2 <= max(freeMessages, kept*t.BlockSize/tokensPerMessage) {
			reply := ceilDiv(turn.Stream.Turns[turn.Index-1].Out, t.BlockSize)
			history, next = history.then(Assistant, kept), ends.first(turn.Blocks, kept, min(kept+reply, limit))
		}
	}
	return history.then(User, min(next, limit))
}
