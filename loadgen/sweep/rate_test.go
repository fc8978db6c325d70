package sweep

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/metrics"
)

func (b *bench) rates(rates ...float64) Config {
	cfg := b.grid()
	cfg.Rates = rates
	cfg.Measure = func(ctx context.Context, run loadgen.Config) (*loadgen.Result, error) {
		res, err := b.opts.Measure(ctx, run)
		if res != nil { // these runs are so short that a busy machine would make them no evidence
			res.E2EL, res.Diagnosis = lasting(b.reply), nil
		}
		return res, err
	}
	return cfg
}

func lasting(latency time.Duration) *metrics.Histogram[time.Duration] {
	h := new(metrics.Histogram[time.Duration])
	h.Record(max(latency, time.Microsecond))
	return h
}

// overloadAbove marks the results of higher rates as the engine would.
func (b *bench) overloadAbove(rate float64) {
	b.tamper = func(res *loadgen.Result) error {
		if res.Settings.Rate > rate {
			res.Warnings = append(res.Warnings, loadgen.Warning{Code: "overloaded"})
		}
		return nil
	}
}

func TestASweepStopsClimbingAtOverloadAndResumesThere(t *testing.T) {
	b := newBench(t)
	b.overloadAbove(300)
	b.opts.Repeat = 2
	for _, want := range [][]float64{{200.5, 400, 200.5, 400}, nil} {
		outcomes, err := b.run(b.rates(800, 200.5, 400))
		var measured []float64
		for _, cfg := range b.runs {
			measured = append(measured, cfg.Rate)
		}
		if err != nil || !slices.Equal(measured, want) || !errors.Is(outcomes[2].Err, errOverloaded) {
			t.Fatalf("measured %v, want %v; error: %v\n%s", measured, want, err, Table(outcomes))
		}
	}
	b.wantFiles("workload_rate200.5*.json", 2)
}

func TestSearchByRateRefusesABacklogAndRepricesWithoutMeasuring(t *testing.T) {
	b := newBench(t)
	b.overloadAbove(700)
	b.opts.SLO = "output_throughput>=0" // which an overloaded server meets
	if _, err := Search(t.Context(), b.rates(200, 2000)); err != nil {
		t.Fatal(err)
	}

	b.runs, b.cfg.GPUs, b.cfg.GPUPrice, b.opts.Peak = nil, 4, 2, 2100
	answer, err := Search(t.Context(), b.rates(200, 2000))
	if err != nil || len(b.runs) > 0 {
		t.Fatalf("after %d runs: %v", len(b.runs), err)
	}
	saved, _ := os.ReadFile(filepath.Join(b.opts.Dir, "search.json"))
	got := gjson.GetBytes(saved, "[best_rate,lowest_failing_rate,replicas,gpus_needed,limited_by,best_concurrency]").Raw
	if want := `[700,701,3,12,"a growing backlog",null]`; got != want {
		t.Errorf("search.json has %s, want %s", got, want)
	}
	point, _ := os.ReadFile(filepath.Join(b.opts.Dir, "workload_rate700.json"))
	cost := gjson.GetBytes(point, "loadgen.figures.cost_per_million_tokens").Float()
	if cost == 0 || cost != answer.CostPerMillionTokens || gjson.GetBytes(point, "loadgen.findings.capacity.replicas").Int() != 3 {
		t.Errorf("the answer has %g, and the best point %g and %s", answer.CostPerMillionTokens, cost, gjson.GetBytes(point, "loadgen.findings"))
	}
}

func TestAFailedPointEndsEarlyAndIsNoEvidenceForAnotherObjective(t *testing.T) {
	b := newBench(t)
	b.cfg.Requests, b.cfg.Duration, b.opts.SLO = 0, time.Hour, "p99_ttft<=1ns"
	for _, measures := range []bool{true, false} {
		b.runs = nil
		answer, err := Search(t.Context(), b.rates(300))
		if err != nil || answer.LimitedBy != "p99_ttft<=1ns" || measures != (len(b.runs) > 0) {
			t.Fatalf("after %d runs: %v\n%s", len(b.runs), err, answer.Text())
		}
	}
	b.opts.SLO = "p99_e2el<=1ns"
	if _, err := Search(t.Context(), b.rates(300)); err != nil || len(b.runs) == 0 {
		t.Errorf("after %d runs: %v", len(b.runs), err)
	}
}

func TestAnUnclearRateRunsLongerUpToItsCapAndResumes(t *testing.T) {
	b := newBench(t)
	b.cfg.Requests, b.cfg.Concurrency, b.opts.SLO = 0, 8, "p99.99_ttft<=1h" // no sample here supports that
	b.opts.Measure = func(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
		b.runs, cfg.StopIf = append(b.runs, cfg), nil
		res, err := loadgen.Run(ctx, cfg)
		if err == nil {
			res.Timeline = loadgen.Timeline{} // a busy machine must not pass for a backlog
		}
		return res, err
	}
	for _, step := range []struct {
		limit time.Duration
		want  []int
	}{{700 * time.Millisecond, []int{700}}, {700 * time.Millisecond, nil}, {time.Second, []int{1000}}} {
		b.runs, b.opts.MaxDuration = nil, step.limit
		answer, err := Search(t.Context(), b.rates(1000))
		var lengths []int
		for _, cfg := range b.runs {
			lengths = append(lengths, cfg.Requests)
		}
		if err != nil || !slices.Equal(lengths, step.want) {
			t.Fatalf("with a cap of %v, ran %v, want %v: %v\n%s", step.limit, lengths, step.want, err, answer.Text())
		}
		if trial := answer.Trials[0]; trial.Met && !trial.Unclear {
			t.Fatalf("a clear pass:\n%s", answer.Text())
		}
	}
}

func TestTheServerDrainsBetweenRates(t *testing.T) {
	var (
		turn sync.Mutex
		open atomic.Int64
	)
	// It serves one request at a time, in order, and does not notice a client that has gone.
	var last chan struct{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
			return
		}
		done := make(chan struct{})
		turn.Lock()
		before := last
		last = done
		turn.Unlock()
		open.Add(1)
		if before != nil {
			<-before
		}
		time.Sleep(20 * time.Millisecond)
		open.Add(-1)
		close(done)
		fmt.Fprint(w, `{"choices":[{"text":"a b c","finish_reason":"length"}],"usage":{"prompt_tokens":1,"completion_tokens":3}}`)
	}))
	defer server.Close()

	b := newBench(t)
	b.cfg.URL, b.cfg.NoStream, b.cfg.Requests, b.cfg.Duration, b.cfg.Grace = server.URL, true, 0, 200*time.Millisecond, time.Millisecond
	b.opts.Shapes, b.cfg.Workload = []Shape{{4, 3}, {5, 3}}, nil
	b.opts.Measure = func(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
		if backlog := open.Load(); cfg.Rate > 0 && backlog > 0 {
			t.Errorf("a point began behind %d requests", backlog)
		}
		return loadgen.Run(ctx, cfg)
	}
	if outcomes, _ := b.run(b.rates(200)); len(outcomes) != 2 || outcomes[1].Result == nil {
		t.Errorf("got %v", outcomes)
	}
}

func TestRatesAreChecked(t *testing.T) {
	for want, cfg := range map[string]Config{
		"Config.Rates or Config.Concurrency": {Rates: []float64{1}, Concurrency: []int{1}},
		"each of Config.Rates":               {Rates: []float64{0, 1}},
		"Config.Peak":                        {Rates: []float64{1}, Peak: -1},
		"Config.MaxDuration":                 {Concurrency: []int{1}, MaxDuration: time.Second},
	} {
		cfg.Dir, cfg.SLO = t.TempDir(), "p99_ttft<=1s"
		if _, err := Search(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASearchThatGoesOneWayTriesTheEndOfItsRange(t *testing.T) {
	for objective, end := range map[string]float64{"max_ttft<=1ns": 200, "output_throughput>=0": 20000} {
		b := newBench(t)
		b.opts.SLO, b.opts.Tolerance = objective, 0.02
		if _, err := Search(t.Context(), b.rates(200, 20000)); err != nil || len(b.runs) != 4 || b.runs[3].Rate != end {
			t.Errorf("%s: %d runs, error %v", objective, len(b.runs), err)
		}
	}
}

func TestASearchRefusesFiguresThatWholeRepliesLack(t *testing.T) {
	for _, base := range []loadgen.Config{{NoStream: true}, {API: loadgen.Rerank}} {
		b := newBench(t)
		b.cfg.NoStream, b.cfg.API, b.opts.SLO = base.NoStream, base.API, "p99_e2el<=1s,p99_ttft<=1s"
		if _, err := Search(t.Context(), b.rates(1, 200)); err == nil || !strings.Contains(err.Error(), "limit E2EL") || len(b.runs) > 0 {
			t.Errorf("after %d runs: %v", len(b.runs), err)
		}
	}
}
