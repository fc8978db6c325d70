package traffic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// generator identifies how sessions are drawn, in saved results. It changes when they do.
const generator = "traffic/1"

// A mixer is a Mix made ready for one run.
type mixer struct {
	players          []*player
	measured, warmup dealer
	shards           int
	tally            tally
	load             loadGauge
}

// Prepare makes each class ready, so that a mistake in any stops the run before it starts.
func (m Mix) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	if len(m) == 0 || len(m) > maxClasses {
		return loadgen.Plan{}, fmt.Errorf("a mix has from 1 to %d classes, not %d", maxClasses, len(m))
	}
	var shares []float64
	for _, c := range m {
		if err := c.validate(); err != nil {
			return loadgen.Plan{}, c.explain(err)
		}
		shares = append(shares, cmp.Or(c.Share, 1))
	}
	key := splitmix.MixText(uint64(setup.Seed), generator)
	x := &mixer{measured: newDealer(key, shares), warmup: newDealer(^key, shares), shards: max(setup.Shard.Count, 1)}
	for i, c := range m {
		own := setup
		own.Requests, own.Warmup = x.measured.count(i, setup.Requests), x.warmup.count(i, setup.Warmup)
		if len(m) > 1 { // or classes would share their system prompts
			own.Seed = int64(splitmix.MixText(key, c.Name))
		}
		p, err := newPlayer(ctx, c, own)
		if err != nil {
			return loadgen.Plan{}, c.explain(err)
		}
		x.players = append(x.players, p)
	}
	return x.plan()
}

func (x *mixer) plan() (plan loadgen.Plan, err error) {
	plan = loadgen.Plan{ClassOf: x.classOf, Finish: x.finish}
	classes := map[string]any{}
	var names, tokenizers []string
	for _, p := range x.players {
		settings := p.settings()
		settings["prompts"], classes[p.label()] = p.plan.Settings, settings
		names, tokenizers = append(names, cmp.Or(p.Name, "traffic")), append(tokenizers, p.plan.Tokenizer)
		if p.Name != "" || len(x.players) > 1 || p.routed() {
			plan.Classes = append(plan.Classes, p.route())
		}
		plan.InputTolerance = max(plan.InputTolerance, p.plan.InputTolerance)
		plan.ContextNeeded = max(plan.ContextNeeded, p.plan.ContextNeeded)
		plan.AllowOverflow = plan.AllowOverflow || p.converses()
		for _, warning := range p.plan.Warnings {
			if !slices.Contains(plan.Warnings, warning) {
				plan.Warnings = append(plan.Warnings, warning)
			}
		}
	}
	if len(x.players) == 1 {
		plan.Sessions = x.players[0].plan.Sessions
	}
	if plan.AllowOverflow {
		plan.Script, plan.Extent = x.play, x.extent
	} else {
		plan.Request = x.request
	}
	slices.Sort(tokenizers)
	plan.Tokenizer = strings.Join(slices.Compact(tokenizers), ", ")
	plan.Settings, err = json.Marshal(map[string]any{"generator": generator, "name": strings.Join(names, "+"), "classes": classes})
	return plan, err
}

func (x *mixer) dealer(warmup bool) dealer {
	if warmup {
		return x.warmup
	}
	return x.measured
}

func (x *mixer) classOf(index int, warmup bool) int { return x.dealer(warmup).classOf(index) }

// session returns a session's class, and its number among those of the class.
func (x *mixer) session(index int, warmup bool) (*player, int) {
	class := x.classOf(index, warmup)
	return x.players[class], x.dealer(warmup).count(class, index)
}

func (x *mixer) request(index int, warmup bool) loadgen.Request {
	p, n := x.session(index, warmup)
	return p.single(n, warmup)
}

func (x *mixer) play(ctx context.Context, s *loadgen.Session) error {
	p, n := x.session(s.Index(), s.Warmup())
	if p.converses() {
		return p.converse(ctx, s, n, &x.tally, &x.load)
	}
	x.load.arrive(s, 1)
	_, err := s.Do(ctx, p.single(n, s.Warmup()))
	return err
}

// extent counts the turns of so many sessions, for the progress line. A long run's are estimated.
func (x *mixer) extent(sessions int, _ time.Duration) (requests int, _ time.Duration) {
	const sample = 16 * deckSize
	for class, p := range x.players {
		own, turns := x.measured.count(class, sessions), 0
		for n := range min(own, sample) {
			turns += p.turns(n, false)
		}
		requests += turns * own / max(min(own, sample), 1)
	}
	return requests / x.shards, 0
}

func (x *mixer) finish(res *loadgen.Result) {
	for _, p := range x.players {
		if p.plan.Finish != nil {
			p.plan.Finish(res)
		}
	}
	x.tally.report(res)
	x.load.report(res)
}

// Apply gives cfg the file's classes as its workload, and any stages and burstiness.
// A burstiness that cfg has already is kept. A lone class with no name that a
// [loadgen.Synthetic] or [loadgen.Dataset] can stand for becomes one, so that their results can be compared.
func (f File) Apply(cfg *loadgen.Config) error {
	if len(f.Stages) > 0 {
		if cfg.Rate > 0 {
			return errors.New("the traffic file's stages have their own load: drop them, or Config.Rate")
		}
		cfg.Stages = f.Stages
	}
	cfg.Burstiness = cmp.Or(cfg.Burstiness, f.Burstiness)
	if len(f.Classes) == 0 {
		return nil
	}
	cfg.Workload = f.Classes
	first := f.Classes[0]
	if len(f.Classes) == 1 && first.plain() {
		cfg.Workload = first.base()
	}
	if !slices.ContainsFunc(f.Classes, func(c Class) bool { return c.API != first.API }) {
		cfg.API = cmp.Or(first.API, cfg.API)
	}
	if !slices.ContainsFunc(f.Classes, func(c Class) bool { return c.Model == "" }) {
		cfg.Model = cmp.Or(cfg.Model, first.Model) // so that a server with several needs no choice
	}
	return nil
}
