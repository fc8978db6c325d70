package loadgen_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// mixed has conversations of 1 to 10 turns in the class "chat", and a single request in every third session.
func mixed(chat, rag loadgen.Class) planned {
	chat.Name, rag.Name = "chat", "rag"
	classOf := func(index int, _ bool) int { return index % 3 / 2 }
	return planned{Classes: []loadgen.Class{chat, rag}, ClassOf: classOf, Script: func(ctx context.Context, s *loadgen.Session) error {
		if classOf(s.Index(), false) == 1 {
			return send(ctx, s, fmt.Sprint("rag ", s.Index()))
		}
		for turn := range 1 + s.Index()%10 {
			req := loadgen.Request{Prompt: loadgen.Text{fmt.Sprint("chat ", s.Index())}, OutputTokens: 3, Turn: turn + 1}
			if _, err := s.Do(ctx, req); err != nil {
				return err
			}
		}
		return nil
	}}
}

func groupsOf(r loadgen.Record) map[string]string {
	turn := fmt.Sprint(r.Turn)
	if r.Turn > 8 {
		turn = "9+"
	}
	return map[string]string{"class": r.Class, "stage": r.Stage, "url": r.URL, "turn": turn}
}

func TestGroupsHoldTheirOwnRecordsHoweverTheRunIsSharded(t *testing.T) {
	t.Parallel()
	refuseOne := func(_ context.Context, prompt string) int {
		if prompt == "rag 5" {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	}
	for _, count := range []int{1, 2, 3} {
		first, second := newStub(t, refuseOne), newStub(t, refuseOne)
		shards, records := runShards(t, loadgen.Config{
			URL: first.URL, OtherURLs: []string{second.URL + "/v1"}, Workload: mixed(loadgen.Class{}, loadgen.Class{SLO: "error_rate<=0"}),
			Salt: "s", MaxErrorRate: 1, Stages: []loadgen.Stage{
				{Name: "low", Duration: 300 * time.Millisecond, Rate: 40}, {Name: "high", Duration: 300 * time.Millisecond, Rate: 80},
				{Name: "idle", Duration: 400 * time.Millisecond},
			},
		}, count)
		merged, err := loadgen.Merge(overlapping(shards))
		if err != nil {
			t.Fatal(err)
		}
		res, file := throughFile(t, merged)

		for kind, groups := range res.Groups {
			var due int
			for name, group := range groups {
				var completed, tokens int
				var slowest time.Duration
				for _, r := range records {
					if groupsOf(r)[kind] == name && r.OK() {
						completed, tokens, slowest = completed+1, tokens+r.OutputTokens, max(slowest, r.TTFT)
					}
				}
				if group.Completed != completed || group.OutputTokens != int64(tokens) || group.TTFT.Max() != slowest {
					t.Errorf("%d shards: %s %s has %d requests, %d tokens and TTFT up to %v, want %d, %d and %v", count,
						kind, name, group.Completed, group.OutputTokens, group.TTFT.Max(), completed, tokens, slowest)
				}
				due += group.Completed + group.Failed + group.Cancelled + group.Dropped
			}
			if due != len(records) {
				t.Errorf("%d shards: the %s groups account for %d of %d requests", count, kind, due, len(records))
			}
		}
		if got := res.GroupNames("stage"); len(res.Groups) != 4 || !slices.Equal(got, []string{"low", "high", "idle"}) {
			t.Errorf("%d shards: got the kinds %v and the stages %v", count, slices.Collect(maps.Keys(res.Groups)), got)
		}
		for _, r := range records {
			if want := []string{first.URL, second.URL}[r.Session%2]; r.URL != want {
				t.Errorf("session %d went to %s, want %s", r.Session, r.URL, want)
			}
		}
		for i, server := range []*stub{first, second} {
			if prompts, _ := server.seen(); slices.ContainsFunc(prompts, func(p string) bool { return int(p[len(p)-1])%2 != i }) {
				t.Errorf("server %d was sent %v", i, prompts)
			}
		}
		classes := res.Groups["class"]
		if sum := classes["chat"].OutputThroughput() + classes["rag"].OutputThroughput(); math.Abs(sum/res.OutputThroughput()-1) > 1e-6 {
			t.Errorf("the classes' throughputs add up to %v, want %v", sum, res.OutputThroughput())
		}
		if p99, _ := classes["chat"].Figure("p99_ttft"); gjson.GetBytes(file, "loadgen.groups.class.chat.p99_ttft_ms").Float() != p99 {
			t.Errorf("the file lacks the class's p99 of %v ms", p99)
		}
		if len(res.SLO) != 1 || res.SLO[0].Held || !strings.Contains(res.Summary(), "error_rate<=0 for class rag missed") {
			t.Errorf("%d shards: the class with a failure should miss its objective:\n%s", count, res.Summary())
		}
	}
}

func TestARunOfOneKindHasNoGroups(t *testing.T) {
	only := planned{Script: sendIndex, Classes: []loadgen.Class{{Name: "only", SLO: "p99_ttft<=1ns"}}}
	res, file := throughFile(t, runValid(t, loadgen.Config{URL: newStub(t, nil).URL, Workload: only}))
	if gjson.GetBytes(file, "loadgen.groups").Exists() || len(res.SLO) != 1 || res.SLO[0].Held || res.SLO[0].Value == nil {
		t.Errorf("got the groups %v and the verdicts %v", res.Groups, res.SLO)
	}
}

func TestEachClassHasItsOwnAPIAndModel(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]bool{}
	server := simulate(t, sim.Options{Speed: math.Inf(1), OnRequest: func(r sim.Request) {
		mu.Lock()
		defer mu.Unlock()
		if body := gjson.ParseBytes(r.Body); r.Generates {
			seen[fmt.Sprint(body.Get("model"), " ", body.Get("messages").Exists())] = true
		}
	}})
	cfg := loadgen.Config{URL: server.URL, Workload: mixed(loadgen.Class{API: loadgen.Chat}, loadgen.Class{Model: "adapter"})}
	if _, err := loadgen.Run(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), `class "rag": the server has no model "adapter"`) || len(seen) > 0 {
		t.Fatalf("got %v after sending %v, want a refusal before any load", err, seen)
	}
	cfg.AnyModel = true
	runValid(t, cfg)
	if want := map[string]bool{"sim true": true, "adapter false": true}; !maps.Equal(seen, want) {
		t.Errorf("the server saw %v, want %v", seen, want)
	}
}

func TestAnOverloadedStageIsNamed(t *testing.T) {
	t.Parallel()
	res := runValid(t, loadgen.Config{
		URL: newStub(t, takes(50*time.Millisecond)).URL, Workload: indexed, Concurrency: 1, Burstiness: math.Inf(1), SLO: "p99_ttft<=1h",
		Stages: []loadgen.Stage{{Name: "calm", Duration: time.Second, Rate: 2}, {Name: "peak", Duration: 3 * time.Second, Rate: 50}},
	})
	if summary := res.Summary(); !strings.Contains(summary, `OVERLOADED: in stage "peak"`) || strings.Contains(summary, `"calm"`) || res.SLO[0].Held {
		t.Error(summary)
	}
}

func TestBadClassesAndURLsAreRefused(t *testing.T) {
	good := newStub(t, nil).URL
	dead := simulate(t, sim.Options{})
	dead.Close()
	for want, cfg := range map[string]loadgen.Config{
		"a name of its own":         {Workload: planned{Script: sendIndex, Classes: []loadgen.Class{{}}}},
		"no ClassOf":                {Workload: planned{Script: sendIndex, Classes: []loadgen.Class{{Name: "a"}, {Name: "b"}}}},
		`class "rag": SLO`:          {Workload: mixed(loadgen.Class{}, loadgen.Class{SLO: "fast"})},
		`class "chat": unknown API`: {Workload: mixed(loadgen.Class{API: "talk"}, loadgen.Class{})},
		"URLs is empty":             {Workload: indexed, OtherURLs: []string{""}},
		"the limit is 64":           {Workload: indexed, OtherURLs: slices.Repeat([]string{good}, 64)},
		"cannot reach " + dead.URL:  {Workload: indexed, OtherURLs: []string{strings.Replace(dead.URL, "//", "//user:hunter22@", 1)}},
	} {
		cfg.URL = good
		if _, err := loadgen.Run(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter22") {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestThinkingAtTheEndIsPartOfTheRun(t *testing.T) {
	t.Parallel()
	thinker := planned{Script: func(ctx context.Context, s *loadgen.Session) error {
		err := sendIndex(ctx, s)
		s.Pause(time.Hour)
		return err
	}}
	res := runValid(t, loadgen.Config{URL: newStub(t, nil).URL, Workload: thinker, Concurrency: 2, Duration: 2 * time.Second})
	if res.Completed != 2 || res.Duration < time.Second {
		t.Errorf("%d requests in %v, want 2 in about 2s", res.Completed, res.Duration)
	}
}
