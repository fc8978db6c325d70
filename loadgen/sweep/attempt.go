package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// attempt measures and saves one point. A server that fails to start is noted in serverErr,
// and is not started again for its batch.
func (s *Sweep) attempt(ctx context.Context, p Point, batch Batch, serverErr *error) Outcome {
	outcome := Outcome{Point: p}
	cfg := p.Config
	if cfg.Salt != "" {
		cfg.Salt += "-" + digest(p.Name) // an empty one is new for each run anyway
	}
	switch {
	case *serverErr != nil:
		outcome.Err = fmt.Errorf("%w: its server did not start", ErrNotRun)
	case s.server != nil:
		*serverErr = s.ensureServer(ctx, p, batch, &cfg)
		outcome.Err = *serverErr
	}
	if outcome.Err == nil {
		outcome.Result, outcome.Err = s.measure(ctx, p, cfg)
	}
	if !isFatal(outcome.Err) {
		s.opts.OnOutcome(outcome)
	}
	return outcome
}

// ensureServer starts the batch's server unless it is running well, and points cfg at it.
func (s *Sweep) ensureServer(ctx context.Context, p Point, batch Batch, cfg *loadgen.Config) (err error) {
	if !s.server.healthy(ctx) {
		if s.seen, err = s.server.start(ctx, p, batch.Env); err != nil {
			return err
		}
		for _, old := range s.reused {
			if differences := s.seen.differences(old); len(differences) > 0 {
				return fatalError{s.conflict([]mismatch{{old.Name, differences}}, "")}
			}
		}
		if p.Job != nil && p.Job.Scenario == inferencex.FixedLength {
			cfg.Salt = cmp.Or(cfg.Salt, unsalted)
		}
	}
	cfg.URL = s.server.url
	return nil
}

func (s *Sweep) measure(ctx context.Context, p Point, cfg loadgen.Config) (*loadgen.Result, error) {
	asked, err := s.order(ctx, p)
	if err != nil {
		return nil, fatalError{err}
	}
	var row RowFunc
	if p.Setup != nil {
		row = p.Setup(&cfg)
	}
	if p.Job != nil {
		s.checkModel(ctx, p, &cfg)
	}
	run := s.whileServerLives
	if p.watched {
		run = s.measureWatched
	}
	res, err := run(ctx, cfg)
	if res == nil {
		return nil, err
	}
	if saveErr := s.folder.save(p, res, asked, row); saveErr != nil {
		return res, fatalError{errors.Join(err, saveErr)}
	}
	return res, err
}

// checkModel marks a config's point whose server lists another model. Some servers answer
// to any name, and the point would pass for the config's model.
func (s *Sweep) checkModel(ctx context.Context, p Point, cfg *loadgen.Config) {
	if s.server == nil && !s.seen.known {
		s.seen = identify(ctx, p)
	}
	if served := s.seen.onlyModel; served != "" && cfg.Model != "" && served != cfg.Model && !s.seen.simulated {
		message := fmt.Sprintf("the server lists %.200q, not %q: if that is the same model, give its name with --model", served, cfg.Model)
		cfg.Workload = warned{cfg.Workload, loadgen.Warning{Code: "other_model", Message: message}}
	}
}

// warned adds its warning through the plan, so that a strict run counts it.
type warned struct {
	loadgen.Workload
	warning loadgen.Warning
}

func (w warned) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	plan, err := w.Workload.Prepare(ctx, setup)
	plan.Warnings = append(plan.Warnings, w.warning)
	return plan, err
}

// whileServerLives ends the run if a server that the sweep started exits under it.
func (s *Sweep) whileServerLives(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
	if s.server == nil {
		return s.opts.Measure(ctx, cfg)
	}
	alive, release := s.server.lifetime(ctx)
	defer release()
	res, err := s.opts.Measure(alive, cfg)
	if ctx.Err() != nil || err == nil && res.Failed == 0 || !s.server.exitsSoon() {
		return res, err
	}
	if res != nil {
		res.InvalidReasons = append(res.InvalidReasons, "the server exited during the run")
	}
	return res, s.server.exitError("during the run")
}
