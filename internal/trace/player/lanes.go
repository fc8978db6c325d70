package player

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// lanes are a scenario's sessions in one shard. Each holds one tree at a time.
type lanes struct {
	*replay
	trees []*trace.Tree
	// Where the lanes agree on a time: before the primers, after them, and before measuring.
	beforePrimers, primed, warm *rendezvous

	mu     sync.Mutex
	next   int // in the endless sequence of trees, of which shards take turns
	played map[*trace.Tree]int
}

func newLanes(r *replay, trees []*trace.Tree) *lanes {
	total, shard := max(r.setup.Concurrency, 1), r.setup.Shard
	stride := max(shard.Count, 1)
	count := (total - shard.Index + stride - 1) / stride
	return &lanes{
		replay: r, trees: trees, next: total + shard.Index, played: map[*trace.Tree]int{},
		beforePrimers: newRendezvous(count), primed: newRendezvous(count), warm: newRendezvous(count),
	}
}

func (l *lanes) script(ctx context.Context, s *loadgen.Session) error {
	p, err := l.warmUp(ctx, s)
	if err != nil {
		return err
	}
	for ; ; p = l.recycle(s) {
		if err := p.run(ctx); err != nil || p.left > 0 {
			return err
		}
	}
}

// warmUp returns the lane's play, ready to run, once measuring has started.
func (l *lanes) warmUp(ctx context.Context, s *loadgen.Session) (*play, error) {
	first := l.begin(l.trees[s.Index()%len(l.trees)], s)
	instant := l.startInstant(first.tree, s.Index())
	if err := l.prime(ctx, first, first.seek(instant), instant); err != nil {
		return nil, err
	}
	p, err := l.advance(ctx, first)
	if err != nil {
		return nil, err
	}

	// The wait for measuring is no idle time, and no skip may pass a lane that has yet to resume.
	l.clock.addOpen(1)
	defer l.clock.addOpen(-1)

	// Streams resume at their recorded distance from the instant, less the least of all
	// lanes' distances. So the first request leaves at once, and the rest are no burst.
	offset := func(c *cursor) time.Duration {
		if p != first {
			return c.turn().Delay
		}
		return c.turn().Start - instant
	}
	soonest := slices.MinFunc(p.ready(), func(a, b *cursor) int { return cmp.Compare(offset(a), offset(b)) })
	least := l.warm.least(ctx, offset(soonest))
	if err := s.Ready(ctx); err != nil {
		return nil, err
	}
	now := l.clock.now()
	for _, c := range p.cursors {
		if c.waiting() {
			c.due = now + l.scale(offset(c)-least)
		}
	}
	p.idleSince = time.Now()
	if due, pending := p.sendDue(ctx); pending {
		l.clock.setAlarm(p, due)
	}
	return p, nil
}

// begin starts a play with a marker of its own, which keeps other plays of the trace from
// finding it in the cache.
func (l *lanes) begin(tree *trace.Tree, s *loadgen.Session) *play {
	l.mu.Lock()
	name := fmt.Sprintf("%s:%d:%d:%s", l.setup.Salt, l.played[tree], s.Index(), tree.ID)
	repeat := l.played[tree] > 0
	l.played[tree]++
	l.mu.Unlock()
	w, digest := l.newWriter(tree.ID, tree.BlockSize), sha256.Sum256([]byte(name))
	w.marker = fmt.Sprintf("[rid:%x]\n\n", digest[:6])
	w.salt = splitmix.MixText(0, l.setup.Salt)
	p := l.newPlay(tree, s, name, w)
	p.systemKnown = repeat
	return p
}

func (l *lanes) recycle(s *loadgen.Session) *play {
	l.mu.Lock()
	tree := l.trees[l.next%len(l.trees)]
	l.next += max(l.setup.Shard.Count, 1)
	l.mu.Unlock()
	return l.begin(tree, s)
}

// startInstant draws where a lane joins its first trace, as AgentX's own client does.
func (l *lanes) startInstant(tree *trace.Tree, lane int) time.Duration {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d:%s:%d", l.setup.Seed, tree.ID, lane))
	share := numpy.NewGenerator(binary.BigEndian.Uint64(digest[:])).Uniform(l.Scenario.StartMin, l.Scenario.StartMax)
	first, last := tree.Turns[0].Start, tree.Turns[len(tree.Turns)-1].Start
	return min(first+time.Duration(share*float64(last-first)), last)
}

// seek passes over the turns before an instant. It returns the primers, in recorded
// order: the last such turn of each stream that goes on.
func (p *play) seek(instant time.Duration) (primers []*trace.Turn) {
	for _, turn := range p.tree.Turns {
		if turn.Start >= instant {
			break
		}
		c := p.cursorOf[turn.Stream]
		c.spawned = true
		p.pass(c, 1)
		p.spawn(turn, true)
		p.spawn(turn, false)
		if c.next < len(c.Turns) && c.turn().Start >= instant {
			primers = append(primers, turn)
		}
	}
	return primers
}

// prime sends a lane's primers, spaced so that all lanes reach their instants together,
// and waits until every lane's have been answered.
func (l *lanes) prime(ctx context.Context, p *play, primers []*trace.Turn, instant time.Duration) error {
	offset := func(turn *trace.Turn) time.Duration { return max(turn.Start-instant, -l.Scenario.RunIdleCap) }
	var earliest time.Duration
	if len(primers) > 0 {
		earliest = offset(primers[0])
	}
	earliest = l.beforePrimers.least(ctx, earliest)
	began := time.Now()
	for _, turn := range primers {
		if pause(p.session, l.scale(offset(turn)-earliest)-time.Since(began)) {
			p.start(ctx, turn, true)
		}
	}
	if err := p.drain(nil); err != nil {
		return err
	}
	l.primed.least(ctx, 0)
	return nil
}

// advance sends the lane's further warm-up requests, and returns a play with turns left.
func (l *lanes) advance(ctx context.Context, p *play) (*play, error) {
	for budget := l.Scenario.WarmupRequests; ; {
		switch ready := p.ready(); {
		case p.left == 0:
			p = l.recycle(p.session)
		case budget > 0 && len(ready) > 0:
			p.send(ctx, ready[0], true)
			budget--
		case p.open == 0:
			return p, nil
		default:
			if err := p.receive(<-p.replies); err != nil {
				return nil, p.drain(err)
			}
		}
	}
}

// warm sends a warm-up request, for one token. If the root's fails, the cache is not in the
// state that measuring assumes, and that is an error.
func (p *play) warm(ctx context.Context, turn *trace.Turn, req loadgen.Request) (loadgen.Record, error) {
	limited := ctx
	if p.Scenario.WarmupGrace > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, p.Scenario.WarmupGrace)
		defer cancel()
	}
	req.OutputTokens = 1
	record, err := p.session.Do(limited, req)
	if (record.Cancelled || record.Dropped) && ctx.Err() == nil {
		record.Cancelled, record.Dropped, record.Error, err = false, false, loadgen.KindTimeout, nil
		record.Message = fmt.Sprint("no reply within the warm-up grace period of ", p.Scenario.WarmupGrace)
	}
	if record.Error != "" && turn.Stream == p.tree.Streams[0] {
		err = fmt.Errorf("warm-up turn %d of trace %.80q ended with %s: %s", turn.Index, p.tree.ID, record.Error, record.Message)
		if record.Error == loadgen.KindContextOverflow {
			err = fmt.Errorf("%w (drop the longer traces with Options.MaxContext)", err)
		}
	}
	return record, err
}

// A rendezvous is a point that every lane reaches before any goes on.
type rendezvous struct {
	all chan struct{}

	mu      sync.Mutex
	missing int
	lowest  time.Duration
}

func newRendezvous(lanes int) *rendezvous {
	return &rendezvous{all: make(chan struct{}), missing: lanes, lowest: math.MaxInt64}
}

// least waits for the other lanes, or for the run's end, and returns the least of their offers.
func (m *rendezvous) least(ctx context.Context, offer time.Duration) time.Duration {
	m.mu.Lock()
	m.lowest = min(m.lowest, offer)
	m.missing--
	if m.missing == 0 {
		close(m.all)
	}
	m.mu.Unlock()
	select {
	case <-m.all:
		return m.lowest
	case <-ctx.Done():
		return offer
	}
}
