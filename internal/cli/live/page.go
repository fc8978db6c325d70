package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Page serves the figures of one run after another to Prometheus.
type Page struct {
	URL    string
	server http.Server

	mu      sync.Mutex
	cfg     *loadgen.Config // nil between runs
	now     loadgen.Progress
	earlier loadgen.Result // the counts of the runs that have ended, so that no counter falls
}

// ParseAddress reads PORT, :PORT or HOST:PORT. Without a host, it means loopback.
func ParseAddress(text string) (string, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, _ := net.SplitHostPort(text)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("give a port up to 65535 or HOST:PORT, such as 9090 or 0.0.0.0:9090")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// Listen serves a page until it is closed.
func Listen(address string) (*Page, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	p := &Page{URL: "http://" + listener.Addr().String() + "/metrics"}
	p.earlier.Errors = map[loadgen.ErrorKind]loadgen.ErrorCount{}
	p.server.ReadTimeout, p.server.IdleTimeout = 10*time.Second, 5*time.Minute
	p.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = io.WriteString(w, p.text()) // the reader may have gone
	})
	go p.server.Serve(listener) //nolint:errcheck // it ends when the page is closed
	return p, nil
}

// Close frees the port.
func (p *Page) Close() { p.server.Close() }

// Run is loadgen.Run with its progress on the page too. cfg must have an OnProgress.
func (p *Page) Run(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
	show := cfg.OnProgress
	cfg.OnProgress = func(now loadgen.Progress) {
		p.mu.Lock()
		p.cfg, p.now = &cfg, now
		p.mu.Unlock()
		show(now)
	}
	res, err := loadgen.Run(ctx, cfg)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cfg, p.now = nil, loadgen.Progress{}
	if res != nil {
		p.earlier.Completed += res.Completed
		p.earlier.Failed += res.Failed
		addErrors(p.earlier.Errors, res.Errors)
	}
	return res, err
}

func addErrors(to, from map[loadgen.ErrorKind]loadgen.ErrorCount) {
	for kind, seen := range from {
		to[kind] = loadgen.ErrorCount{Count: to[kind].Count + seen.Count}
	}
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// text leaves out a figure that is not known, since a zero would be a measurement.
func (p *Page) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var page strings.Builder
	family := func(name, kind, help string) {
		fmt.Fprintf(&page, "# HELP loadgen_%s %s\n# TYPE loadgen_%[1]s %[3]s\n", name, help, kind)
	}
	gauge := func(name, help string, value *float64) {
		if value != nil && p.cfg != nil {
			family(name, "gauge", help)
			fmt.Fprintf(&page, "loadgen_%s %g\n", name, *value)
		}
	}
	now, cfg, failed := p.now, cmp.Or(p.cfg, new(loadgen.Config)), maps.Clone(p.earlier.Errors)
	addErrors(failed, errorsOf(now))

	family("requests_completed_total", "counter", "Measured requests that completed, over all points.")
	fmt.Fprintln(&page, "loadgen_requests_completed_total", p.earlier.Completed+now.Completed)
	family("requests_failed_total", "counter", "Measured requests that failed, over all points.")
	fmt.Fprintln(&page, "loadgen_requests_failed_total", p.earlier.Failed+now.Failed)
	family("errors_total", "counter", "Those failures, by kind.")
	for _, kind := range slices.Sorted(maps.Keys(failed)) {
		fmt.Fprintf(&page, "loadgen_errors_total{kind=%q} %d\n", kind, failed[kind].Count)
	}
	phase := "idle"
	if now.Measuring {
		phase = "measuring"
	} else if p.cfg != nil {
		phase = "warmup"
	}
	family("state", "gauge", "Always 1. Its labels are the phase and the stage.")
	fmt.Fprintf(&page, "loadgen_state{phase=%q,stage=\"%s\"} 1\n", phase, labelEscaper.Replace(strings.ToValidUTF8(now.Stage, "\uFFFD")))

	gauge("point_concurrency", "The concurrency that the point was given.", known(float64(cfg.Concurrency)))
	gauge("point_rate", "The arrivals per second that the point was given.", known(cfg.Rate))
	gauge("elapsed_seconds", "Time since measuring started.", known(now.Elapsed.Seconds()))
	gauge("remaining_seconds", "The estimated time to the point's end.", known(now.Left.Seconds()))
	gauge("tokens_per_second", "Output, or the input of batches, over the last three seconds.", &now.TokensPerSecond)
	gauge("ttft_seconds", "The median time to first token over the last three seconds.", known(now.RecentTTFT.Seconds()))
	gauge("tpot_seconds", "The mean time per output token over the last three seconds.", known(now.RecentTPOT.Seconds()))
	gauge("e2el_seconds", "The median time to a reply that is not streamed, over the last three seconds.", known(now.RecentE2EL.Seconds()))
	gauge("requests_open", "Requests in flight.", new(float64(now.Open)))
	gauge("requests_unanswered", "Open requests that have had no token.", new(float64(now.Unanswered)))
	gauge("requests_waiting", "Arrivals that are due and have not been sent.", new(float64(now.Waiting)))
	gauge("server_requests_running", "Requests in the server's batch.", now.Server.Running)
	gauge("server_requests_queued", "Requests in the server's queue.", now.Server.Queued)
	gauge("server_kv_cache_usage_ratio", "The share of the server's KV cache in use.", now.Server.KVUsage)
	return page.String()
}

func known(value float64) *float64 {
	if value == 0 {
		return nil
	}
	return &value
}
