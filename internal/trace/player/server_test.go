package player

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/tracetest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var call, subagent = tracetest.Call, tracetest.Subagent

// A seen is a request as the server got it.
type seen struct {
	Prompt      string
	Messages    []struct{ Role, Content string }
	Out         int `json:"max_tokens"`
	Temperature *float64
	Nvext       json.RawMessage

	header            http.Header
	arrived, answered time.Time
}

// text is the prompt as a chat template would join it, with marks that are no words.
func (s *seen) text() string {
	var text strings.Builder
	text.WriteString(s.Prompt)
	for _, m := range s.Messages {
		text.WriteString("<" + m.Role + ">" + m.Content)
	}
	return text.String()
}

func words(text string) int { return strings.Count(text, " ") }

// A recorder is a server that keeps every request.
type recorder struct {
	// refuse, if set, may delay a request, and returns the body of an HTTP 400 or "".
	refuse    func(*seen) string
	interrupt context.CancelFunc // ends the run that is playing

	mu   sync.Mutex
	seen []*seen
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	s := &seen{header: req.Header, arrived: time.Now()}
	if req.Method != http.MethodPost || json.NewDecoder(req.Body).Decode(s) != nil {
		http.NotFound(w, req)
		return
	}
	var refusal string
	if r.refuse != nil {
		refusal = r.refuse(s)
	}
	r.mu.Lock()
	s.answered, r.seen = time.Now(), append(r.seen, s)
	r.mu.Unlock()
	if refusal != "" {
		http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, refusal), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, `data: {"choices":[{"text":"a","delta":{"content":"a"},"finish_reason":"length"}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\ndata: [DONE]\n\n", words(s.text()), s.Out)
}

// play runs a workload against the recorder, and leaves what it saw in order of arrival.
func (r *recorder) play(t *testing.T, w Workload, cfg loadgen.Config) (*loadgen.Result, error) {
	t.Helper()
	server := httptest.NewServer(r)
	defer func() {
		server.Close()
		slices.SortFunc(r.seen, func(a, b *seen) int { return a.arrived.Compare(b.arrived) })
	}()
	cfg.URL, cfg.Model, cfg.NoMetrics, cfg.Salt = server.URL, "m", true, cmp.Or(cfg.Salt, "salt")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r.interrupt = interrupt
	return loadgen.Run(ctx, w.Configure(cfg))
}

func (r *recorder) mustPlay(t *testing.T, w Workload, cfg loadgen.Config) *loadgen.Result {
	t.Helper()
	res, err := r.play(t, w, cfg)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

// outs returns the output lengths asked for, by which tests tell requests apart.
func (r *recorder) outs() (outs []int) {
	for _, s := range r.seen {
		outs = append(outs, s.Out)
	}
	return outs
}

func load(t testing.TB, path string) *Corpus {
	t.Helper()
	corpus, err := Load(t.Context(), path, trace.Format{}, hub.Client{})
	if err != nil {
		t.Fatal(err)
	}
	return corpus
}

func corpusOf(t *testing.T, traces ...tracetest.Trace) *Corpus {
	t.Helper()
	return load(t, tracetest.Write(t, traces...))
}

// sharedWords returns how many words two prompts have in common at their start.
func sharedWords(a, b string) int {
	const stride = 1024
	n, most := 0, min(len(a), len(b))
	for n+stride <= most && a[n:n+stride] == b[n:n+stride] {
		n += stride
	}
	for n < most && a[n] == b[n] {
		n++
	}
	return words(a[:n])
}
