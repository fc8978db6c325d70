package loadgen_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

// stubWith starts a stub that has more routes.
func stubWith(t *testing.T, routes map[string]http.HandlerFunc) *stub {
	s, mux := new(stub), http.NewServeMux()
	mux.Handle("/", s.routes())
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestAPointMustFitTheStatedContext(t *testing.T) {
	t.Parallel()
	for _, field := range []string{`"max_model_len":100`, `"context_window":100`, `"meta":{"n_ctx":100}`, `"context_length":100`} {
		server := stubWith(t, map[string]http.HandlerFunc{"/v1/models": answering(200, `{"data":[{"id":"m",`+field+`}]}`)})
		cfg := loadgen.Config{URL: server.URL, Workload: planned{Script: sendIndex, ContextNeeded: 101}, Requests: 1}
		res, err := loadgen.Run(t.Context(), cfg)
		if sent, _ := server.seen(); res != nil || sent != nil || !strings.Contains(fmt.Sprint(err), "101 tokens, but the server's context holds 100") {
			t.Errorf("%s: sent %q, with the error %v", field, sent, err)
		}
		cfg.AnyLength = true
		if !runValid(t, cfg).Warned("exceeds_context") {
			t.Errorf("%s: AnyLength gave no warning", field)
		}
		cfg.Workload = planned{Script: sendIndex, ContextNeeded: 100}
		if runValid(t, cfg).Warned("exceeds_context") {
			t.Errorf("%s: an exact fit drew the warning", field)
		}
	}
	runValid(t, loadgen.Config{URL: newStub(t, nil).URL, Workload: planned{Script: sendIndex, ContextNeeded: 1 << 30}, Requests: 1})
}

func TestResetCacheMakesARepeatedRunCold(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "sglang"} {
		server := loadgentest.NewServer(t, loadgentest.Options{Dialect: dialect})
		cfg := loadgen.Config{URL: server.URL, Workload: loadgen.Synthetic{ISL: 200, OSL: 2}, Requests: 2, Salt: "same"}
		runValid(t, cfg)
		warm := runValid(t, cfg)
		cfg.ResetCache = true
		if cold := runValid(t, cfg); !warm.Warned("prefix_cache_hit") || cold.Warned("prefix_cache_hit") || !cold.Settings.ResetCache {
			t.Errorf("%s: warnings %v, and after a reset %v", dialect, warm.Warnings, cold.Warnings)
		}
	}
}

func TestResetCacheOnEachServer(t *testing.T) {
	t.Parallel()
	type reply struct {
		status int
		body   string
	}
	for name, test := range map[string]struct {
		route   string
		replies []reply // in turn
		shard   int
		calls   []string
		err     string
	}{
		"vLLM holds blocks at first": {
			route: "/reset_prefix_cache", replies: []reply{{200, `{"success": false}`}, {200, `{"success": true}`}},
			calls: []string{"/reset_prefix_cache?v=1", "/reset_prefix_cache?v=1"},
		},
		"SGLang is busy at first": {
			route: "/flush_cache", replies: []reply{{400, "busy"}, {200, "Cache flushed."}},
			calls: []string{"/flush_cache?v=1", "/flush_cache?v=1"},
		},
		"llama.cpp": {
			route: "/slots/", replies: []reply{{200, "{}"}, {200, "{}"}},
			calls: []string{"/slots/0?v=1&action=erase", "/slots/1?v=1&action=erase"},
		},
		"llama.cpp without its flag": {
			route: "/slots/", replies: []reply{{501, `{"error":{"message":"Start it with --slot-save-path"}}`}},
			calls: []string{"/slots/0?v=1&action=erase"}, err: "--slot-save-path",
		},
		"a refusal": {
			route: "/flush_cache", replies: []reply{{403, "admins only"}}, calls: []string{"/flush_cache?v=1"}, err: "403 Forbidden: admins only",
		},
		"a web page at any path": {
			route: "/flush_cache", replies: []reply{{200, "<html>"}}, calls: []string{"/flush_cache?v=1"}, err: "no route",
		},
		"no route":      {route: "/other", err: "VLLM_SERVER_DEV_MODE=1"},
		"a later shard": {route: "/flush_cache", shard: 1},
	} {
		var mu sync.Mutex
		var calls []string
		server := stubWith(t, map[string]http.HandlerFunc{
			"GET /props": answering(200, map[string]string{"/slots/": `{"total_slots":2}`}[test.route]),
			"POST " + test.route: func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				next := test.replies[len(calls)]
				calls = append(calls, r.URL.String())
				answering(next.status, next.body)(w, r)
			},
		})
		_, err := loadgen.Run(t.Context(), loadgen.Config{
			URL: server.URL + "?v=1", Workload: indexed, Concurrency: 2, Requests: 2, ResetCache: true,
			Shard: loadgen.Shard{Index: test.shard, Count: 2}, Salt: "s",
		})
		sent, _ := server.seen()
		mu.Lock()
		if !strings.Contains(fmt.Sprint(err), cmp.Or(test.err, "<nil>")) || (sent == nil) != (err != nil) || !slices.Equal(calls, test.calls) {
			t.Errorf("%s: called %q and sent %q, with the error %v", name, calls, sent, err)
		}
		mu.Unlock()
	}
}

func TestTheIdealHitRateCountsWholeBlocks(t *testing.T) {
	t.Parallel()
	for _, dialect := range []string{"vllm", "sglang", "trtllm", "dynamo"} {
		server := loadgentest.NewServer(t, loadgentest.Options{Dialect: dialect})
		res := runValid(t, loadgen.Config{URL: server.URL, Workload: loadgen.Synthetic{ISL: 100, OSL: 2, PrefixLen: 47}, Requests: 4})
		hits, _ := res.Figure("cache_hit_rate")
		if ideal, _ := res.Figure("ideal_cache_hit_rate"); res.Server.Metrics.BlockSize != 16 || ideal != 3*32/400. || hits != ideal {
			t.Errorf("%s: blocks of %d gave %v hits, and ideally %v", dialect, res.Server.Metrics.BlockSize, hits, ideal)
		}
	}
}

func TestAMetricsPageBehindARedirect(t *testing.T) {
	t.Parallel()
	elsewhere := stubWith(t, map[string]http.HandlerFunc{
		"/metrics/": func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another host was followed") },
	})
	for location, note := range map[string]string{
		"/metrics/": "", "metrics/": "", "http://HOST/metrics/": "", "https://HOST/metrics/": "",
		elsewhere.URL + "/metrics/": "307 to another host", "/metrics": "too many redirects", "": "HTTP 307",
	} {
		server := stubWith(t, map[string]http.HandlerFunc{
			"/metrics": func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Location", strings.Replace(location, "HOST", r.Host, 1))
				w.WriteHeader(http.StatusTemporaryRedirect)
			},
			"/metrics/": func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") == "Bearer the-key" {
					fmt.Fprintln(w, "vllm:num_preemptions_total 3")
				}
			},
		})
		cfg := loadgen.Config{URL: server.URL, APIKey: "the-key", MetricsURLs: []string{server.URL + "/metrics"}, Workload: indexed, Requests: 1}
		m := runValid(t, cfg).Server.Metrics
		if (len(m.URLs) == 1) != (note == "") || !strings.Contains(fmt.Sprint(m.Notes), note) {
			t.Errorf("to %q: read %q, with the notes %q", location, m.URLs, m.Notes)
		}
	}
}

func TestTheServerRendersChatWithoutTheFieldThatSGLangRefuses(t *testing.T) {
	t.Parallel()
	server := loadgentest.NewServer(t, loadgentest.Options{Dialect: "sglang"})
	strict := stubWith(t, map[string]http.HandlerFunc{"POST /{route}": func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if strings.Contains(string(body), "add_generation_prompt") {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		target, _ := url.Parse(server.URL)
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}})
	workload := loadgen.Synthetic{ISL: 64, OSL: 1, Finder: &loadgen.TokenizerFinder{Name: "server"}}
	if _, err := loadgen.Describe(t.Context(), loadgen.Config{URL: strict.URL, API: loadgen.Chat, Workload: workload}); err != nil {
		t.Error(err)
	}
}

func TestTheContextCheckCountsALimitInAnExtraBody(t *testing.T) {
	t.Parallel()
	url := loadgentest.NewServer(t, loadgentest.Options{ContextLength: 100, Speed: math.Inf(1)}).URL
	rows := fixture.Save(t, t.TempDir(), "rows.jsonl", `{"prompt":"a b c"}`)
	varied, _ := traffic.Parse[int]("uniform(20, 30)")
	for name, with := range map[string]func(osl int, limit any) loadgen.Config{
		"generated": func(osl int, limit any) loadgen.Config {
			return loadgen.Config{Workload: loadgen.Synthetic{ISL: 20, OSL: osl}, ExtraBody: map[string]any{"max_tokens": limit}}
		},
		"a dataset, by chat's other name": func(osl int, limit any) loadgen.Config {
			extra := map[string]any{"max_completion_tokens": limit}
			return loadgen.Config{API: loadgen.Chat, Workload: loadgen.Dataset{Path: rows, OSL: osl}, ExtraBody: extra}
		},
		"a mix": func(osl int, limit any) loadgen.Config {
			extra := map[string]any{"max_output_tokens": limit}
			return loadgen.Config{API: loadgen.Responses, Workload: traffic.Mix{{ISL: varied, OSL: traffic.Fixed(osl)}}, ExtraBody: extra}
		},
		"a class with turns": func(osl int, limit any) loadgen.Config {
			extra := map[string]any{"max_tokens": limit}
			return loadgen.Config{Workload: traffic.Mix{{ISL: varied, OSL: traffic.Fixed(osl), Turns: traffic.Fixed(2), ExtraBody: extra}}}
		},
	} {
		long, short := with(4, 1e6), with(500, 4)
		long.URL, long.Requests, short.URL, short.Requests = url, 1, url, 1
		if res, err := loadgen.Run(t.Context(), long); res != nil || !strings.Contains(fmt.Sprint(err), "context holds 100") {
			t.Errorf("%s: a limit beyond the context gave the error %v", name, err)
		}
		if res, err := loadgen.Run(t.Context(), short); err != nil || res.Warned("context_outgrown") {
			t.Errorf("%s: a limit that fits was refused, or ended a conversation: %v", name, err)
		}
	}
}
