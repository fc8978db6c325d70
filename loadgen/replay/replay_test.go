package replay_test

import (
	"errors"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/trace/tracetest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

func load(t *testing.T, path string) *replay.Recording {
	t.Helper()
	recording, err := replay.Load(t.Context(), replay.Source{Path: path})
	if err != nil {
		t.Fatal(err)
	}
	return recording
}

func TestOptionsReachTheRun(t *testing.T) {
	var marked atomic.Int64
	server := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1), OnRequest: func(header http.Header, _ []byte) {
		if header.Get("X-Session-ID") != "" {
			marked.Add(1)
		}
	}})
	recording := load(t, tracetest.Write(t,
		tracetest.New("short", tracetest.Call(0, 1, 1, 1), tracetest.Call(86400, 1, 1, 1, 2)),
		tracetest.New("long", tracetest.Call(0, 1, 1000, 1))))
	options := replay.Options{
		Once: true, Speed: 1000, MaxContext: 500, IdleCap: time.Second, SessionHeaders: []string{"X-Session-ID"},
		Finder: &loadgen.TokenizerFinder{Name: fixture.Tokenizer(t)},
	}
	res, err := loadgen.Run(t.Context(), recording.Configure(loadgen.Config{URL: server.URL, Duration: time.Minute}, options))
	if err != nil {
		t.Fatal(err)
	}
	if res.Completed != 2 || marked.Load() != 2 || res.Settings.Tokenizer != options.Finder.Name {
		t.Errorf("%d completed, %d with the header, tokenizer %q", res.Completed, marked.Load(), res.Settings.Tokenizer)
	}
}

func TestMergeAddsUpTheShardsFindings(t *testing.T) {
	server := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)})
	recording := load(t, "testdata/arrivals.jsonl")
	shards := map[string]*loadgen.Result{}
	for index := range 2 {
		cfg := loadgen.Config{URL: server.URL, Salt: "salt", Shard: loadgen.Shard{Index: index, Count: 2}}
		res, err := loadgen.Run(t.Context(), recording.Configure(cfg, replay.Options{Speed: 1000}))
		if err != nil {
			t.Fatal(err)
		}
		shards[cfg.Shard.String()] = res
	}
	merged, err := loadgen.Merge(shards)
	if err != nil && !errors.Is(err, loadgen.ErrInvalid) { // they ran one after the other
		t.Fatal(err)
	}
	if got := gjson.GetBytes(merged.Findings, "[traces,plays,blocks,ideal_hit_blocks]").Raw; got != "[3,3,7,3]" {
		t.Errorf("findings %s", merged.Findings)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	server := loadgentest.NewServer(t, loadgentest.Options{})
	recording := load(t, "testdata/arrivals.jsonl")
	for want, options := range map[string]replay.Options{
		"Options.Speed":      {Speed: math.NaN()},
		"Options.MaxContext": {MaxContext: -1},
		"Options.IdleCap":    {IdleCap: -1},
		"needs Weka traces":  {AgentX: true},
	} {
		_, err := loadgen.Run(t.Context(), recording.Configure(loadgen.Config{URL: server.URL}, options))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
