//go:build integration

package tokenizer_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

var families = []string{
	"cl100k", "deepseek-v4", "gpt-oss", "kimi-k2", "metaspace-derived",
	"minimax-rebuilt", "mistral-nemo", "phi3", "qwen3", "qwen3.5-derived",
}

var loaded sync.Map

// family returns a real tokenizer, loaded once for all tests.
func family(t testing.TB, name string) *tokenizer.Tokenizer {
	t.Helper()
	tok, ok := loaded.Load(name)
	if !ok {
		tok = load(t, fixture.Shared(t, "data", "tokenizers", name))
		loaded.Store(name, tok)
	}
	return tok.(*tokenizer.Tokenizer)
}

type vector struct {
	Text string
	IDs  []int
}

func TestIntegrationVectors(t *testing.T) {
	for _, name := range families {
		t.Run(name, func(t *testing.T) {
			tok := family(t, name)
			for line := range strings.Lines(readFile(t, fixture.Shared(t, "data", "tokenizers", name, "vectors.jsonl"))) {
				want := unmarshal[vector](t, line)
				if got := tok.Encode(want.Text); !slices.Equal(got, want.IDs) {
					t.Errorf("Encode(%+q)\n got %v\nwant %v", want.Text, got, want.IDs)
				}
			}
		})
	}
}

type templateCases struct {
	Now     string
	Context map[string]any
	Cases   []struct {
		vector
		Messages []tokenizer.Message
		Kwargs   map[string]any
	}
}

func TestIntegrationTemplates(t *testing.T) {
	root := fixture.Shared(t, "data", "tokenizers")
	own, _ := filepath.Glob(filepath.Join(root, "*", "template.json"))
	loose, _ := filepath.Glob(filepath.Join(root, "templates", "*.json"))
	if len(own) == 0 || len(loose) == 0 {
		t.Fatalf("no template cases in %s", root)
	}
	for _, path := range own {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) { checkTemplate(t, family(t, name), path, "") })
	}
	for _, path := range loose {
		t.Run(filepath.Base(path), func(t *testing.T) {
			checkTemplate(t, load(t, fixture.Tokenizer(t)), path, readFile(t, strings.TrimSuffix(path, "json")+"jinja"))
		})
	}
}

// checkTemplate renders the cases in path with source or, if that is empty, with tok's own
// template and special tokens.
func checkTemplate(t *testing.T, tok *tokenizer.Tokenizer, path, source string) {
	file := unmarshal[templateCases](t, readFile(t, path))
	now, err := time.Parse("2006-01-02T15:04:05", file.Now)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range file.Cases {
		if source != "" {
			maps.Copy(want.Kwargs, file.Context)
		}
		got, err := tok.Chat(want.Messages, tokenizer.ChatOptions{Args: want.Kwargs, Template: source, Now: now})
		if err != nil || got != want.Text {
			t.Errorf("case %d: %v\n got %q\nwant %q", i, err, got, want.Text)
		}
		if ids := tok.Encode(got); source == "" && !slices.Equal(ids, want.IDs) {
			t.Errorf("case %d:\n got %v\nwant %v", i, ids, want.IDs)
		}
	}
}
