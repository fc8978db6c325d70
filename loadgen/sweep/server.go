package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/filelock"
	"github.com/goloadgen/go-loadgen/internal/system/launch"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// mostTimeouts in a row make the sweep give up on a curve: each has cost a whole ReadyTimeout.
const mostTimeouts = 2

// A server is started by the sweep, once for each batch.
type server struct {
	opts Options

	// These are set up at the first start.
	url       string
	probe     *probe
	lock      *os.File // held for as long as any server of this folder lives
	portClaim *os.File

	process  *launch.Process // nil when stopped
	log      string
	timeouts map[string]int // by curve
}

// start replaces the running server, if any, and waits until the new one is ready.
func (s *server) start(ctx context.Context, p Point, env []string) (_ identity, err error) {
	s.stop()
	if s.timeouts[p.Curve] >= mostTimeouts {
		return identity{}, fmt.Errorf("%w: the last %d servers of this curve did not become healthy", ErrNotRun, mostTimeouts)
	}
	if s.probe == nil {
		err = s.setUp(ctx, p)
	} else {
		err = s.awaitFreePort(ctx)
	}
	if err != nil {
		return identity{}, fatalError{err}
	}
	s.log = filepath.Join(s.opts.Dir, "logs", p.Name+".log")
	env = slices.Concat(env, []string{"PORT=" + s.probe.port()})
	if s.process, err = launch.Start(launch.Command{Line: s.opts.Serve, Env: env, Log: s.log, Hold: s.lock}); err != nil {
		return identity{}, fatalError{err}
	}
	id, err := s.awaitReady(ctx, p.Curve)
	if err != nil {
		s.stop()
	}
	return id, err
}

func (s *server) setUp(ctx context.Context, p Point) (err error) {
	logs := filepath.Join(s.opts.Dir, "logs")
	if err := os.MkdirAll(logs, 0o755); err != nil {
		return err
	}
	// The server of a sweep that was killed may still be giving up its port and its GPUs.
	ended := func() bool {
		s.lock, err = filelock.Try(filepath.Join(logs, ".lock"))
		return !errors.Is(err, filelock.ErrHeld)
	}
	if !ended() {
		s.opts.Note("  waiting for the last sweep's server to end")
		poll(ctx, 2*launch.Grace, ended)
	}
	if err != nil {
		return fmt.Errorf("cannot tell that the last server started for %s has ended: %w", s.opts.Dir, err)
	}
	if s.probe, err = newProbe(ctx, p); err != nil {
		return err
	}
	s.url, s.timeouts = p.Config.URL, map[string]int{}
	return s.choosePort()
}

func (s *server) awaitReady(ctx context.Context, curve string) (id identity, err error) {
	alive, release := s.lifetime(ctx)
	defer release()
	waiting, cancel := context.WithTimeout(alive, s.opts.ReadyTimeout)
	defer cancel()
	began, noted := time.Now(), time.Time{}
	ready := poll(waiting, s.opts.ReadyTimeout, func() (ready bool) {
		if time.Since(began) > 2*time.Second && time.Since(noted) > time.Minute {
			noted = time.Now()
			s.opts.Note(fmt.Sprintf("  waiting for the server on port %s; its log is %s", s.probe.port(), s.log))
		}
		id, ready = s.probe.ready(waiting)
		return ready
	})
	switch {
	case ctx.Err() != nil:
		return id, loadgen.ErrInterrupted
	case s.process.State() != nil:
		return id, s.exitError("before it was ready")
	case !ready:
		s.timeouts[curve]++
		return id, fmt.Errorf("the server was not ready at %s://%s%s after %v: check that it listens on $PORT, or raise --ready-timeout%s",
			s.probe.base.Scheme, s.probe.base.Host, s.probe.healthPath(), s.opts.ReadyTimeout, s.tail())
	}
	delete(s.timeouts, curve)
	return id, nil
}

// poll calls done, less often as time passes, until it returns true or the time is up.
func poll(ctx context.Context, limit time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited >= limit {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(10*time.Millisecond+waited/10, time.Second)):
		}
	}
	return true
}

// healthy reports whether a server is running and can take the next point.
func (s *server) healthy(ctx context.Context) bool {
	if s.process == nil || s.process.State() != nil {
		return false
	}
	_, ready := s.probe.ready(ctx)
	return ready
}

// lifetime returns a context that ends when the server exits.
func (s *server) lifetime(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func(exited <-chan struct{}) {
		select {
		case <-exited:
			cancel()
		case <-ctx.Done():
		}
	}(s.process.Exited())
	return ctx, cancel
}

// exitsSoon allows for a dying server, whose connections fail just before it exits.
func (s *server) exitsSoon() bool {
	select {
	case <-s.process.Exited():
		return true
	case <-time.After(250 * time.Millisecond):
		return false
	}
}

func (s *server) exitError(when string) error {
	advice := ""
	if s.process.State().Success() {
		advice = ": --serve must stay in the foreground"
	}
	return fmt.Errorf("the server exited %s (%v)%s%s", when, s.process.State(), advice, s.tail())
}

func (s *server) tail() string {
	lines := s.process.Tail()
	if len(lines) == 0 {
		return "\nIt wrote nothing."
	}
	text := strings.Join(lines, "\n  | ")
	if key := strings.TrimSpace(s.probe.cfg.APIKey); key != "" {
		text = strings.ReplaceAll(text, key, "***") // servers log their arguments
	}
	return fmt.Sprintf("\nThe end of %s:\n  | %s", s.log, text)
}

func (s *server) stop() {
	if s.process != nil {
		s.process.Stop()
		s.process = nil
	}
}

func (s *server) close() {
	s.stop()
	_, _ = s.lock.Close(), s.portClaim.Close() // either may be nil
}
