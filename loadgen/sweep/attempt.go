package sweep

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

type runFunc func(context.Context, loadgen.Config) (*loadgen.Result, error)

// attempt measures one point with run, saves it and logs how it went.
func (r *runner) attempt(ctx context.Context, p Point, run runFunc) Outcome {
	res, err := r.measure(ctx, p, run)
	outcome := Outcome{p, res, err}
	if !isFatal(err) {
		r.logOutcome(outcome)
	}
	return outcome
}

func (r *runner) measure(ctx context.Context, p Point, run runFunc) (*loadgen.Result, error) {
	asked, err := r.pointSettings(ctx, p)
	if err != nil {
		return nil, fatalError{err}
	}
	cfg := p.Config
	if cfg.Workload == nil {
		cfg.Workload = loadgen.Synthetic{}
	}
	if cfg.Salt != "" {
		cfg.Salt += "-" + digest(p.Name) // an empty one is new for each run anyway
	}
	newServer := r.server != nil && !r.server.healthy(ctx)
	if newServer {
		if err := r.startServer(ctx, p); err != nil {
			return nil, err
		}
	}
	if r.server != nil {
		cfg.URL = r.server.url
	}
	if r.backlog && !newServer && p.byRate {
		r.drain(ctx, cfg)
	}
	if p.BeforeRun != nil {
		p.BeforeRun(&cfg, newServer)
	}
	res, err := run(ctx, cfg)
	if res == nil {
		return nil, err
	}
	r.backlog = res.Cancelled+res.Errors[loadgen.KindTimeout].Count > 0 || res.Warned("ended_early")
	if saveErr := r.folder.save(p, res, asked); saveErr != nil {
		return res, fatalError{errors.Join(err, saveErr)}
	}
	return res, err
}

// startServer also checks that the reused points were measured on a server of the same kind.
func (r *runner) startServer(ctx context.Context, p Point) (err error) {
	r.seen, err = r.server.start(ctx, p)
	if err != nil {
		return err
	}
	for _, old := range r.reused {
		if differences := r.seen.differences(old); len(differences) > 0 {
			return fatalError{r.conflict([]mismatch{{old.Name, differences}}, "")}
		}
	}
	return nil
}

// whileServerLives ends the run if a server that the sweep started exits under it.
func (r *runner) whileServerLives(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
	if r.server == nil {
		return r.Measure(ctx, cfg)
	}
	alive, release := r.server.lifetime(ctx)
	defer release()
	res, err := r.Measure(alive, cfg)
	if ctx.Err() != nil || err == nil && res.Failed == 0 || !r.server.exitsSoon() {
		return res, err
	}
	invalidate(res, "the server exited during the run")
	return res, r.server.exitError("during the run")
}

// invalidate marks a result, if the run has one.
func invalidate(res *loadgen.Result, reason string) {
	if res != nil {
		res.InvalidReasons = append(res.InvalidReasons, reason)
	}
}

// logOutcome explains a warning only the first time.
func (r *runner) logOutcome(o Outcome) {
	if res := o.Result; res != nil {
		line := fmt.Sprintf("  %s requests in %s, %s failed",
			display.Count(res.Completed+res.Failed), display.Duration(res.Duration), display.Count(res.Failed))
		if o.Err == nil {
			line += ", " + tokensPerSecond(res) + "/s"
		}
		r.Log(line)
		for _, warning := range res.Warnings {
			if !r.explained[warning.Code] {
				r.explained[warning.Code] = true
				r.Log(display.Printable("  warning: " + warning.Code + ": " + warning.Message))
			}
		}
	}
	if o.Err != nil && !errors.Is(o.Err, loadgen.ErrInterrupted) {
		r.Log("  " + strings.ReplaceAll(o.Err.Error(), "\n", "\n  "))
	}
}
