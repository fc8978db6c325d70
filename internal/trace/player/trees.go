package player

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// The progress line does without a total for more plays than this.
const maxCounted = 1 << 24

// planTrees makes each session one play of a Weka trace, or one lane of a scenario.
func (r *replay) planTrees(plan *loadgen.Plan) error {
	traces, err := choose(r, r.Corpus.Traces)
	if err != nil {
		return err
	}
	if r.Scenario != nil {
		trees := slices.DeleteFunc(buildTrees(traces, trace.AgentX), func(t *trace.Tree) bool { return len(t.Turns) == 0 })
		if len(trees) == 0 {
			return errors.New("the traces hold only sub-agents with no turn before them, which AgentX drops")
		}
		r.clock = newClock(r.scale(r.Scenario.RunIdleCap))
		plan.Script, plan.OwnWarmup = newLanes(r, trees).script, true
		return nil
	}

	trees := buildTrees(traces, trace.Recorded)
	r.clock = newClock(0)
	plan.Script = func(ctx context.Context, s *loadgen.Session) error {
		tree, name := trees[s.Index()%len(trees)], fmt.Sprintf("%s:%d", r.setup.Salt, s.Index())
		w := r.newWriter(tree.ID, tree.BlockSize)
		w.salt = splitmix.MixText(0, name) // so that neither a rerun nor a later play finds this one in the cache
		return r.newPlay(tree, s, name, w).run(ctx)
	}
	if r.Once {
		plan.Sessions = len(trees)
	}
	plan.Extent = func(count int, _ time.Duration) (requests int, _ time.Duration) {
		for i := r.setup.Shard.Index; i < count && count <= maxCounted; i += max(r.setup.Shard.Count, 1) {
			requests += len(trees[i%len(trees)].Turns)
		}
		return requests, 0
	}
	return nil
}

func buildTrees(traces []*trace.Trace, rules trace.Rules) []*trace.Tree {
	trees := make([]*trace.Tree, len(traces))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, t := range traces {
		workers.Go(func() error {
			trees[i] = t.Tree(rules)
			return nil
		})
	}
	_ = workers.Wait() // none fails
	return trees
}

// exchange builds a turn's request, sends it and reports on it. It reads none of the play's changing state.
func (p *play) exchange(ctx context.Context, turn *trace.Turn, warmup bool) (loadgen.Record, error) {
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
