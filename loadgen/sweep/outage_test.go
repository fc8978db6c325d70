package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A trouble answers the nth request of a run in place of the server, and reports whether it did.
type trouble func(w http.ResponseWriter, n int64, unhealthy *atomic.Bool) bool

func hangUpAt(at int64) trouble {
	return func(w http.ResponseWriter, n int64, _ *atomic.Bool) bool {
		if n != at {
			return false
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

func refuseAt(at int64, status int, failHealth bool) trouble {
	return func(w http.ResponseWriter, n int64, unhealthy *atomic.Bool) bool {
		if n == at {
			unhealthy.Store(failHealth)
			w.WriteHeader(status)
		}
		return n == at
	}
}

// serveTroubled serves a server that has trouble in the first few runs at concurrency 4.
// If it recovers, it does so once a health check has failed.
func (b *bench) serveTroubled(trouble trouble, runs int, recovers bool) {
	var requests atomic.Int64
	var troubled, unhealthy atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch {
		case r.Method == http.MethodGet && unhealthy.Load():
			unhealthy.Store(!recovers)
			w.WriteHeader(http.StatusBadGateway)
		case r.Method == http.MethodGet:
			fmt.Fprint(w, `{"data":[{"id":"m"}]}`)
		case !troubled.Load() || !trouble(w, requests.Add(1), &unhealthy):
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, `data: {"choices":[{"text":"a","finish_reason":"length"}]}`+"\n\ndata: [DONE]\n\n")
		}
	}))
	b.Cleanup(server.Close)
	b.cfg.URL = server.URL
	measure := b.opts.Measure
	b.opts.Measure = func(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
		requests.Store(0)
		troubled.Store(cfg.Concurrency == 4 && runs > 0)
		if troubled.Load() {
			runs--
		}
		return measure(ctx, cfg)
	}
}

// search returns the answer in search.json, and how often concurrency 4 was measured.
func (b *bench) search() (answer string, runsAt4 int, err error) {
	b.runs, b.opts.SLO = nil, "p99_ttft<=1h"
	_, err = Search(b.Context(), b.grid(3, 5))
	for _, cfg := range b.runs {
		if cfg.Concurrency == 4 {
			runsAt4++
		}
	}
	saved, _ := os.ReadFile(filepath.Join(b.opts.Dir, "search.json"))
	return gjson.GetBytes(saved, "[best_concurrency,lowest_failing_concurrency,complete]").Raw, runsAt4, err
}

func TestSearchTellsAnOutageFromALimit(t *testing.T) {
	const top, limited, stopped = "[5,null,true]", "[3,4,true]", "[null,null,false]"
	const warmingUp, last = 1, 12
	for _, c := range []struct {
		name         string
		trouble      trouble
		troubledRuns int
		want         string
		wantRuns     int
	}{
		{"a lost connection", hangUpAt(last), 1, top, 2},
		{"a lost connection in warm-up", hangUpAt(warmingUp), 1, top, 2},
		{"a gateway without its server", refuseAt(last, 502, true), 1, top, 2},
		{"a gateway without its server in warm-up", refuseAt(warmingUp, 503, true), 1, top, 2},
		{"a server that never returns", refuseAt(last, 502, true), 1, stopped, 1},
		{"a second fall", hangUpAt(last), 2, limited, 2},
		{"a rate limit", refuseAt(last, 429, false), 1, limited, 1},
		{"a healthy server that sheds load", refuseAt(last, 503, false), 1, limited, 1},
	} {
		for _, allowed := range []float64{0, 1} {
			t.Run(fmt.Sprint(c.name, " at an error rate of ", allowed), func(t *testing.T) {
				b := newBench(t)
				b.cfg.DrainWarmup = true // so that the last request to arrive is a measured one
				b.cfg.MaxErrorRate, b.opts.ReadyTimeout = allowed, time.Minute
				if c.want == stopped {
					b.opts.ReadyTimeout = time.Millisecond
				}
				b.serveTroubled(c.trouble, c.troubledRuns, c.want != stopped)
				got, runs, err := b.search()
				if got != c.want || runs != c.wantRuns || errors.Is(err, ErrDown) != (c.want == stopped) {
					t.Errorf("got %s after %d runs, want %s after %d; error: %v", got, runs, c.want, c.wantRuns, err)
				}
			})
		}
	}
}

func TestSearchReusesNoPointThatAnOutageMayHaveSpoilt(t *testing.T) {
	runsAfter := map[string]int{"HTTP 502 Bad Gateway": 1, "HTTP 429 Too Many Requests": 0, "refused": 1}
	for example, wantRuns := range runsAfter {
		b := newBench(t)
		b.cfg.MaxErrorRate = 1
		b.tamper = func(res *loadgen.Result) error {
			kind := loadgen.KindDial
			if strings.HasPrefix(example, "HTTP") {
				kind = loadgen.KindHTTPStatus
			}
			res.Failed, res.Errors = 1, map[loadgen.ErrorKind]loadgen.ErrorCount{kind: {Count: 1, Example: example}}
			return nil
		}
		b.mustRun(b.grid(4), 4)
		b.tamper = nil
		if got, runs, err := b.search(); runs != wantRuns || err != nil {
			t.Errorf("%s: got %s after %d runs, want %d; error: %v", example, got, runs, wantRuns, err)
		}
	}
}
