package player

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

func mooncake(t *testing.T, rows string) *Corpus {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace.jsonl")
	if err := os.WriteFile(path, []byte(rows), 0o600); err != nil {
		t.Fatal(err)
	}
	return load(t, path)
}

func TestMooncakeIsOpenLoop(t *testing.T) {
	corpus := mooncake(t, `
		{"timestamp": 1000, "input_length": 1100, "output_length": 1, "hash_ids": [0, 1, 2]}
		{"timestamp": 1500, "input_length": 1500, "output_length": 2, "hash_ids": [0, 1, 3]}`)
	second := make(chan struct{})
	server := recorder{refuse: func(s *seen) string {
		if s.Out == 2 {
			close(second)
		}
		<-second
		return ""
	}}
	var started time.Time
	res := server.mustPlay(t, Workload{Corpus: corpus, Speed: 10}, loadgen.Config{OnStart: func() { started = time.Now() }})
	a, b := server.seen[0], server.seen[1]
	if shared := sharedWords(a.Prompt, b.Prompt); shared < 1024 || shared > 1026 || res.InputTokens != 2600 || res.Tokens.IdealCached != 1024 {
		t.Errorf("%d tokens shared, %d sent, %d ideal hits", shared, res.InputTokens, res.Tokens.IdealCached)
	}
	if after := b.arrived.Sub(started); after < 50*time.Millisecond {
		t.Errorf("the second request came after %v", after)
	}
}

func TestMooncakeSessionsTakeTurns(t *testing.T) {
	corpus := mooncake(t, `
		{"session_id": "s", "text_input": "say \"hi\"", "output_length": 1}
		{"session_id": "s", "delay": 40, "messages": [{"role": "system", "content": "x"}], "tools": [], "output_length": 2}`)
	var server recorder
	server.mustPlay(t, Workload{Corpus: corpus}, loadgen.Config{})
	a, b := server.seen[0], server.seen[1]
	if a.text() != `<user>say "hi"` || b.text() != "<system>x" || b.arrived.Sub(a.answered) < 40*time.Millisecond {
		t.Errorf("%s, and %v later %s", a.text(), b.arrived.Sub(a.answered), b.text())
	}
}

func TestLoadFromTheHub(t *testing.T) {
	commit := strings.Repeat("a", 40)
	var fetched []string
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Repo-Commit", commit)
		if strings.HasPrefix(r.URL.Path, "/api/datasets/lab/traces") {
			fmt.Fprintf(w, `{"sha":%q,"siblings":[{"rfilename":"README.md"},{"rfilename":"stats.json"},{"rfilename":"traces.jsonl"}]}`, commit)
			return
		}
		fetched = append(fetched, filepath.Base(r.URL.Path))
		fmt.Fprint(w, `{"id":"t","block_size":64,"requests":[{"type":"n","t":0,"in":1,"out":1}]}`)
	}))
	defer mirror.Close()
	corpus, err := Load(t.Context(), "lab/traces", trace.Format{}, hub.Client{Endpoint: mirror.URL, Cache: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if corpus.Dataset != "lab/traces" || len(corpus.Traces) != 1 || !slices.Equal(slices.Compact(fetched), []string{"traces.jsonl"}) {
		t.Errorf("%v from %s, after fetching %v", corpus, corpus.Dataset, fetched)
	}
}

func TestLoadFromAMirrorThatListsNothing(t *testing.T) {
	routes := http.NewServeMux()
	routes.HandleFunc("/datasets/lab/traces/resolve/main/traces.jsonl", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"id":"t","block_size":64,"requests":[{"type":"n","t":0,"in":1,"out":1}]}`)
	})
	mirror := httptest.NewServer(routes)
	defer mirror.Close()
	client := hub.Client{Endpoint: mirror.URL, Cache: t.TempDir()}
	if corpus, err := Load(t.Context(), "lab/traces", trace.Format{}, client); err != nil || len(corpus.Traces) != 1 {
		t.Errorf("got %v, %v", corpus, err)
	}
	if _, err := Load(t.Context(), "lab/other", trace.Format{}, client); !errors.Is(err, hub.ErrNotFound) {
		t.Errorf("got %v for a missing dataset", err)
	}
}
