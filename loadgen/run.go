package loadgen

import (
	"context"
	"fmt"
	"strings"
)

// Run measures one point. A nil error means usable figures. With [ErrInvalid], and with
// [ErrInterrupted] once load has been sent, the result comes too.
//
// Run prints nothing, reads no environment variable, changes no process-wide setting and
// leaves no goroutine behind. Several runs can share a process.
func Run(ctx context.Context, cfg Config) (*Result, error) {
	j, err := newJob(cfg)
	if err != nil {
		return nil, err
	}
	res, err := j.run(ctx)
	switch {
	case ctx.Err() != nil && (res == nil || err != nil):
		return res, interruption{ctx.Err()}
	case err != nil:
		return nil, j.server.secrets.HideInError(err)
	}
	return res, res.invalid()
}

// run returns an error if it could not start, and a result with an error if ctx cut it short.
func (j *job) run(ctx context.Context) (*Result, error) {
	if err := j.checkServer(ctx); err != nil {
		return nil, err
	}
	if err := j.prepare(ctx); err != nil {
		return nil, err
	}
	if err := j.checkClassModels(ctx); err != nil {
		return nil, err
	}
	if err := j.readyServers(ctx); err != nil {
		return nil, err
	}
	readPower, stopMeter := j.startMeter(ctx)
	defer stopMeter()
	e, err := newEngine(j)
	if err != nil {
		return nil, err
	}
	defer e.client.Close()
	if err := e.connect(ctx); err != nil {
		return nil, err
	}
	res, err := e.run(ctx)
	if res != nil {
		readPower(res)
		j.explainNotFound(ctx, res)
	}
	return res, err
}

func (r *Result) invalid() error {
	if r.Valid() {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrInvalid, strings.Join(r.InvalidReasons, "; "))
}
