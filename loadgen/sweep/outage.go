package sweep

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// ErrDown means that the server was away for some or all of a point.
var ErrDown = errors.New("the server was down")

// probeEvery spaces the health checks of a run whose requests keep failing.
const probeEvery = 100 * time.Millisecond

// watchForOutage makes a point invalid, with ErrDown, if the server lost connections or failed
// its health check, in warm-up too. It checks as requests fail, since a restart may be over
// before the run is.
func (r *runner) watchForOutage(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
	health, err := newProbe(cfg)
	if err != nil {
		return nil, err
	}
	var (
		down    atomic.Bool
		checks  sync.WaitGroup
		checked time.Time
	)
	check := func() {
		if health.down(ctx) {
			down.Store(true)
		}
	}
	onRecord := cfg.OnRecord
	cfg.OnRecord = func(record loadgen.Record) {
		switch {
		case lostConnection(record.Error):
			down.Store(true)
		case record.Error != "" && !down.Load() && time.Since(checked) > probeEvery:
			checked = time.Now()
			checks.Go(check)
		}
		if onRecord != nil {
			onRecord(record)
		}
	}
	res, err := r.whileServerLives(ctx, cfg)
	if err != nil || res.Failed > 0 {
		checks.Go(check)
	}
	checks.Wait()
	if !down.Load() || ctx.Err() != nil {
		return res, err
	}
	invalidate(res, "the server was down during the run")
	if err == nil {
		return res, ErrDown
	}
	return res, fmt.Errorf("%w: %w", ErrDown, err)
}

func lostConnection(kind loadgen.ErrorKind) bool {
	return kind == loadgen.KindDial || kind == loadgen.KindTruncated
}

// mayHaveBeenDown reports whether a saved result has failures that an outage would explain.
// It can still be valid, if nothing watched the server's health while it was measured.
func mayHaveBeenDown(res *loadgen.Result) bool {
	for kind, seen := range res.Errors {
		if lostConnection(kind) || kind == loadgen.KindStreamError || strings.HasPrefix(seen.Example, "HTTP 5") {
			return true
		}
	}
	return false
}

// awaitReturn waits for a server that is not the sweep's to start again.
func (r *runner) awaitReturn(ctx context.Context, p Point) error {
	health, err := newProbe(p.Config)
	if err != nil || r.server != nil || !health.down(ctx) {
		return err
	}
	r.Log(fmt.Sprintf("  waiting up to %v for the server to come back", r.ReadyTimeout))
	back := poll(ctx, r.ReadyTimeout, func() bool { return !health.down(ctx) })
	switch {
	case ctx.Err() != nil:
		return loadgen.ErrInterrupted
	case !back:
		return fmt.Errorf("%w at %s, and its /health or /v1/models still failed after %v (Config.ReadyTimeout)",
			ErrDown, p.loadName(), r.ReadyTimeout)
	}
	return nil
}
