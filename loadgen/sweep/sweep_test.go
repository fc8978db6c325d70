package sweep

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/filelock"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// salted sends its salt as the prompt.
type salted struct{}

func (salted) Prepare(_ context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	return loadgen.Plan{Script: func(ctx context.Context, s *loadgen.Session) error {
		_, err := s.Do(ctx, loadgen.Request{Prompt: loadgen.Text{setup.Salt}, OutputTokens: 3})
		return err
	}}, nil
}

// A bench is a simulator, a folder, and a note of each run.
type bench struct {
	*testing.T
	cfg  loadgen.Config
	opts Options
	runs []loadgen.Config
	// tamper, if set, sees each run's result and may replace its error.
	tamper func(*loadgen.Result) error
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, cfg: loadgen.Config{Workload: salted{}, Requests: 4, NoMetrics: true}, opts: Options{Dir: t.TempDir()}}
	b.serve(sim.Options{})
	b.opts.Measure = func(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
		b.runs = append(b.runs, cfg)
		res, err := loadgen.Run(ctx, cfg)
		if err == nil && b.tamper != nil {
			err = b.tamper(res)
		}
		return res, err
	}
	return b
}

func (b *bench) serve(opts sim.Options) *sim.Server {
	opts.Unpaced = true
	server, err := sim.Start(opts)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { server.Close() })
	b.cfg.URL = server.URL
	return server
}

func (b *bench) point(shape inferencex.Shape, concurrency int) Point {
	cfg := b.cfg
	cfg.Concurrency = concurrency
	return Point{Config: cfg, Work: map[string]any{"isl": shape.ISL}}
}

var short = inferencex.Shape{ISL: 8, OSL: 3}

func (b *bench) grid(concurrencies ...int) []Batch {
	return Layout{}.Grid([]inferencex.Shape{short}, concurrencies, b.point)
}

func (b *bench) open() *Sweep {
	b.Helper()
	s, err := Open(b.opts)
	if err != nil {
		b.Fatal(err)
	}
	b.runs = nil
	return s
}

func (b *bench) run(batches []Batch) ([]Outcome, error) {
	b.Helper()
	s := b.open()
	defer s.Close()
	return s.Run(b.Context(), batches)
}

// mustRun checks which concurrencies were measured.
func (b *bench) mustRun(batches []Batch, measured ...int) []Outcome {
	b.Helper()
	outcomes, err := b.run(batches)
	var got []int
	for _, cfg := range b.runs {
		got = append(got, cfg.Concurrency)
	}
	if err != nil || !slices.Equal(got, measured) {
		b.Fatalf("measured %v, want %v; error: %v", got, measured, err)
	}
	return outcomes
}

func (b *bench) wantFiles(pattern string, want int) {
	b.Helper()
	if found, _ := filepath.Glob(filepath.Join(b.opts.Dir, pattern)); len(found) != want {
		b.Errorf("%s is %q, want %d files", pattern, found, want)
	}
}

func TestResumeMeasuresOnlyWhatIsMissing(t *testing.T) {
	b := newBench(t)
	b.mustRun(b.grid(1, 2, 2), 1, 2)
	b.serve(sim.Options{}).Close() // a finished sweep needs no server
	b.mustRun(b.grid(1, 2))
	b.serve(sim.Options{})
	b.mustRun(b.grid(1, 2, 3), 3)

	if err := os.Truncate(filepath.Join(b.opts.Dir, "8x3_conc2.json"), 100); err != nil {
		t.Fatal(err)
	}
	b.mustRun(b.grid(1, 2, 3), 2)
	b.wantFiles("*.json", 3)
	b.wantFiles("replaced/8x3_conc2.json.1", 1)
}

func TestInvalidPointsAreSavedAndMeasuredAgain(t *testing.T) {
	b := newBench(t)
	b.serve(sim.Options{Fault: "503", FaultEvery: 6})
	outcomes := b.mustRun(b.grid(1, 2, 3, 4), 1, 2, 3, 4)
	for i, invalid := range []bool{false, true, true, false} {
		if errors.Is(outcomes[i].Err, loadgen.ErrInvalid) != invalid {
			t.Errorf("point %d: %v", i, outcomes[i].Err)
		}
	}
	b.wantFiles("*.json", 4)
	b.serve(sim.Options{})
	b.mustRun(b.grid(1, 2, 3, 4), 2, 3)
	b.wantFiles("replaced/*", 2)
}

func TestAStricterErrorRateIsNotMetByAnOldPoint(t *testing.T) {
	b := newBench(t)
	b.serve(sim.Options{Fault: "503", FaultEvery: 8})
	b.cfg.MaxErrorRate = 0.5
	b.mustRun(b.grid(1, 2), 1, 2)
	b.cfg.MaxErrorRate = 0
	b.mustRun(b.grid(1, 2), 2)
}

func TestOtherSettingsAreRefusedBeforeAnyLoad(t *testing.T) {
	for want, change := range map[string]func(*bench){
		"seed: 0, not 1":               func(b *bench) { b.cfg.Seed = 1 },
		`labels.image: unset, not "2"`: func(b *bench) { b.cfg.Labels = map[string]string{"image": "2"} },
		`model: "sim", not "asked"`:    func(b *bench) { b.cfg.Model, b.cfg.AnyModel = "asked", true },
		`model: "sim", not "served"`:   func(b *bench) { b.serve(sim.Options{Model: "served"}) },
	} {
		b := newBench(t)
		b.mustRun(b.grid(2), 2)
		change(b)
		if _, err := b.run(b.grid(1, 2)); err == nil || !strings.Contains(err.Error(), want) || len(b.runs) > 0 {
			t.Errorf("after %d runs: %v\nwant %s", len(b.runs), err, want)
		}
		b.opts.Overwrite = true
		b.mustRun(b.grid(1, 2), 1, 2)
		b.wantFiles("replaced/*", 1)
	}
}

func TestRealAndSimulatedPointsDoNotMix(t *testing.T) {
	b := newBench(t)
	b.tamper = func(res *loadgen.Result) error {
		res.Warnings = nil
		return nil
	}
	b.mustRun(b.grid(1), 1)
	if _, err := b.run(b.grid(1, 2)); err == nil || !strings.Contains(err.Error(), "simulated: false, not true") {
		t.Errorf("got %v", err)
	}
}

func TestPointsAndRepeatsHaveTheirOwnSalts(t *testing.T) {
	for _, salt := range []string{"", "given"} {
		b := newBench(t)
		b.cfg.Salt = salt
		salts := map[string]bool{}
		for _, o := range b.mustRun(Layout{Repeat: 2}.Grid([]inferencex.Shape{short}, []int{1, 2}, b.point), 1, 1, 2, 2) {
			salts[o.Result.Settings.Salt] = true
		}
		if len(salts) != 4 {
			t.Errorf("the salts are %v", salts)
		}
		b.mustRun(Layout{Repeat: 3}.Grid([]inferencex.Shape{short}, []int{1, 2}, b.point), 1, 2)
	}
}

func TestAnUnreachableServerEndsTheSweep(t *testing.T) {
	b := newBench(t)
	b.serve(sim.Options{}).Close()
	outcomes, err := b.run(b.grid(1, 2, 3))
	if err == nil || len(b.runs) != 2 || !errors.Is(outcomes[2].Err, ErrNotRun) {
		t.Errorf("after %d runs: %v", len(b.runs), err)
	}
}

func TestAFolderHasOneSweep(t *testing.T) {
	b := newBench(t)
	first := b.open()
	if _, err := Open(b.opts); err == nil || !strings.Contains(err.Error(), fmt.Sprint("process ", os.Getpid())) {
		t.Errorf("got %v", err)
	}
	first.Close()
	b.open().Close()
}

func TestRowsAreForValidPointsAndAreRestored(t *testing.T) {
	b := newBench(t)
	job := inferencex.Job{
		Key: "k", Scenario: inferencex.FixedLength, ModelPrefix: "m", SpecDecoding: "none", Shape: short,
		Parallelism: inferencex.Parallelism{TP: 4, PP: 1, DCP: 1, PCP: 1, EP: 1},
	}
	batches := func() []Batch {
		return Layout{}.Jobs([]inferencex.Job{job.At(1), job.At(2)}, func(j inferencex.Job) Point { return b.point(j.Shape, j.Conc[0]) })
	}
	b.serve(sim.Options{Fault: "503", FaultEvery: 8})
	first := b.mustRun(batches(), 1, 2)[0]
	if first.Result.Settings.GPUs != 4 || first.Result.Labels["topology"] != "tp4" {
		t.Errorf("the point has %d GPUs and the labels %v", first.Result.Settings.GPUs, first.Result.Labels)
	}
	b.wantFiles("agg_*", 1)
	if err := os.Remove(filepath.Join(b.opts.Dir, "agg_"+first.Name+".json")); err != nil {
		t.Fatal(err)
	}
	b.mustRun(batches(), 2)
	b.wantFiles("agg_*", 2)
}

func TestATakenPortIsReplacedOnlyIfAnyWillDo(t *testing.T) {
	b := newBench(t)
	b.opts.Serve, b.opts.ReadyTimeout = "exit 3", time.Minute
	if _, err := b.run(b.grid(1, 2)); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("got %v", err)
	}

	b.opts.AnyPort = true
	s := b.open()
	defer s.Close()
	outcomes, err := s.Run(t.Context(), b.grid(1))
	if err != nil || !strings.Contains(outcomes[0].Err.Error(), "exit status 3") || strings.HasPrefix(s.server.url, b.cfg.URL+"/") {
		t.Errorf("the server was to be at %s: %v, %v", s.server.url, err, outcomes)
	}
}

func TestASweepSaysThatItWaitsForTheLastServer(t *testing.T) {
	b := newBench(t)
	logs := filepath.Join(b.opts.Dir, "logs")
	if err := os.Mkdir(logs, 0o755); err != nil {
		t.Fatal(err)
	}
	held, err := filelock.Try(filepath.Join(logs, ".lock"))
	if err != nil {
		t.Fatal(err)
	}
	b.opts.Serve, b.opts.ReadyTimeout, b.opts.AnyPort = "exit 3", time.Minute, true
	b.opts.Note = func(text string) {
		if strings.Contains(text, "server to end") {
			_ = held.Close()
		}
	}
	if outcomes, err := b.run(b.grid(1)); err != nil || !strings.Contains(outcomes[0].Cause(), "exit status 3") {
		t.Errorf("the server was not started: %v, %v", err, outcomes)
	}
}
