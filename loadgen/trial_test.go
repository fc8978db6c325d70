package loadgen_test

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// The tests built on trial hold on a busy machine. They assert counts, identities between
// figures, and lower bounds on time, which hold because the simulator is never early.

// A trial is one run against a simulator of its own.
type trial struct {
	server sim.Options    // unpaced, unless it has a Timing
	config loadgen.Config // by default, four requests of wordy{20, 16}; with a URL, no simulator is started
}

// An outcome is all that a trial gave.
type outcome struct {
	*loadgen.Result
	t       *testing.T
	err     error
	records []loadgen.Record
	server  *sim.Server
}

// try runs the trial, which may fail to start.
func (tr trial) try(t *testing.T) outcome {
	t.Helper()
	o, cfg := outcome{t: t}, tr.config
	if cfg.URL == "" {
		o.server = simulate(t, tr.server)
		cfg.URL = o.server.URL
	}
	if cfg.Workload == nil {
		cfg.Workload = wordy{20, 16}
	}
	cfg.Requests = cmp.Or(cfg.Requests, 4)
	cfg.OnRecord = func(r loadgen.Record) { o.records = append(o.records, r) }
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // a hang fails this test, not the whole binary
	defer cancel()
	o.Result, o.err = loadgen.Run(ctx, cfg)
	return o
}

// run is try for a trial that must give a result, valid or not.
func (tr trial) run(t *testing.T) outcome {
	t.Helper()
	o := tr.try(t)
	if o.Result == nil {
		t.Fatalf("no result: %v", o.err)
	}
	return o
}

func simulate(t *testing.T, opts sim.Options) *sim.Server {
	t.Helper()
	opts.Unpaced = opts.Timing == sim.Timing{}
	server, err := sim.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// is checks a value by its printed form.
func (o outcome) is(what string, got, want any) {
	o.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		o.t.Errorf("%s: got %v, want %v (errors %v, warnings %v)", what, got, want, o.Errors, o.Warnings)
	}
}

func (o outcome) atLeast(what string, got, least time.Duration) {
	o.t.Helper()
	if got < least {
		o.t.Errorf("%s: got %v, want at least %v", what, got, least)
	}
}

// figure returns a figure, or "absent".
func (o outcome) figure(name string) string {
	if value, ok := o.Figure(name); ok {
		return fmt.Sprintf("%.3g", value)
	}
	return "absent"
}

// doubts returns the codes of the warnings that are about the server's replies.
func (o outcome) doubts() (codes []string) {
	for _, warning := range o.Warnings {
		if warning.Code != "simulated" && warning.Code != "client_bound" && warning.Code != "no_tokenizer" {
			codes = append(codes, warning.Code)
		}
	}
	return codes
}

// onBothReadPaths runs a test with the built-in dialler, and with a custom one, whose
// connections are each read by a goroutine.
func onBothReadPaths(t *testing.T, name string, tr trial, test func(*testing.T, trial)) {
	t.Helper()
	t.Run(name+"/built-in", func(t *testing.T) { test(t, tr) })
	tr.config.Dial = new(net.Dialer).DialContext
	t.Run(name+"/dialled", func(t *testing.T) { test(t, tr) })
}

// wordy sends prompts of so many words, no two with the same start.
type wordy struct{ input, output int }

func (w wordy) Prepare(context.Context, loadgen.Setup) (loadgen.Plan, error) {
	rest := strings.Repeat(" word", w.input-1)
	return loadgen.Plan{Script: func(ctx context.Context, s *loadgen.Session) error {
		prompt := loadgen.Text{fmt.Sprintf("%t-%d", s.Warmup(), s.Index()), rest}
		_, err := s.Do(ctx, loadgen.Request{Prompt: prompt, InputTokens: w.input, OutputTokens: w.output})
		return err
	}}, nil
}

// scripted starts a server for replies that the simulator does not give, and returns its URL.
func scripted(t *testing.T, generate http.HandlerFunc) string {
	t.Helper()
	routes := http.NewServeMux()
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"id":"m"}]}`) })
	routes.HandleFunc("POST /v1/", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		generate(w, r)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

// streaming answers with these events.
func streaming(events ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			fmt.Fprintf(w, "data: %s\n\n", event)
			w.(http.Flusher).Flush()
		}
	}
}
