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

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// salted sends its salt as the prompt.
type salted struct{ version int }

func (w salted) Prepare(_ context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	settings := fmt.Appendf(nil, `{"version":%d}`, w.version)
	return loadgen.Plan{Settings: settings, Script: func(ctx context.Context, s *loadgen.Session) error {
		_, err := s.Do(ctx, loadgen.Request{Prompt: loadgen.Text{setup.Salt}, OutputTokens: 3})
		return err
	}}, nil
}

// A bench is a simulator, a folder, and a note of each run.
type bench struct {
	*testing.T
	cfg  loadgen.Config
	opts Config
	runs []loadgen.Config
	// tamper, if set, sees each run's result and may replace its error.
	tamper func(*loadgen.Result) error
	reply  time.Duration // the E2EL that runs by rate are given
}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, cfg: loadgen.Config{Workload: salted{}, Requests: 4, NoMetrics: true}}
	b.opts.Dir = t.TempDir()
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

func (b *bench) grid(concurrencies ...int) Config {
	cfg := b.opts
	cfg.Base, cfg.Concurrency = b.cfg, concurrencies
	return cfg
}

func (b *bench) run(cfg Config) ([]Outcome, error) {
	b.runs = nil
	return Run(b.Context(), cfg)
}

// mustRun checks which concurrencies were measured.
func (b *bench) mustRun(cfg Config, measured ...int) []Outcome {
	b.Helper()
	outcomes, err := b.run(cfg)
	var got []int
	for _, cfg := range b.runs {
		got = append(got, cfg.Concurrency)
	}
	invalid := slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Err != nil })
	if invalid != errors.Is(err, loadgen.ErrInvalid) || !invalid && err != nil || !slices.Equal(got, measured) {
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

	if err := os.Truncate(filepath.Join(b.opts.Dir, "workload_conc2.json"), 100); err != nil {
		t.Fatal(err)
	}
	b.mustRun(b.grid(1, 2, 3), 2)
	b.wantFiles("*.json", 3)
	b.wantFiles("replaced/workload_conc2.json.1", 1)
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
		"workload.version: 0, not 1":   func(b *bench) { b.cfg.Workload = salted{1} },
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
		b.opts.Repeat = 2
		salts := map[string]bool{}
		for _, o := range b.mustRun(b.grid(1, 2), 1, 2, 1, 2) {
			salts[o.Result.Settings.Salt] = true
		}
		if len(salts) != 4 {
			t.Errorf("the salts are %v", salts)
		}
		b.opts.Repeat = 3
		b.mustRun(b.grid(1, 2), 1, 2)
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
	b.tamper = func(*loadgen.Result) error {
		_, err := Run(t.Context(), b.grid(2))
		if err == nil || !strings.Contains(err.Error(), "another sweep is using") {
			t.Errorf("got %v", err)
		}
		return nil
	}
	b.mustRun(b.grid(1), 1)
	b.tamper = nil
	b.mustRun(b.grid(2), 2)
}

func TestAggregatesAreForValidPointsAndAreRestored(t *testing.T) {
	b := newBench(t)
	points := func(label string) Config {
		cfg := b.opts
		for i, name := range []string{"a", "b"} {
			p := Point{Name: name, Config: b.cfg, IgnoreLabels: []string{"free"}}
			p.Config.Concurrency, p.Config.Labels = i+1, map[string]string{"free": label}
			p.Aggregate = func(res *loadgen.Result) (any, error) { return res.Completed, nil }
			cfg.Points = append(cfg.Points, p)
		}
		return cfg
	}
	b.serve(sim.Options{Fault: "503", FaultEvery: 8})
	b.mustRun(points("first"), 1, 2)
	b.wantFiles("agg_*", 1)
	if err := os.Remove(filepath.Join(b.opts.Dir, "agg_a.json")); err != nil {
		t.Fatal(err)
	}
	b.mustRun(points("second"), 2)
	b.wantFiles("agg_*", 2)
}

func TestABadConfigNamesItsField(t *testing.T) {
	b := newBench(t)
	for field, change := range map[string]func(*Config){
		"Config.Dir":         func(c *Config) { c.Dir = "" },
		"Config.Concurrency": func(c *Config) { c.Concurrency = []int{4, 0} },
		"Config.Shapes":      func(c *Config) { c.Shapes = []Shape{{8, 8}} },
		"Config.Repeat":      func(c *Config) { c.Repeat = 1001 },
		"Config.SLO":         func(c *Config) { c.SLO = "p99_ttft<=1s" },
		"Config.Points":      func(c *Config) { c.Points = []Point{{Name: "a"}} },
		"Point.Name":         func(c *Config) { c.Concurrency, c.Points = nil, []Point{{Name: "sub/a", Config: c.Base}} },
	} {
		cfg := b.grid(1)
		change(&cfg)
		if _, err := b.run(cfg); err == nil || !strings.Contains(err.Error(), field) || len(b.runs) > 0 {
			t.Errorf("%s: got %v after %d runs", field, err, len(b.runs))
		}
	}
}

func TestATakenPortIsReplacedOnlyIfAnyWillDo(t *testing.T) {
	b := newBench(t)
	b.opts.Serve, b.opts.ReadyTimeout = "exit 3", time.Minute
	if _, err := b.run(b.grid(1, 2)); err == nil || !strings.Contains(err.Error(), "already in use") {
		t.Errorf("got %v", err)
	}

	b.opts.AnyPort = true
	b.opts.Serve = "echo port $PORT; exit 3"
	outcomes, _ := b.run(b.grid(1))
	taken := b.cfg.URL[strings.LastIndex(b.cfg.URL, ":")+1:]
	if got := outcomes[0].Err.Error(); !strings.Contains(got, "exit status 3") || strings.Contains(got, "port "+taken) {
		t.Errorf("port %s was taken: %s", taken, got)
	}
}

func TestASweepSaysThatItWaitsForTheLastServer(t *testing.T) {
	b := newBench(t)
	logs := filepath.Join(b.opts.Dir, "logs")
	if err := os.Mkdir(logs, 0o755); err != nil {
		t.Fatal(err)
	}
	held, _ := tryLock(filepath.Join(logs, ".lock"))
	b.opts.Serve, b.opts.ReadyTimeout, b.opts.AnyPort = "exit 3", time.Minute, true
	b.opts.Log = func(text string) {
		if strings.Contains(text, "server to end") {
			_ = held.Close()
		}
	}
	if outcomes, err := b.run(b.grid(1)); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("the server was not started: %v, %v", err, outcomes)
	}
}

func TestASavedPointHasTheDoubtsOfItsLatestSLO(t *testing.T) {
	resumed := newBench(t)
	for _, slo := range []string{"p99_ttft<=1h", "mean_ttft<=1h", "p90_e2el<=1h"} {
		fresh := newBench(t)
		fresh.cfg.SLO, resumed.cfg.SLO = slo, slo
		doubts := func(b *bench) []loadgen.Warning {
			if _, err := b.run(b.grid(1)); err != nil {
				t.Fatal(err)
			}
			res, err := saved.ReadResult(filepath.Join(b.opts.Dir, "workload_conc1.json"))
			if err != nil {
				t.Fatal(err)
			}
			return slices.DeleteFunc(res.Warnings, func(w loadgen.Warning) bool { return w.Code != "few_samples" })
		}
		if got, want := doubts(resumed), doubts(fresh); !slices.Equal(got, want) || (len(want) == 0) != (slo[0] == 'm') {
			t.Errorf("%s: got %v, want %v", slo, got, want)
		}
	}
}

func TestAServerIsToldTheContextThatItNeeds(t *testing.T) {
	lengths, _ := traffic.Parse[int]("uniform(101, 200)")
	chat := traffic.Class{Name: "chat", SystemLen: 1000, ISL: lengths, OSL: traffic.Fixed(50), Turns: traffic.Fixed(3)}
	limit := map[string]any{"max_tokens": 5000}
	for name, tc := range map[string]struct {
		base loadgen.Config
		want int
	}{
		"one shape":         {loadgen.Config{Workload: loadgen.Synthetic{ISL: 100, OSL: 10}}, 110},
		"an extra body":     {loadgen.Config{Workload: loadgen.Synthetic{ISL: 100, OSL: 10}, ExtraBody: limit}, 5100},
		"conversations":     {loadgen.Config{Workload: traffic.Mix{chat}}, 1000 + 250 + 2*(lengths.Quantile(0.99)+50)},
		"the longest class": {loadgen.Config{Workload: traffic.Mix{chat, {Name: "long", ExtraBody: limit}}}, 1024 + 5000},
		"images":            {loadgen.Config{Workload: loadgen.Synthetic{Images: 4}}, 0},
		"a dataset":         {loadgen.Config{Workload: traffic.Mix{chat, {Name: "rows", Dataset: "rows.jsonl"}}}, 0},
	} {
		env := Config{Base: tc.base, Concurrency: []int{1}}.grid()[0].Env
		var got int
		for _, variable := range env {
			_, _ = fmt.Sscanf(variable, "MAX_MODEL_LEN=%d", &got)
		}
		if max(got-contextMargin, 0) != tc.want {
			t.Errorf("%s: want room for %d tokens in %q", name, tc.want, env)
		}
	}
}
