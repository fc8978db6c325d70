package loadgen_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// meeting holds the first n requests until all n have come.
func meeting(n int32) func(context.Context, string) int {
	var arrived atomic.Int32
	all := make(chan struct{})
	return func(ctx context.Context, _ string) int {
		if arrived.Add(1) == n {
			close(all)
		}
		return holdUntil(ctx, all)
	}
}

func holdUntil(ctx context.Context, release <-chan struct{}) int {
	select {
	case <-release:
	case <-ctx.Done():
	}
	return http.StatusOK
}

func TestClosedLoopKeepsItsConcurrency(t *testing.T) {
	server := newStub(t, meeting(4))
	var records []loadgen.Record
	res := runValid(t, loadgen.Config{
		URL: server.URL, Workload: indexed, Concurrency: 4,
		OnRecord: func(r loadgen.Record) { records = append(records, r) },
	})

	prompts, peak := server.seen()
	if len(prompts) != 40 || res.Completed != 40 || peak != 4 || res.Client.PeakConcurrency != 4 {
		t.Errorf("%d sent, %d completed; peak %d at the server, %d reported", len(prompts), res.Completed, peak, res.Client.PeakConcurrency)
	}
	var ttft time.Duration
	for _, record := range records {
		ttft += record.TTFT
		if record.Index != record.Session || record.TPOT != max((record.E2EL-record.TTFT)/time.Duration(record.OutputTokens-1), 1) {
			t.Errorf("record %+v", record)
		}
	}
	var plotted int64
	for _, bucket := range res.Timeline.Buckets {
		plotted += bucket.OutputTokens
	}
	if res.OutputTokens != 180 || plotted != 180 || res.ITL.Count() != 180-40 || res.TTFT.Sum() != ttft {
		t.Errorf("%d tokens, %d in the timeline, %d gaps, TTFT sum %v for %v", res.OutputTokens, plotted, res.ITL.Count(), res.TTFT.Sum(), ttft)
	}
}

func TestWarmupFlowsUnlessDrained(t *testing.T) {
	// The first warm-up request ends only when a measured one has come.
	measuring := make(chan struct{})
	server := newStub(t, func(ctx context.Context, prompt string) int {
		switch prompt {
		case "m 0":
			close(measuring)
		case "w 0":
			holdUntil(ctx, measuring)
		}
		return http.StatusOK
	})
	if res := runValid(t, loadgen.Config{URL: server.URL, Workload: indexed, Concurrency: 2, Warmup: 4, Requests: 3}); res.Completed != 3 {
		t.Errorf("%d requests were measured, want 3", res.Completed)
	}

	var warmed, warmedAtStart int
	runValid(t, loadgen.Config{
		URL: newStub(t, nil).URL, Workload: indexed, Concurrency: 3, Warmup: 7, DrainWarmup: true,
		OnRecord: func(r loadgen.Record) {
			if r.Warmup {
				warmed++
			}
		},
		OnStart: func() { warmedAtStart = warmed },
	})
	if warmedAtStart != 7 {
		t.Errorf("measuring started after %d of 7 warm-up requests", warmedAtStart)
	}
}

func TestOpenLoopDoesNotWaitForTheServer(t *testing.T) {
	const requests, rate = 50, 1000
	var mu sync.Mutex
	starts := map[int]time.Time{}
	var origin time.Time
	res := runValid(t, loadgen.Config{
		URL: newStub(t, meeting(requests)).URL, Workload: indexed, Rate: rate, Burstiness: math.Inf(1), Requests: requests,
		OnStart: func() { origin = time.Now() },
		OnRecord: func(r loadgen.Record) {
			mu.Lock()
			defer mu.Unlock()
			starts[r.Session] = r.Start
		},
	})
	if res.Client.PeakConcurrency != requests || res.Settings.Concurrency != 0 {
		t.Errorf("peak %d under a limit of %d", res.Client.PeakConcurrency, res.Settings.Concurrency)
	}
	for index, start := range starts {
		if early := time.Duration(index)*time.Second/rate - start.Sub(origin); early > 0 {
			t.Errorf("session %d started %v early", index, early)
		}
	}
}

func TestWaitingForASlotIsReported(t *testing.T) {
	const service = 20 * time.Millisecond
	server := newStub(t, func(context.Context, string) int {
		time.Sleep(service)
		return http.StatusOK
	})
	res := runValid(t, loadgen.Config{URL: server.URL, Workload: indexed, Rate: 1e6, Concurrency: 1, Requests: 5})
	if _, peak := server.seen(); peak != 1 || res.SlotWait.Count() != 5 || res.SlotWait.Max() < 3*service || !res.Warned("slot_wait") {
		t.Errorf("peak %d, %d waits up to %v, warnings %v", peak, res.SlotWait.Count(), res.SlotWait.Max(), res.Warnings)
	}
}

func TestDurationLetsOpenRequestsFinishUntilTheGraceEnds(t *testing.T) {
	release := make(chan struct{})
	server := newStub(t, func(ctx context.Context, prompt string) int {
		if prompt == "m 0" {
			return holdUntil(ctx, release)
		}
		return holdUntil(ctx, nil)
	})
	script := func(ctx context.Context, s *loadgen.Session) error {
		var group errgroup.Group
		if s.Index() == 0 {
			group.Go(func() error {
				<-s.Stopping()
				close(release)
				return send(ctx, s, "too late")
			})
		}
		return errors.Join(sendIndex(ctx, s), group.Wait())
	}
	res := runValid(t, loadgen.Config{
		URL: server.URL, Workload: planned{Script: script}, Concurrency: 2, Duration: 500 * time.Millisecond, Grace: time.Second,
	})
	if prompts, _ := server.seen(); len(prompts) != 2 || res.Completed != 1 || res.Cancelled != 1 || res.Failed != 0 {
		t.Errorf("sent %q: %d completed, %d cancelled, %d failed", prompts, res.Completed, res.Cancelled, res.Failed)
	}
}

func TestInterruptKeepsWhatWasMeasured(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	server := newStub(t, func(ctx context.Context, prompt string) int {
		if prompt != "m 3" {
			return http.StatusOK
		}
		interrupt()
		return holdUntil(ctx, nil)
	})
	res, err := loadgen.Run(ctx, loadgen.Config{URL: server.URL, Workload: indexed})
	if !errors.Is(err, loadgen.ErrInterrupted) || !errors.Is(err, context.Canceled) || errors.Is(err, loadgen.ErrInvalid) {
		t.Fatalf("got the error %v", err)
	}
	if res.Valid() || res.Completed != 3 || res.Cancelled != 1 || res.Failed != 0 {
		t.Errorf("%d completed, %d cancelled, %d failed, reasons %q", res.Completed, res.Cancelled, res.Failed, res.InvalidReasons)
	}
}

func TestFailuresCountAgainstValidityAndGoodput(t *testing.T) {
	server := newStub(t, func(_ context.Context, prompt string) int {
		if prompt == "m 4" {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	for _, test := range []struct {
		allowed float64
		limit   time.Duration
		valid   bool
		good    float64
	}{{0, time.Hour, false, 0.9}, {0.1, time.Hour, true, 0.9}, {0.1, 1, true, 0}} {
		res, err := loadgen.Run(t.Context(), loadgen.Config{
			URL: server.URL, Workload: indexed, MaxErrorRate: test.allowed, Goodput: loadgen.Limits{E2EL: test.limit},
		})
		good, _ := res.Figure("good_rate")
		if errors.Is(err, loadgen.ErrInvalid) == test.valid || res.Valid() != test.valid || good != test.good || res.E2EL.Count() != 9 {
			t.Errorf("%+v: good rate %g, error %v", test, good, err)
		}
	}
}

func TestOnlyAHopelessRunStopsEarly(t *testing.T) {
	dead := newStub(t, func(context.Context, string) int { return http.StatusInternalServerError })
	res, err := loadgen.Run(t.Context(), loadgen.Config{URL: dead.URL, Workload: indexed, Concurrency: 4, Requests: 100_000})
	if !errors.Is(err, loadgen.ErrInvalid) || !strings.Contains(err.Error(), "the stub says no") || res.Failed > 10_000 {
		t.Errorf("%d requests failed: %v", res.Failed, err)
	}

	// This one is overloaded: it refuses everything while it serves the first request.
	serving, refusedAll := make(chan struct{}), make(chan struct{})
	busy := newStub(t, func(ctx context.Context, prompt string) int {
		switch prompt {
		case "m 0":
			close(serving)
			return holdUntil(ctx, refusedAll)
		case "m 99":
			close(refusedAll)
		}
		<-serving
		return http.StatusTooManyRequests
	})
	if res := runValid(t, loadgen.Config{URL: busy.URL, Workload: indexed, Concurrency: 2, Requests: 100, MaxErrorRate: 1}); res.Failed != 99 {
		t.Errorf("%d requests failed, want 99", res.Failed)
	}
}

func TestScriptsWarmUpByThemselves(t *testing.T) {
	server := newStub(t, nil)
	script := func(ctx context.Context, s *loadgen.Session) error {
		if s.Index() < 3 {
			if err := send(ctx, s, "primer"); err != nil || s.Index() == 2 {
				return err // one ends without ever being ready
			}
		}
		if err := s.Ready(ctx); err != nil {
			return err
		}
		return sendIndex(ctx, s)
	}
	res := runValid(t, loadgen.Config{URL: server.URL, Workload: planned{Script: script, OwnWarmup: true, Sessions: 5}, Concurrency: 3})
	if prompts, _ := server.seen(); res.Completed != 4 || len(prompts) != 7 || slices.Contains(prompts[3:], "primer") {
		t.Errorf("%d measured of %q", res.Completed, prompts)
	}
}

func TestAScriptsErrorEndsTheRun(t *testing.T) {
	script := func(ctx context.Context, s *loadgen.Session) error {
		if s.Index() == 2 {
			return errors.New("out of ideas")
		}
		return sendIndex(ctx, s)
	}
	res, err := loadgen.Run(t.Context(), loadgen.Config{URL: newStub(t, nil).URL, Workload: planned{Script: script}})
	if !errors.Is(err, loadgen.ErrInvalid) || !strings.Contains(err.Error(), "out of ideas") || res.Completed != 2 {
		t.Errorf("%d completed: %v", res.Completed, err)
	}
}

func TestStrictRunsAllowNoWarning(t *testing.T) {
	workload := planned{Script: sendIndex, Warnings: []loadgen.Warning{{Code: "doubt"}}}
	res, err := loadgen.Run(t.Context(), loadgen.Config{URL: newStub(t, nil).URL, Workload: workload, Strict: true})
	if !errors.Is(err, loadgen.ErrInvalid) || !strings.Contains(res.InvalidReasons[0], "doubt") {
		t.Errorf("got the error %v", err)
	}
}

func TestBadConfigsSendNothing(t *testing.T) {
	server := newStub(t, nil)
	for want, change := range map[string]func(*loadgen.Config){
		"Workload is nil":         func(c *loadgen.Config) { c.Workload = nil },
		"Concurrency must":        func(c *loadgen.Config) { c.Concurrency = -1 },
		"Rate must":               func(c *loadgen.Config) { c.Rate = math.NaN() },
		"needs an end":            func(c *loadgen.Config) { c.Rate = 1 },
		"unknown API":             func(c *loadgen.Config) { c.API = "speech" },
		`only "stub"`:             func(c *loadgen.Config) { c.Model = "other" },
		"there is no TTFT":        func(c *loadgen.Config) { c.NoStream, c.Goodput.TTFT = true, 1 },
		`may not set "stream"`:    func(c *loadgen.Config) { c.ExtraBody = map[string]any{"stream": false} },
		"not JSON":                func(c *loadgen.Config) { c.ExtraBody = map[string]any{"x": math.Inf(1)} },
		"follows from the body":   func(c *loadgen.Config) { c.Header = http.Header{"Content-Length": {"1"}} },
		"must share a salt":       func(c *loadgen.Config) { c.Shard.Count = 2 },
		"a concurrency of 1":      func(c *loadgen.Config) { c.Shard.Count, c.Salt = 2, "s" },
		"check that the server":   func(c *loadgen.Config) { c.URL = fmt.Sprint("127.0.0.1:", fixture.FreePort(t)) },
		"no list of models":       func(c *loadgen.Config) { c.URL += "/elsewhere" },
		"does not speak TLS":      func(c *loadgen.Config) { c.URL = strings.Replace(c.URL, "http", "https", 1) },
		"its own arrival times":   func(c *loadgen.Config) { c.Rate, c.Workload = 1, arriving },
		"the workload's plan has": func(c *loadgen.Config) { c.Workload = planned{} },
	} {
		cfg := loadgen.Config{URL: server.URL, Workload: indexed}
		change(&cfg)
		if res, err := loadgen.Run(t.Context(), cfg); res != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
	if prompts, _ := server.seen(); len(prompts) > 0 {
		t.Errorf("the server got %q", prompts)
	}
}

var arriving = planned{Script: sendIndex, Sessions: 6, Arrival: func(index int) time.Duration { return time.Duration(index) * time.Millisecond }}

func TestDryRunYieldsWhatRunSends(t *testing.T) {
	server := newStub(t, nil)
	cfg := loadgen.Config{URL: server.URL, Workload: arriving, Warmup: 2}
	var dry []string
	for req, err := range loadgen.Requests(t.Context(), cfg) {
		if err != nil {
			t.Fatal(err)
		}
		dry = append(dry, req.Prompt.String())
	}
	runValid(t, cfg)
	if sent, _ := server.seen(); len(dry) != 8 || !slices.Equal(slices.Sorted(slices.Values(sent)), slices.Sorted(slices.Values(dry))) {
		t.Errorf("sent %q, but the dry run gave %q", sent, dry)
	}

	yielded := 0
	for range loadgen.Requests(t.Context(), loadgen.Config{Workload: indexed, Duration: time.Second}) {
		if yielded++; yielded == 100 {
			break
		}
	}
	if yielded != 100 {
		t.Errorf("a run with no count ended after %d requests", yielded)
	}
}

func TestArrivalsLostToAPauseDrawAWarning(t *testing.T) {
	for _, concurrency := range []int{0, 4} {
		// The dispatcher stands still, with no request open, until after the end.
		pausing := planned{Script: sendIndex, Sessions: 3, Arrival: func(index int) time.Duration {
			if index == 1 {
				time.Sleep(1500 * time.Millisecond)
			}
			return time.Duration(index) * time.Millisecond
		}}
		res := runValid(t, loadgen.Config{URL: newStub(t, nil).URL, Workload: pausing, Concurrency: concurrency, Duration: time.Second})
		if res.Completed != 1 || !res.Warned("client_bound") {
			t.Errorf("%d completed, with the warnings %v", res.Completed, res.Warnings)
		}
	}
}

// A cancellation reaches the open requests one by one, and frees their slots on its way.
func TestNothingStartsAfterAnInterrupt(t *testing.T) {
	const streams = 64
	for range 20 {
		ctx, interrupt := context.WithCancel(t.Context())
		var arrived atomic.Int64
		server := newStub(t, func(request context.Context, _ string) int {
			if arrived.Add(1) == streams {
				interrupt()
			}
			<-request.Done()
			return http.StatusOK
		})
		res, _ := loadgen.Run(ctx, loadgen.Config{
			URL: server.URL, Concurrency: streams, Dial: new(net.Dialer).DialContext, NoMetrics: true,
			Workload: planned{Request: func(int, bool) loadgen.Request { return loadgen.Request{} }},
		})
		if interrupt(); res == nil || res.Cancelled != streams {
			t.Fatalf("got %+v, want %d cancelled", res, streams)
		}
	}
}
