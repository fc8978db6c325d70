package loadgen

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/internal/scrape"
	"github.com/goloadgen/go-loadgen/internal/system/version"
	"github.com/goloadgen/go-loadgen/internal/wire"
)

// An open loop with no limit starts with a second's worth of connections, up to this many.
const maxSpareConnections = 1024

// An engine plays one job's sessions against the server.
type engine struct {
	*job
	client   wire.Fleet // one for each of the servers
	recorder *recorder
	cuts     cutCheck
	watch    *selfWatch
	scraper  *scrape.Scraper
	observer *observer
	pulse    *pulse // nil without OnProgress

	// admitting ends when no new request may start, and abort cuts off the open ones too.
	admitting     context.Context
	stopAdmitting context.CancelFunc
	abort         context.CancelCauseFunc

	slots     *limiter
	playing   sync.WaitGroup
	warming   sync.WaitGroup // sessions whose own warm-up has not ended
	oneEnded  chan struct{}  // has a value once any session, or request of warm-up, has ended
	measuring chan struct{}  // closed when measuring starts
	origin    time.Time      // of the measured schedule; set before measuring is closed

	warmupRequests, measuredRequests atomic.Int64 // numbers given out
	sessionsEnded                    atomic.Int64 // measured ones
	arrivalsStarted                  atomic.Int64 // measured sessions that had a due time
	pausedAtEnd                      atomic.Bool  // the run's end cut a session's pause short
	connectTook                      time.Duration
	stopWatchingStalls               func() []Stall // nil until measuring starts
	pause                            backoff
	warnings                         []Warning // the dispatcher's
}

func newEngine(j *job) (*engine, error) {
	options := make([]wire.Options, len(j.servers))
	for i, server := range j.servers {
		options[i] = server.options
		options[i].Punctual = j.scheduled()
	}
	client, err := wire.NewFleet(options)
	if err != nil {
		return nil, err
	}
	e := &engine{
		job: j, client: client, recorder: newRecorder(j), watch: new(selfWatch),
		slots: newLimiter(), cuts: cutCheck{sources: map[replySource]*endings{}},
		oneEnded: make(chan struct{}, 1), measuring: make(chan struct{}),
	}
	return e, nil
}

// connect opens the connections that the first sessions will use, so that they need not dial.
func (e *engine) connect(ctx context.Context) error {
	count := e.streams()
	if count == 0 {
		count = int(min(math.Ceil(max(e.openingRate(), 1)/float64(e.Shard.stride())), maxSpareConnections))
		if total := e.sessions(); total > 0 {
			count = min(count, total)
		}
	}
	counts := make([]int, len(e.client))
	for n := range min(count, len(counts)) { // the servers take turns in a cycle of that length
		counts[e.serverOf(e.Shard.nth(n))] += Shard{n, len(counts)}.share(count)
	}
	began := time.Now()
	var err error
	for i := 0; i < len(counts) && err == nil; i++ {
		err = e.client[i].Connect(ctx, counts[i])
	}
	e.connectTook = time.Since(began)
	if e.streams() == 0 && errors.Is(err, wire.ErrLimit) {
		return nil // these were only spares: a quick server needs far fewer
	}
	return err
}

// run plays every session. Its error is the parent context's, if that cut the run short.
func (e *engine) run(parent context.Context) (*Result, error) {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	e.abort = abort
	e.admitting, e.stopAdmitting = context.WithCancel(ctx)
	defer e.stopAdmitting()

	e.scraper = e.startScraping(parent)
	e.observer = startObserver(e.OnRecord)
	defer e.observer.stop()
	stopProgress := e.startProgress()
	e.drive(ctx)
	e.bookLate(e.cuts.rest())
	stopProgress()

	cause := context.Cause(ctx)
	if stop, ok := errors.AsType[earlyStop](cause); ok {
		return e.result(stop.Error()), nil
	}
	if errors.Is(cause, errStopAsked) {
		e.warnings = append(e.warnings, endedEarly)
	} else if cause != nil && !errors.Is(cause, errGraceOver) {
		return e.result("interrupted before the end"), cause
	}
	if e.recorder.endedInOutage() {
		return e.result("the server was down when the run ended: " + e.recorder.describeStreak()), nil
	}
	return e.result(), nil
}

// An earlyStop is the engine's own reason for ending a run, which makes it invalid.
type earlyStop string

func (s earlyStop) Error() string { return "stopped early: " + string(s) }

var errGraceOver = errors.New("the grace period is over")

func (e *engine) result(reasons ...string) *Result {
	res := e.recorder.result()
	if e.pausedAtEnd.Load() && e.Duration > 0 && reasons == nil {
		res.stretchTo(e.recorder.ledger.wall(e.origin.Add(e.Duration)))
	}
	res.Version, res.Settings, res.Labels = version.String(), e.settings(), e.server.redactLabels(e.Labels)
	e.watch.report(&res.Client, e.client.Stats())
	res.Server = e.serverStats
	res.Server.Owner = e.server.secrets.HideWhole(res.Server.Owner)
	pages := e.scraper.Stop()
	res.Server.Metrics = e.serverMetrics(pages)
	res.Server.Metrics.BlockSize = e.scraper.BlockSize()
	if e.stopWatchingStalls != nil {
		res.Timeline.Stalls = unusualStalls(e.stopWatchingStalls(), res, e.recorder.waits)
	}
	res.InvalidReasons = reasons
	res.Warnings = slices.Concat(e.serverStats.warnings(), e.plan.Warnings, e.warnings,
		e.loadWarnings(res), e.recorder.audit.warnings(res), e.verdict(res).warnings(), e.observer.warnings())
	if e.plan.Finish != nil {
		e.plan.Finish(res)
	}
	res.Warnings = append(res.Warnings, sampleWarning(res.checkAll(e.slos))...)
	res.InvalidReasons = append(res.InvalidReasons, res.judge()...)
	res.finishGroups()
	res.SLO = res.checkAll(e.slos)
	res.Diagnosis = e.diagnosis(res, pages)
	return res
}

// play runs one session's script.
func (e *engine) play(ctx context.Context, s *Session) {
	defer e.leave(s)
	if err := e.plan.Script(ctx, s); err != nil && !errors.Is(err, errRunOver) {
		e.failScript(err)
	}
}

// leave ends a session, and frees its slot.
func (e *engine) leave(s *Session) {
	defer e.playing.Done()
	e.endWarming(s)
	if s.thinks.Load() {
		e.watch.thinking.Store(true)
	}
	if s.pausedAtEnd.Load() {
		e.pausedAtEnd.Store(true)
	}
	if !s.warmup {
		e.sessionsEnded.Add(1)
	}
	e.slots.release(s.freedAt())
	e.signalEnd()
}

// signalEnd lets measuring follow a warm-up that flows into it.
func (e *engine) signalEnd() {
	select {
	case e.oneEnded <- struct{}{}:
	default:
	}
}

func (e *engine) failScript(err error) {
	e.abort(earlyStop(e.server.secrets.Hide(fmt.Sprint("the workload failed: ", err))))
}

// freedAt returns when an ended session stopped needing its slot.
func (s *Session) freedAt() time.Time {
	if s.lastEnd.IsZero() || s.thinks.Load() {
		return time.Now()
	}
	return s.lastEnd
}

func (e *engine) endWarming(s *Session) {
	if s.warming.Load() {
		s.warmed.Do(e.warming.Done)
	}
}

func (e *engine) ready(ctx context.Context, s *Session) error {
	if !s.warming.Load() {
		return nil
	}
	e.endWarming(s)
	select {
	case <-e.measuring:
		s.warming.Store(false)
		return nil
	case <-ctx.Done():
		return errRunOver
	}
}

func (e *engine) stopping() <-chan struct{} { return e.admitting.Done() }

// drop accounts for a session that was due, and had sent nothing when the run ended.
func (e *engine) drop(s *Session, at time.Time) {
	record := Record{Index: s.firstRequest, Session: s.index, Due: s.due, Start: at, End: at, SlotWait: s.slotWait, Dropped: true}
	e.assignGroups(&record, e.routeOf(s), 0)
	e.recorder.ledger.add(&record)
	e.observer.offer(&record)
}
