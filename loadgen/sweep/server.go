package sweep

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/goloadgen/go-loadgen/internal/system/launch"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// mostTimeouts in a row make the sweep give up on a curve: each has cost a whole ReadyTimeout.
const mostTimeouts = 2

// A server is started by the sweep, once for each batch.
type server struct {
	opts Config

	// These are set up at the first start.
	url       string
	probe     *probe
	portClaim *flock.Flock

	process  *launch.Process // nil when stopped
	failed   bool            // the last start failed, so there is no other until stop is called
	log      string
	timeouts map[string]int // by curve
}

// start replaces the running server, if any, and waits until the new one is ready.
func (s *server) start(ctx context.Context, p Point) (serverInfo, error) {
	if s.failed {
		return serverInfo{}, fmt.Errorf("%w: its server did not start", ErrNotRun)
	}
	s.stop()
	if s.timeouts[p.Curve] >= mostTimeouts {
		s.failed = true
		return serverInfo{}, fmt.Errorf("%w: the last %d servers of this curve did not become healthy",
			ErrNotRun, mostTimeouts)
	}
	if err := s.launch(ctx, p); err != nil {
		return serverInfo{}, fatalError{err}
	}
	info, err := s.awaitReady(ctx, p.Curve, cmp.Or(p.ReadyTimeout, s.opts.ReadyTimeout))
	if err != nil {
		s.stop()
		s.failed = true
	}
	return info, err
}

func (s *server) launch(ctx context.Context, p Point) (err error) {
	if s.probe == nil {
		err = s.setUp(ctx, p)
	} else {
		err = s.awaitFreePort(ctx)
	}
	if err != nil {
		return err
	}
	s.log = s.inLogs(p.Name + ".log")
	env := slices.Concat(p.Env, []string{"PORT=" + s.probe.port()})
	s.process, err = launch.Start(launch.Command{Line: s.opts.Serve, Env: env, Log: s.log, Lock: s.inLogs(".lock")})
	return err
}

func (s *server) inLogs(name string) string { return filepath.Join(s.opts.Dir, "logs", name) }

func (s *server) setUp(ctx context.Context, p Point) (err error) {
	if err := os.MkdirAll(s.inLogs(""), 0o755); err != nil {
		return err
	}
	// The server of a sweep that was killed may still be giving up its port and its GPUs.
	ended := func() bool {
		lock, free := tryLock(s.inLogs(".lock"))
		_ = lock.Close()
		return free
	}
	if !ended() {
		s.opts.Log("  waiting for the last sweep's server to end")
		if !poll(ctx, 2*launch.Grace, ended) {
			return fmt.Errorf("cannot tell that the last server started for %s has ended: the lock is held", s.opts.Dir)
		}
	}
	s.probe, err = newProbe(p.Config)
	if err != nil {
		return err
	}
	s.url, s.timeouts = p.Config.URL, map[string]int{}
	return s.choosePort(p.Config)
}

func (s *server) awaitReady(ctx context.Context, curve string, limit time.Duration) (id serverInfo, err error) {
	alive, release := s.lifetime(ctx)
	defer release()
	waiting, cancel := context.WithTimeout(alive, limit)
	defer cancel()
	began, noted := time.Now(), time.Time{}
	ready := poll(waiting, limit, func() (ready bool) {
		if time.Since(began) > 2*time.Second && time.Since(noted) > time.Minute {
			noted = time.Now()
			s.opts.Log(fmt.Sprintf("  waiting for the server on port %s; its log is %s", s.probe.port(), s.log))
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
		return id, fmt.Errorf("the server was not ready at %s://%s after %v: "+
			"check that it listens on $PORT, or raise Config.ReadyTimeout%s",
			s.probe.url.Scheme, s.probe.url.Host, limit, s.tail())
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
		advice = ": Config.Serve must stay in the foreground"
	}
	return fmt.Errorf("the server exited %s (%v)%s%s", when, s.process.State(), advice, s.tail())
}

func (s *server) tail() string {
	lines := s.process.Tail()
	if len(lines) == 0 {
		return "\nIt wrote nothing."
	}
	text := s.probe.Redact(strings.Join(lines, "\n  | ")) // servers log their arguments
	return fmt.Sprintf("\nThe end of %s:\n  | %s", s.log, text)
}

func (s *server) stop() {
	s.failed = false
	if s.process != nil {
		s.process.Stop()
		s.process = nil
	}
}

func (s *server) close() {
	s.stop()
	if s.portClaim != nil {
		_ = s.portClaim.Close()
	}
}
