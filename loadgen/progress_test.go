package loadgen_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// watchUntil runs until a report satisfies ok, and returns that report.
func watchUntil(t *testing.T, cfg loadgen.Config, ok func(loadgen.Progress) bool) (last loadgen.Progress) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	found := false
	cfg.OnProgress = func(p loadgen.Progress) {
		if !found {
			last, found = p, ok(p)
		}
		if found {
			cancel()
		}
	}
	if _, err := loadgen.Run(ctx, cfg); !found {
		t.Fatalf("the run ended (%v) with %+v", err, last)
	}
	return last
}

// hangAfter answers so many requests at once, and no more.
func hangAfter(t *testing.T, answers int64) string {
	var seen atomic.Int64
	return newStub(t, func(ctx context.Context, _ string) int {
		if seen.Add(1) > answers {
			<-ctx.Done()
		}
		return http.StatusOK
	}).URL
}

func TestRecentTTFTRisesWhileNoRequestEnds(t *testing.T) {
	t.Parallel()
	cfg := loadgen.Config{URL: hangAfter(t, 20), Workload: indexed, Concurrency: 4, Requests: 100}
	p := watchUntil(t, cfg, func(p loadgen.Progress) bool { return p.RecentTTFT > 2*time.Second && p.TokensPerSecond == 0 })
	if p.Completed != 20 || p.Open != 4 || p.Unanswered != 4 || p.Waiting != 0 || p.RecentTPOT != 0 || p.RecentTTFT > p.Elapsed {
		t.Errorf("%+v", p)
	}
}

func TestRecentTPOTRisesWhileStreamsStandStill(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	mux := http.NewServeMux()
	mux.Handle("/v1/models", new(stub).routes())
	mux.HandleFunc("/v1/completions", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"text":"a"}]}`+"\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, "vllm:num_requests_waiting 7\nvllm:kv_cache_usage_perc 0.5\n")
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	cfg := loadgen.Config{URL: server.URL, Workload: indexed, Concurrency: 2}
	p := watchUntil(t, cfg, func(p loadgen.Progress) bool {
		if s := p.Server; s.Queued != nil && *s.Queued == 7 && *s.KVUsage == 0.5 && s.Running == nil {
			broken.Store(true)
		}
		return p.RecentTPOT >= 2*time.Second && broken.Load() && p.Server == loadgen.ServerSample{}
	})
	if p.Completed != 0 || p.Open != 2 || p.Unanswered != 0 || p.RecentTPOT > p.Elapsed {
		t.Errorf("%+v", p)
	}
}

func TestProgressCountsArrivalsThatWaitForASlot(t *testing.T) {
	t.Parallel()
	asked := 0 // a workload's schedule may keep state
	inOrder := func(index int) time.Duration {
		if asked++; index != asked-1 {
			t.Errorf("call %d asks for session %d", asked, index)
		}
		return time.Duration(index/10) * time.Hour
	}
	const brief = 100 * time.Millisecond
	for name, test := range map[string]struct {
		cfg     loadgen.Config
		waiting int
		stage   string
	}{
		"rate":  {loadgen.Config{Workload: indexed, Rate: 1000, Requests: 30}, 28, ""},
		"trace": {loadgen.Config{Workload: planned{Script: sendIndex, Arrival: inOrder, Sessions: 20}}, 8, ""},
		"stages": {loadgen.Config{Workload: indexed, Stages: []loadgen.Stage{
			{Duration: brief, Rate: 100}, {Duration: brief, Rate: 200}, {Name: "rest", Duration: time.Hour}, {Duration: brief, Rate: 100},
		}}, 28, "rest"},
	} {
		t.Run(name, func(t *testing.T) {
			test.cfg.URL, test.cfg.Concurrency = hangAfter(t, 0), 2
			p := watchUntil(t, test.cfg, func(p loadgen.Progress) bool { return p.Open == 2 && p.Elapsed > 2*brief })
			if p.Waiting != test.waiting || p.Stage != test.stage {
				t.Errorf("%d waiting in stage %q, want %d in %q", p.Waiting, p.Stage, test.waiting, test.stage)
			}
			if test.stage != "" && p.Elapsed+p.Left != time.Hour+3*brief {
				t.Errorf("%v left after %v, which is not the rest of the stages", p.Left, p.Elapsed)
			}
		})
	}
}

func TestProgressCountsErrorsByKind(t *testing.T) {
	t.Parallel()
	server := newStub(t, func(ctx context.Context, prompt string) int {
		switch prompt {
		case "m 1", "m 3":
			return http.StatusInternalServerError
		case "m 5":
			<-ctx.Done()
		}
		return http.StatusOK
	})
	p := watchUntil(t, loadgen.Config{URL: server.URL, Workload: indexed, Concurrency: 1}, func(p loadgen.Progress) bool { return p.Completed == 3 })
	if p.Errors == nil || len(*p.Errors) != 1 || (*p.Errors)[loadgen.KindHTTPStatus].Count != 2 {
		t.Errorf("errors %v, want 2 of http_status", p.Errors)
	}
}
