package traffic

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const defaultLength = 1024

// What a draw is for. Each use has its own sequence, so that changing one leaves the others.
const (
	forISL uint64 = iota
	forOSL
	forTurns
	forThink
)

// A player makes the sessions of one class, which it numbers from 0.
type player struct {
	Class
	plan      loadgen.Plan
	composer  *loadgen.Composer // nil if plan.Request makes the requests
	isl, osl  Distribution[int]
	key       uint64
	context   int // the most tokens in a prompt and its reply; zero if that is unknown
	maxTokens int // if set, an extra body asks for so many in place of osl
}

func newPlayer(ctx context.Context, c Class, setup loadgen.Setup) (p *player, err error) {
	p = &player{
		Class: c, isl: c.length(c.ISL, c.Prompts.ISL), osl: c.length(c.OSL, c.Prompts.OSL),
		key: splitmix.MixText(uint64(setup.Seed), "draws"),
	}
	if c.Model != "" && c.Model != setup.Model {
		setup.ContextLength = 0 // the server stated another model's
	}
	setup.API, setup.Model, p.context = cmp.Or(c.API, setup.API), cmp.Or(c.Model, setup.Model), setup.ContextLength
	if api := protocol.Find(string(setup.API)); api != nil { // the engine refuses an unknown one
		if _, err := protocol.NewBodyWriter(api, protocol.Options{ExtraBody: c.ExtraBody}); err != nil {
			return nil, err
		}
		setup.MaxTokens = cmp.Or(setup.MaxTokens, protocol.OutputLimit(api, c.MaxTokensField, c.ExtraBody))
	}
	p.maxTokens = setup.MaxTokens

	switch base := c.base().(type) {
	case loadgen.Dataset:
		base.OSL = cmp.Or(c.OSL.Quantile(0.5), base.OSL)
		p.plan, err = base.PrepareRequests(ctx, setup)
		p.plan.Warnings = slices.DeleteFunc(p.plan.Warnings, func(w loadgen.Warning) bool { return w.Code == "osl_ignored" && c.OSL.varies() })
	case loadgen.Synthetic:
		switch {
		case !c.composed():
			p.plan, err = base.Prepare(ctx, setup)
		case base.Batch != 0 || protocol.Batched(string(setup.API)):
			p.plan, err = c.planBatches(ctx, setup)
		default:
			err = p.compose(ctx, base, setup)
		}
	}
	if p.context == 0 {
		p.plan.ContextNeeded = 0
	}
	return p, err
}

// planBatches draws the length of each input apart.
func (c Class) planBatches(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	size := c.Prompts.Batch
	c.API, c.Prompts.Batch, c.OSL, c.ExtraBody = "", 0, Fixed(1), nil
	return loadgen.PrepareBatches(setup, size, func(setup loadgen.Setup) (loadgen.Plan, error) {
		if c.converses() {
			return loadgen.Plan{}, errors.New("embeddings and rerank have no reply to go on from: give one turn")
		}
		inputs, err := newPlayer(ctx, c, setup)
		if err != nil {
			return loadgen.Plan{}, err
		}
		plan := inputs.plan
		plan.Request = inputs.single
		return plan, nil
	})
}

func (p *player) compose(ctx context.Context, base loadgen.Synthetic, setup loadgen.Setup) (err error) {
	base.ISL, base.OSL, base.RangeRatio = p.isl.Quantile(1), p.osl.Quantile(1), 0
	if p.composer, err = base.Compose(ctx, setup, p.SystemLen, p.converses()); err != nil {
		return err
	}
	p.plan = p.composer.Plan
	// A tail may have no end, so only what a run is sure to meet counts.
	turn := func(in, out float64) int { return p.isl.Quantile(in) + cmp.Or(p.maxTokens, p.osl.Quantile(out)) }
	p.plan.ContextNeeded = p.SystemLen + max(turn(0.99, 0.5), turn(0.5, 0.99))

	lengths := map[string]any{"isl": p.isl.String(), "osl": p.osl.String()} // the Synthetic knew only the longest
	p.plan.Settings, err = jsontext.Edit(p.plan.Settings, lengths, "min_isl", "min_osl", "range_ratio")
	return err
}

// keyFor returns the key of the class's draws for one use in one turn.
func (p *player) keyFor(use uint64, turn int, warmup bool) uint64 {
	if warmup {
		turn = -turn
	}
	return splitmix.Mix(splitmix.Mix(p.key, use), uint64(turn))
}

// single returns the request of a session that has only one.
func (p *player) single(n int, warmup bool) loadgen.Request {
	if p.composer != nil {
		return p.ask(p.composer.Begin(n, warmup), n, 1, warmup)
	}
	req := p.plan.Request(n, warmup)
	if p.OSL.varies() {
		req.OutputTokens = p.OSL.draw(p.keyFor(forOSL, 1, warmup), n)
	}
	return p.withExtras(req)
}

func (p *player) ask(conversation *loadgen.Conversation, n, turn int, warmup bool) loadgen.Request {
	isl, osl := p.isl.draw(p.keyFor(forISL, turn, warmup), n), p.osl.draw(p.keyFor(forOSL, turn, warmup), n)
	return p.withExtras(conversation.Ask(isl, osl))
}

func (p *player) withExtras(req loadgen.Request) loadgen.Request {
	req.Header = p.Header
	if len(p.ExtraBody) > 0 {
		req.ExtraBody = jsontext.Merge(req.ExtraBody, p.ExtraBody)
	}
	return req
}
