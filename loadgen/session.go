package loadgen

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Session is one play of a plan's script. Its methods may be called concurrently, with
// the script's context or one derived from it.
type Session struct {
	host   host
	index  int
	warmup bool

	firstRequest int           // the number kept for its first request
	due          time.Time     // when the schedule wanted it to start; zero in a closed loop
	free         time.Time     // when it could first have sent a request
	slotWait     time.Duration // how long the concurrency limit had held it back by then
	lastEnd      time.Time     // guarded by the recorder's lock

	sent        atomic.Bool
	thinks      atomic.Bool // its script pauses on purpose, so a late request is not the client's fault
	pausedAtEnd atomic.Bool
	warming     atomic.Bool // its script has its own warm-up, and has not called Ready
	warmed      sync.Once
}

// firstDue returns when the session's first request was due, given when its script asked for it.
func (s *Session) firstDue(asked time.Time) time.Time {
	if s.due.IsZero() || s.thinks.Load() {
		return asked.Add(-s.slotWait)
	}
	return s.due
}

// A host is what a session runs in: the engine, or a dry run.
type host interface {
	do(context.Context, *Session, *Request) (Record, error)
	ready(context.Context, *Session) error
	stopping() <-chan struct{}
}

// Do sends a request and waits for the whole reply. A request that fails is a Record like
// any other. An error means that the run is over: the script should return it.
func (s *Session) Do(ctx context.Context, req Request) (Record, error) {
	return s.host.do(ctx, s, &req)
}

// Index numbers the sessions from 0, the same however the run is sharded.
// Warm-up sessions are numbered apart.
func (s *Session) Index() int { return s.index }

// Warmup reports whether this is one of the sessions that Config.Warmup asked for.
func (s *Session) Warmup() bool { return s.warmup }

// Ready ends this session's part of a [Plan]'s own warm-up, and waits until measuring
// starts, when all are warm. At any other time it returns at once.
func (s *Session) Ready(ctx context.Context) error { return s.host.ready(ctx, s) }

// Stopping is closed when no new request may start. A script that pauses between requests,
// or before its first, waits on it too, so that the end of the run cuts the pause short.
func (s *Session) Stopping() <-chan struct{} {
	s.thinks.Store(true)
	return s.host.stopping()
}
