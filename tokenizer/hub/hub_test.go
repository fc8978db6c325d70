package hub_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/tokenizer/hub"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

var modelFiles = map[string]string{
	"tokenizer.json": "vocabulary\n", "tokenizer_config.json": "{}", "chat_template.jinja": "template", "model.safetensors": "weights",
}

// A fakeHub serves the same files for every repository and revision.
type fakeHub struct {
	files map[string]string
	mu    sync.Mutex
	paths []string
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	h.paths = append(h.paths, r.URL.EscapedPath())
	h.mu.Unlock()
	w.Header().Set("X-Repo-Commit", commit)
	if strings.HasPrefix(r.URL.Path, "/api/datasets/owner/traces/revision/") {
		fmt.Fprint(w, `{"siblings":[{"rfilename":"data/b c.jsonl"},{"rfilename":"README.md"},{"rfilename":"../outside"}]}`)
		return
	}
	for name, content := range h.files {
		if strings.HasSuffix(r.URL.Path, "/"+name) {
			fmt.Fprint(w, content)
			return
		}
	}
	w.Header().Set("X-Error-Code", "EntryNotFound")
	w.WriteHeader(http.StatusNotFound)
}

func (h *fakeHub) take() (paths []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	paths, h.paths = h.paths, nil
	return paths
}

func serve(t *testing.T, handler http.Handler) hub.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return hub.Client{Cache: t.TempDir(), Endpoint: server.URL + "/"}
}

func filesUnder(dir string) (files []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func mustFind(t *testing.T, client hub.Client, model string) string {
	t.Helper()
	dir, err := client.Tokenizer(t.Context(), model)
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestDownloadsOnlyTheTokenizerAndOnlyOnce(t *testing.T) {
	fake := &fakeHub{files: modelFiles}
	client := serve(t, fake)
	dir := mustFind(t, client, "owner/model")

	repo := filepath.Join(client.Cache, "models--owner--model")
	if want := filepath.Join(repo, "snapshots", commit); dir != want {
		t.Errorf("the folder is %s, want %s", dir, want)
	}
	if got, want := filesUnder(dir), []string{"chat_template.jinja", "tokenizer.json", "tokenizer_config.json"}; !slices.Equal(got, want) {
		t.Errorf("downloaded %v, want %v", got, want)
	}
	wantContent(t, filepath.Join(dir, "tokenizer.json"), "vocabulary\n")
	wantContent(t, filepath.Join(repo, "refs", "main"), commit)
	wantContent(t, filepath.Join(repo, "blobs", "9e26dfeeb6e641a33dae4961196235bdb965b21b"), "{}") // git hash-object
	fake.take()

	client.Complete = true
	if mustFind(t, client, "owner/model") != dir || len(fake.take()) > 0 {
		t.Error("the second call did not use the cache alone")
	}
}

func TestAMirrorMayServeOnlyTheBranch(t *testing.T) {
	mirror := http.NewServeMux()
	mirror.Handle("/owner/model/resolve/main/", &fakeHub{files: modelFiles})
	wantContent(t, filepath.Join(mustFind(t, serve(t, mirror), "owner/model"), "tokenizer.json"), "vocabulary\n")
}

func TestFilesComeFromOneCommitWhenTheBranchMoves(t *testing.T) {
	mirror := http.NewServeMux()
	mirror.Handle("/", &fakeHub{files: modelFiles})
	mirror.HandleFunc("/owner/model/resolve/main/tokenizer.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Repo-Commit", "later")
		fmt.Fprint(w, "another vocabulary")
	})
	wantContent(t, filepath.Join(mustFind(t, serve(t, mirror), "owner/model"), "tokenizer.json"), "vocabulary\n")
}

func TestPartialCache(t *testing.T) {
	fake := &fakeHub{files: modelFiles}
	client := serve(t, fake)
	repo := filepath.Join(client.Cache, "models--owner--model")
	write(t, filepath.Join(repo, "refs", "main"), "0ld\n")
	write(t, filepath.Join(repo, "snapshots", "0ld", "tokenizer.json"), "cached")
	write(t, filepath.Join(repo, "snapshots", "0ld", "tokenizer_config.json"), "{}")

	dir := mustFind(t, client, "owner/model")
	if paths := fake.take(); len(paths) > 0 {
		t.Errorf("a usable copy still led to %v", paths)
	}
	client.Complete = true
	mustFind(t, client, "owner/model")
	wantContent(t, filepath.Join(dir, "chat_template.jinja"), "template")
	wantContent(t, filepath.Join(dir, "tokenizer.json"), "cached")
	wantContent(t, filepath.Join(repo, "refs", "main"), "0ld\n")
}

func TestRevisionAndTiktoken(t *testing.T) {
	fake := &fakeHub{files: map[string]string{"tiktoken.model": "ranks"}}
	client := serve(t, fake)
	wantContent(t, filepath.Join(mustFind(t, client, "owner/model@refs/pr/7"), "tiktoken.model"), "ranks")
	if path := fake.take()[0]; !strings.Contains(path, "/resolve/refs%2Fpr%2F7/") {
		t.Errorf("asked for %s", path)
	}
	client.Offline = true
	if mustFind(t, client, "owner/model@refs/pr/7") != mustFind(t, client, "owner/model@"+commit) {
		t.Error("a revision and its commit are two folders")
	}
	if _, err := client.Tokenizer(t.Context(), "owner/model"); !errors.Is(err, hub.ErrOffline) || len(fake.take()) > 0 {
		t.Errorf("offline, main gave %v", err)
	}
}

func TestMirrorsThatSayLess(t *testing.T) {
	for _, snapshot := range []string{commit, "main"} {
		client := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodHead && snapshot == commit {
				w.Header().Set("X-Repo-Commit", commit)
			}
			fmt.Fprint(w, "{}")
		}))
		dir := mustFind(t, client, "owner/model")
		if client.Offline = true; filepath.Base(dir) != snapshot || mustFind(t, client, "owner/model") != dir {
			t.Errorf("the files are in %s, want snapshot %s", dir, snapshot)
		}
	}
}

func TestFailures(t *testing.T) {
	refuse := func(status int, code string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Error-Code", code)
			w.WriteHeader(status)
		}
	}
	reply := func(name, value, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(name, value)
			fmt.Fprint(w, body)
		}
	}
	for name, test := range map[string]struct {
		handler http.Handler
		is      error
		says    string
	}{
		"gated":         {refuse(401, "GatedRepo"), hub.ErrGated, "set HF_TOKEN"},
		"forbidden":     {refuse(403, ""), hub.ErrGated, "HF_TOKEN"},
		"missing":       {refuse(401, "RepoNotFound"), hub.ErrNotFound, "check the name"},
		"bare 404":      {refuse(404, ""), hub.ErrNotFound, "check the name"},
		"revision":      {refuse(404, "RevisionNotFound"), hub.ErrNotFound, `revision "main"`},
		"overloaded":    {refuse(503, ""), hub.ErrUnreachable, "HTTP 503"},
		"no vocabulary": {&fakeHub{files: map[string]string{"tokenizer_config.json": "{}"}}, hub.ErrNotFound, "no tokenizer.json"},
		"cut short":     {reply("Content-Length", "100", "{"), hub.ErrUnreachable, "unexpected EOF"},
		"too large":     {reply("Content-Length", "999999999999", ""), nil, "limit of 512 MiB"},
		"damaged":       {reply("X-Linked-Etag", strings.Repeat("a", 64), "{}"), nil, "checksum"},
		"login page":    {reply("Content-Type", "text/html", "<html>"), nil, "web page"},
	} {
		t.Run(name, func(t *testing.T) {
			client := serve(t, test.handler)
			_, err := client.Tokenizer(t.Context(), "owner/model")
			if err == nil || test.is != nil && !errors.Is(err, test.is) || !strings.Contains(err.Error(), test.says) {
				t.Fatalf("got %v, want %v with %q", err, test.is, test.says)
			}
			if left := filesUnder(client.Cache); len(left) > 0 && name != "no vocabulary" {
				t.Errorf("the cache was left with %v", left)
			}
		})
	}
}

func TestSilenceEndsTheWait(t *testing.T) {
	for _, midway := range []bool{false, true} {
		client := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if midway {
				fmt.Fprint(w, "{")
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		}))
		client.Timeout = 50 * time.Millisecond
		if _, err := client.Tokenizer(t.Context(), "owner/model"); !errors.Is(err, hub.ErrUnreachable) || !strings.Contains(err.Error(), "no answer for 50ms") {
			t.Errorf("silent midway %v: got %v", midway, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := client.Tokenizer(ctx, "owner/model"); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled: got %v", err)
		}
	}
}

func TestTokenStaysWithTheHub(t *testing.T) {
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "large"+r.Header.Get("Authorization"))
	}))
	defer storage.Close()
	checksum := fmt.Sprintf("%x", sha256.Sum256([]byte("large")))
	client := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/old/"):
			http.Redirect(w, r, "/new/"+r.URL.Path[5:], http.StatusTemporaryRedirect)
		default:
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("X-Linked-Etag", `"`+checksum+`"`)
			http.Redirect(w, r, storage.URL, http.StatusFound) // the same host, on another port
		}
	}))
	client.Token = "secret"
	wantContent(t, filepath.Join(mustFind(t, client, "old/model"), "tokenizer.json"), "large")
	wantContent(t, filepath.Join(client.Cache, "models--old--model", "blobs", checksum), "large")
}

func TestBadNames(t *testing.T) {
	fake := &fakeHub{files: modelFiles}
	client := serve(t, fake)
	for _, name := range []string{"", "a/b/c", "../b", "a/..", "a b", "a/b@", "a/b@../c", "a--b/c", "a/b?c"} {
		if _, err := client.Tokenizer(t.Context(), name); err == nil || len(fake.take()) > 0 {
			t.Errorf("%q was taken for a name", name)
		}
	}
	if _, err := client.DatasetFile(t.Context(), "a/b", "../c"); err == nil {
		t.Error("a file outside the repository was accepted")
	}
}

func TestSharedCache(t *testing.T) {
	client := serve(t, &fakeHub{files: modelFiles})
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			dir, err := client.Tokenizer(t.Context(), "owner/model")
			if err != nil {
				t.Error(err)
			}
			wantContent(t, filepath.Join(dir, "tokenizer.json"), "vocabulary\n")
		})
	}
	all.Wait()
}

func TestDataset(t *testing.T) {
	fake := &fakeHub{files: map[string]string{"data/b c.jsonl": "rows"}}
	client := serve(t, fake)
	if files, err := client.DatasetFiles(t.Context(), "owner/traces"); !slices.Equal(files, []string{"README.md", "data/b c.jsonl"}) {
		t.Fatalf("listed %v, %v", files, err)
	}
	path, err := client.DatasetFile(t.Context(), "owner/traces", "data/b c.jsonl")
	if asked := fake.take()[1]; err != nil || asked != "/datasets/owner/traces/resolve/main/data/b%20c.jsonl" {
		t.Fatalf("asked for %s: %v", asked, err)
	}
	wantContent(t, path, "rows")
	if _, err := client.DatasetFile(t.Context(), "owner/traces", "other"); !errors.Is(err, hub.ErrNotFound) {
		t.Errorf("a missing file gave %v", err)
	}
	client.Offline = true
	if files, err := client.DatasetFiles(t.Context(), "owner/traces"); !slices.Equal(files, []string{"data/b c.jsonl"}) {
		t.Errorf("offline, listed %v, %v", files, err)
	}
}

func TestFromEnv(t *testing.T) {
	home := t.TempDir()
	for _, name := range strings.Fields("HF_HUB_CACHE HUGGINGFACE_HUB_CACHE HF_TOKEN HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HF_ENDPOINT TRANSFORMERS_OFFLINE HF_HOME") {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HUB_OFFLINE", "0")
	t.Setenv("XDG_CACHE_HOME", home)
	check := func(cache, token, endpoint string, offline bool) {
		t.Helper()
		if got := hub.FromEnv(); got.Cache != cache || got.Token != token || got.Endpoint != endpoint || got.Offline != offline {
			t.Errorf("got %+v, want %s, %q, %q, %v", got, cache, token, endpoint, offline)
		}
	}
	check(filepath.Join(home, "huggingface", "hub"), "", "", false)

	t.Setenv("HF_HOME", home)
	write(t, filepath.Join(home, "token"), "saved\r\n")
	check(filepath.Join(home, "hub"), "saved", "", false)

	t.Setenv("HF_HUB_CACHE", "elsewhere")
	t.Setenv("HF_TOKEN", "given")
	t.Setenv("HF_ENDPOINT", "https://mirror.example")
	t.Setenv("HF_HUB_OFFLINE", "True")
	check("elsewhere", "given", "https://mirror.example", true)
}
