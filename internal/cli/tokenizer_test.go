package cli

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func TestTokenizerFlag(t *testing.T) {
	dir := fixture.Tokenizer(t)
	hub := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/owner/gated/"):
			w.Header().Set("X-Error-Code", "GatedRepo")
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasPrefix(r.URL.Path, "/owner/base/") && !strings.HasSuffix(r.URL.Path, "/tokenizer.json"):
			w.WriteHeader(http.StatusNotFound)
		case strings.HasPrefix(r.URL.Path, "/owner/"):
			http.ServeFile(w, r, filepath.Join(dir, filepath.Base(r.URL.Path)))
		default:
			t.Errorf("the hub was asked for %s", r.URL)
		}
	}))
	defer hub.Close()
	for name, value := range map[string]string{"HF_ENDPOINT": hub.URL, "HF_HUB_CACHE": t.TempDir(), "HF_HUB_OFFLINE": "0", "HF_TOKEN": "test"} {
		t.Setenv(name, value)
	}
	template := filepath.Join(t.TempDir(), "template.jinja")
	if err := os.WriteFile(template, []byte("{{ mark }}\n{{ messages[0].content }}"), 0o644); err != nil {
		t.Fatal(err)
	}

	for _, test := range []struct {
		args   []string
		status int
		says   string
	}{
		{[]string{"--tokenizer", dir, "--chat-template"}, exitOK, "<|im_start|>user"},
		{[]string{"--tokenizer", "owner/model", "--chat-template"}, exitOK, "<|im_start|>user"},
		{[]string{"--model", "owner/model", "--chat-template"}, exitOK, "<|im_start|>user"},
		{[]string{"--model", dir, "--chat-template"}, exitOK, "<|im_start|>user"},
		{[]string{"--model", "alias"}, exitOK, "no_tokenizer"},
		{[]string{"--model", "owner/gated"}, exitOK, "owner/gated is gated"},
		{[]string{"--model", "owner/base", "--api", "chat"}, exitOK, "no chat template"},
		{[]string{"--tokenizer", "owner/gated"}, exitUsage, "owner/gated is gated"},
		{[]string{"--tokenizer", "owner/base", "--chat-template"}, exitUsage, "--chat-template-file"},
		{[]string{"--tokenizer", "owner/base", "--chat-template-file", template, "--chat-template-kwargs", `{"mark": "Q:"}`}, exitOK, `"Q:\n`},
		{[]string{"--tokenizer", dir, "--api", "chat", "--isl", "4"}, exitUsage, "the chat template takes"},
	} {
		var output bytes.Buffer
		status := execute(t.Context(), append([]string{"prompts", "--isl", "40", "--requests", "1"}, test.args...), &output, &output)
		if status != test.status || !strings.Contains(output.String(), test.says) {
			t.Errorf("%v: exit status %d, want %d and %q:\n%s", test.args, status, test.status, test.says, &output)
		}
	}
}
