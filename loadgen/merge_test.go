package loadgen_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// runShards runs all of cfg's shards at once, and returns their results as read from files.
func runShards(t *testing.T, cfg loadgen.Config, count int) (map[string]*loadgen.Result, []loadgen.Record) {
	var mu sync.Mutex
	var running sync.WaitGroup
	var records []loadgen.Record
	shards := map[string]*loadgen.Result{}
	cfg.OnRecord = func(r loadgen.Record) {
		mu.Lock()
		defer mu.Unlock()
		records = append(records, r)
	}
	for index := range count {
		cfg := cfg
		cfg.Shard = loadgen.Shard{Index: index, Count: count}
		running.Go(func() {
			res, err := loadgen.Run(t.Context(), cfg)
			if res == nil {
				t.Error(err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			shards[fmt.Sprintf("%d.json", index)] = res
		})
	}
	running.Wait()
	for name, res := range shards {
		shards[name], _ = throughFile(t, res)
	}
	return shards, records
}

// overlapping moves the shards' spans together, which a busy machine may not have let them be.
func overlapping(shards map[string]*loadgen.Result) map[string]*loadgen.Result {
	for _, shard := range shards {
		shard.Start, shard.Duration = shards["0.json"].Start, shards["0.json"].Duration
	}
	return shards
}

func TestShardsAddUpToOneRun(t *testing.T) {
	refuseOne := func(_ context.Context, prompt string) int {
		if prompt == "m 7" {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	}
	whole, shared := newStub(t, refuseOne), newStub(t, refuseOne)
	// The failure is above the limit in its own shard, and below it in the whole run.
	cfg := loadgen.Config{URL: whole.URL, Workload: indexed, Concurrency: 7, Requests: 50, Warmup: 4, MaxErrorRate: 0.03}
	want := runValid(t, cfg)

	cfg.URL, cfg.StartAt = shared.URL, time.Now().Add(200*time.Millisecond)
	shards, records := runShards(t, cfg, 3)
	got, err := loadgen.Merge(overlapping(shards))
	if err != nil {
		t.Fatal(err)
	}

	wantPrompts, _ := whole.seen()
	gotPrompts, peak := shared.seen()
	slices.Sort(wantPrompts)
	slices.Sort(gotPrompts)
	if !slices.Equal(gotPrompts, wantPrompts) || peak > 7 {
		t.Errorf("the shards sent %q, up to %d at once; want %q", gotPrompts, peak, wantPrompts)
	}
	if got.Completed != want.Completed || got.OutputTokens != want.OutputTokens || got.InputTokens != want.InputTokens || !maps.Equal(got.Errors, want.Errors) {
		t.Errorf("merged %+v\nwant %+v", got, want)
	}
	if !got.Client.PeakIsUpperBound || got.Settings.Shard != (loadgen.Shard{}) {
		t.Errorf("client %+v, shard %v", got.Client, got.Settings.Shard)
	}

	var ttfts []float64
	for _, record := range records {
		if !record.Warmup && record.Start.Before(cfg.StartAt) {
			t.Errorf("request %d started %v early", record.Index, cfg.StartAt.Sub(record.Start))
		}
		if !record.Warmup && record.OK() {
			ttfts = append(ttfts, float64(record.TTFT))
		}
	}
	slices.Sort(ttfts)
	for rank, ttft := range ttfts {
		if quantile := got.TTFT.Quantile(float64(rank) / float64(len(ttfts)-1)); math.Abs(float64(quantile)-ttft) > ttft/1000 {
			t.Errorf("rank %d of TTFT is %v, want %v", rank, quantile, time.Duration(ttft))
		}
	}
}

func TestMergeNamesWhatIsWrong(t *testing.T) {
	cfg := loadgen.Config{URL: newStub(t, nil).URL, Workload: indexed, Concurrency: 3, Requests: 6, StartAt: time.Now().Add(-time.Minute)}
	original, _ := runShards(t, cfg, 3)
	for want, spoil := range map[string]func(map[string]*loadgen.Result){
		"missing: shard 1/3":                            func(s map[string]*loadgen.Result) { delete(s, "1.json") },
		"shard 2/3 is repeated, in 2.json and x.json":   func(s map[string]*loadgen.Result) { s["x.json"] = s["2.json"] },
		"0.json (shard 0/3) is from another run":        func(s map[string]*loadgen.Result) { s["0.json"].Settings.Salt = "other" },
		"seed: 9, not 0":                                func(s map[string]*loadgen.Result) { s["2.json"].Settings.Seed = 9 },
		"1.json is not a shard":                         func(s map[string]*loadgen.Result) { s["1.json"].Settings.Shard = loadgen.Shard{} },
		"the run is invalid: shard 1/3: interrupted":    func(s map[string]*loadgen.Result) { s["1.json"].InvalidReasons = []string{"interrupted"} },
		"the run is invalid: the shards overlapped for": func(s map[string]*loadgen.Result) { s["1.json"].Start = s["1.json"].Start.Add(time.Hour) },
	} {
		shards := map[string]*loadgen.Result{}
		for name, res := range overlapping(original) {
			shards[name] = new(*res)
		}
		spoil(shards)
		res, err := loadgen.Merge(shards)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, loadgen.ErrInvalid) != (res != nil) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}

	if merged, err := loadgen.Merge(original); err != nil || !merged.Warned("late_start") {
		t.Errorf("shards that started a minute late gave %v, and the warnings %v", err, merged.Warnings)
	}
}
