package traffic

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// converse plays session n of the class. A user whose request fails leaves.
func (p *player) converse(ctx context.Context, s *loadgen.Session, n int, t *tally, load *loadGauge) error {
	warmup := s.Warmup()
	if warmup {
		t = new(tally)
	}
	conversation, turns := p.composer.Begin(n, warmup), p.turns(n, warmup)
	load.arrive(s, turns)
	for turn := range turns {
		req := p.ask(conversation, n, turn+1, warmup)
		if turn == 0 {
			t.begun.Add(1)
		} else {
			if p.context > 0 && req.InputTokens+cmp.Or(p.maxTokens, req.OutputTokens) > p.context {
				t.outgrown.Add(1)
				load.forgo(s, turns-turn)
				return nil
			}
			s.Pause(p.Think.draw(p.keyFor(forThink, turn, warmup), n))
			load.sendAgain()
		}
		record, err := s.Do(ctx, req)
		if turn > 0 && record.Error == loadgen.KindContextOverflow {
			t.outgrown.Add(1)
			t.refused.Add(1)
		}
		if err != nil {
			return err
		}
		if !record.OK() {
			load.forgo(s, turns-turn-1)
			return nil
		}
		conversation.Hear(record)
	}
	return nil
}

func (p *player) turns(n int, warmup bool) int {
	return max(p.Turns.draw(p.keyFor(forTurns, 1, warmup), n), 1)
}

// A tally counts the measured conversations.
type tally struct {
	begun    atomic.Int64
	outgrown atomic.Int64 // ended early, because the next turn did not fit the context
	refused  atomic.Int64 // of those, the ones in which the server had to say so
}

func (t *tally) report(res *loadgen.Result) {
	begun, outgrown := t.begun.Load(), t.outgrown.Load()
	if begun > 0 { // loadgen.Merge has a rule for each key
		res.Findings = fmt.Appendf(nil, `{"conversations":%d,"context_outgrown":%d}`, begun, outgrown)
	}
	if outgrown > 0 {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "context_outgrown", Message: fmt.Sprintf(
			"%d of %d conversations ended early, because their next turn did not fit the server's context", outgrown, begun)})
	}
	// The plan allows overflows for the sake of later turns. A first turn has no such excuse.
	overflows := res.Errors[loadgen.KindContextOverflow]
	refused := int(t.refused.Load())
	failed, ended := res.Failed-refused, res.Completed+res.Failed-refused
	if res.Settings.AllowOverflow && overflows.Count > refused && float64(failed) > res.Settings.MaxErrorRate*float64(ended) {
		res.InvalidReasons = append(res.InvalidReasons, fmt.Sprintf(
			"%d of %d requests failed, %d because a session's first did not fit the context: %s", failed, ended, overflows.Count-refused, overflows.Example))
	}
}
