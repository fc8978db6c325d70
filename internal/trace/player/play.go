package player

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A play is one pass through a tree. One goroutine owns its state and decides what is sent
// when, so that a pause can be shortened for all streams alike, and warm-up can stop anywhere.
type play struct {
	*replay
	tree    *trace.Tree
	session *loadgen.Session
	name    string // unique to the play
	writer  writer
	// systemKnown says that an earlier play sent the same system messages, which precede the marker.
	systemKnown bool

	cursors   []*cursor // as the tree's streams
	cursorOf  map[*trace.Stream]*cursor
	ended     []bool // by Turn.Order: answered, or passed over
	left      int    // turns that have not ended
	open      int
	idleSince time.Time
	replies   chan reply
}

// A cursor is how far a stream has got.
type cursor struct {
	*trace.Stream
	next    int
	spawned bool
	open    bool
	due     time.Duration // of the next turn, on the run's clock
}

type reply struct {
	turn   *trace.Turn
	record loadgen.Record
	err    error
}

func (r *replay) newPlay(tree *trace.Tree, session *loadgen.Session, name string, w writer) *play {
	p := &play{
		replay: r, tree: tree, session: session, name: name, writer: w,
		cursorOf: map[*trace.Stream]*cursor{}, ended: make([]bool, len(tree.Turns)), left: len(tree.Turns),
		idleSince: time.Now(), replies: make(chan reply, len(tree.Streams)),
	}
	for _, stream := range tree.Streams {
		c := &cursor{Stream: stream}
		p.cursors, p.cursorOf[stream] = append(p.cursors, c), c
	}
	p.spawn(nil, false)
	r.tally.countPlay()
	return p
}

// run plays what is left with the recorded delays, until it has ended or the run stops.
func (p *play) run(ctx context.Context) error {
	defer p.clock.clearAlarm(p)
	for p.left > 0 {
		due, pending := p.sendDue(ctx)
		var wake <-chan time.Time
		var skip <-chan struct{}
		if pending {
			var wait time.Duration
			wait, skip = p.clock.setAlarm(p, due)
			wake = time.After(min(wait, p.idleAllowance()))
		} else {
			p.clock.clearAlarm(p)
		}
		select {
		case r := <-p.replies:
			if err := p.receive(r); err != nil {
				return p.drain(err)
			}
		case <-wake:
			if p.idleAllowance() <= 0 {
				p.bringForward(due - p.clock.now())
			}
		case <-skip:
		case <-p.session.Stopping():
			return p.drain(nil)
		}
	}
	return nil
}

// sendDue sends every turn whose time has come, and returns when the next one's will.
func (p *play) sendDue(ctx context.Context) (next time.Duration, pending bool) {
	now := p.clock.now()
	for _, c := range p.ready() {
		switch {
		case c.due <= now:
			p.send(ctx, c, false)
			return p.sendDue(ctx) // it may have spawned others
		case !pending || c.due < next:
			next, pending = c.due, true
		}
	}
	return next, pending
}

// ready returns the streams that wait for nothing but their time, in recorded order.
func (p *play) ready() (ready []*cursor) {
	for _, c := range p.cursors {
		if c.waiting() && !slices.ContainsFunc(c.turn().Waits, func(t *trace.Turn) bool { return !p.ended[t.Order] }) {
			ready = append(ready, c)
		}
	}
	slices.SortFunc(ready, func(a, b *cursor) int { return cmp.Compare(a.turn().Order, b.turn().Order) })
	return ready
}

func (c *cursor) waiting() bool     { return c.spawned && !c.open && c.next < len(c.Turns) }
func (c *cursor) turn() *trace.Turn { return c.Turns[c.next] }

// idleAllowance returns how much longer the tree may go without an open request.
func (p *play) idleAllowance() time.Duration {
	if p.IdleCap == 0 || p.open > 0 {
		return math.MaxInt64
	}
	return p.scale(p.IdleCap) - time.Since(p.idleSince)
}

// bringForward brings every stream's next turn forward by the same time.
func (p *play) bringForward(by time.Duration) {
	for _, c := range p.cursors {
		c.due -= max(by, 0)
	}
}

func (p *play) send(ctx context.Context, c *cursor, warmup bool) {
	turn := c.turn()
	c.open = true
	p.start(ctx, turn, warmup)
	p.spawn(turn, true)
}

// start has a turn sent, and its reply delivered to p.replies.
func (p *play) start(ctx context.Context, turn *trace.Turn, warmup bool) {
	p.open++
	p.clock.addOpen(1)
	go func() {
		defer p.clock.addOpen(-1)
		record, err := p.sendTurn(ctx, turn, warmup)
		p.replies <- reply{turn, record, err}
	}()
}

// spawn starts the timers of the streams that begin with a turn's sending, or with its reply.
func (p *play) spawn(by *trace.Turn, onSend bool) {
	for _, c := range p.cursors {
		if c.Spawn == by && c.Overlaps == onSend && !c.spawned {
			c.spawned = true
			p.schedule(c)
		}
	}
}

func (p *play) schedule(c *cursor) {
	if c.next < len(c.Turns) {
		c.due = p.clock.now() + p.scale(c.turn().Delay)
	}
}

// receive moves a stream on. After an ordinary failure it goes on, as its history is recorded.
func (p *play) receive(r reply) error {
	p.open--
	if p.open == 0 {
		p.idleSince = time.Now()
	}
	c := p.cursorOf[r.turn.Stream]
	if c.open { // which it is not for a primer, whose turn has been passed already
		c.open = false
		p.pass(c, 1)
		p.schedule(c)
	}
	if r.record.Error == loadgen.KindContextOverflow {
		p.abandon(c)
	} else {
		p.spawn(r.turn, false)
	}
	return r.err
}

// pass ends a stream's next n turns.
func (p *play) pass(c *cursor, n int) {
	for _, turn := range c.Turns[c.next : c.next+n] {
		p.ended[turn.Order] = true
	}
	c.next, p.left = c.next+n, p.left-n
}

// abandon ends a stream, and those that it had yet to spawn.
func (p *play) abandon(stream *cursor) {
	for _, c := range p.cursors {
		if c == stream || !c.spawned && c.Spawn.Stream == stream.Stream {
			p.pass(c, len(c.Turns)-c.next)
		}
	}
}

// drain waits for the open requests, and returns the first error.
func (p *play) drain(err error) error {
	for p.open > 0 {
		if later := p.receive(<-p.replies); err == nil {
			err = later
		}
	}
	return err
}

// sendTurn builds a turn's request, sends it and reports on it. It reads none of the play's changing state.
func (p *play) sendTurn(ctx context.Context, turn *trace.Turn, warmup bool) (loadgen.Record, error) {
	report := Turn{Stream: turn.Stream.ID, Index: turn.Index, Correlation: uuid(p.name, turn.Stream.ID), WantOutput: turn.Out}
	if root := p.tree.Streams[0]; turn.Stream != root {
		report.Parent = uuid(p.name, root.ID)
	}
	req := loadgen.Request{
		Messages:    p.writer.messages(turn),
		InputTokens: turn.In, OutputTokens: turn.Out, CachedTokens: min(turn.Hits*p.tree.BlockSize, turn.In),
	}
	if p.systemKnown && req.Messages[0].Role == trace.System {
		req.CachedTokens = max(req.CachedTokens, turn.Messages()[1].Block*p.tree.BlockSize)
	}
	p.Affinity.mark(&req, report.Correlation, report.Parent, turn.Index == len(turn.Stream.Turns)-1)

	var err error
	if warmup {
		report.Record, err = p.warm(ctx, turn, req)
	} else {
		report.Record, err = p.session.Do(ctx, req)
	}
	if report.Start.IsZero() || report.Cancelled || report.Dropped {
		return report.Record, err
	}
	p.tally.add(report.Record, &req, turn.Hits, turn.Blocks.Len())
	if p.OnTurn != nil {
		p.tally.mu.Lock()
		p.OnTurn(report)
		p.tally.mu.Unlock()
	}
	if err == nil && p.Scenario != nil {
		err = p.tally.checkErrors(p.Scenario.AbortErrorRate, p.setup.Concurrency)
	}
	return report.Record, err
}
