package loadgen_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/goloadgen/go-loadgen/loadgen"
)

// A stub is a server whose timing a test decides request by request, so that the test
// can assert on order instead of on the clock.
type stub struct {
	URL string
	// before runs ahead of each reply, and may block. A status other than 200 fails the request.
	before func(ctx context.Context, prompt string) (status int)

	mu         sync.Mutex
	prompts    []string
	open, peak int
}

func newStub(t *testing.T, before func(ctx context.Context, prompt string) int) *stub {
	s := &stub{before: before}
	server := httptest.NewServer(s.routes())
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *stub) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"id":"stub"}]}`) })
	mux.HandleFunc("POST /v1/completions", s.complete)
	return mux
}

func (s *stub) complete(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Prompt    string `json:"prompt"`
		MaxTokens int    `json:"max_tokens"`
	}
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &req)
	s.mu.Lock()
	s.prompts = append(s.prompts, req.Prompt)
	s.open++
	s.peak = max(s.peak, s.open)
	s.mu.Unlock()

	status := http.StatusOK
	if s.before != nil {
		status = s.before(r.Context(), req.Prompt)
	}
	s.mu.Lock()
	s.open--
	s.mu.Unlock()
	if status != http.StatusOK {
		http.Error(w, `{"error":{"message":"the stub says no"}}`, status)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for range req.MaxTokens {
		fmt.Fprint(w, `data: {"choices":[{"text":"a"}]}`+"\n\n")
		w.(http.Flusher).Flush()
	}
	fmt.Fprintf(w, `data: {"choices":[],"usage":{"prompt_tokens":2,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", req.MaxTokens)
}

// seen returns the prompts in order of arrival, and the most that were open at once.
func (s *stub) seen() (prompts []string, peak int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.prompts), s.peak
}

// planned is a workload that is its own plan.
type planned loadgen.Plan

func (p planned) Prepare(context.Context, loadgen.Setup) (loadgen.Plan, error) {
	return loadgen.Plan(p), nil
}

// sendIndex sends "m 0", "m 1" and so on, or "w 0" in warm-up.
func sendIndex(ctx context.Context, s *loadgen.Session) error {
	phase := "m"
	if s.Warmup() {
		phase = "w"
	}
	return send(ctx, s, fmt.Sprint(phase, " ", s.Index()))
}

func send(ctx context.Context, s *loadgen.Session, prompt string) error {
	_, err := s.Do(ctx, loadgen.Request{Prompt: loadgen.Text{prompt}, InputTokens: 2, OutputTokens: 3 + s.Index()%4})
	return err
}

var indexed = planned{Script: sendIndex}

func runValid(t *testing.T, cfg loadgen.Config) *loadgen.Result {
	t.Helper()
	res, err := loadgen.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return res
}
