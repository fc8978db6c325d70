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

// maxCounted is the most plays whose requests are counted for the progress line.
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
