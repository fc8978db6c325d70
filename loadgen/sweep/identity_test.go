package sweep

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func TestResumeKnowsATokenizerByItsVocabulary(t *testing.T) {
	b := newBench(t)
	original, err := os.ReadFile(filepath.Join(fixture.Tokenizer(t), "tokenizer.json"))
	if err != nil {
		t.Fatal(err)
	}
	gridWith := func(content []byte) Config {
		path := filepath.Join(t.TempDir(), "tokenizer.json")
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
		tok, err := tokenizer.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		b.cfg.Workload = loadgen.Synthetic{ISL: 32, OSL: 3, Tokenizer: tok}
		return b.grid(1)
	}
	b.mustRun(gridWith(original), 1)
	b.mustRun(gridWith(original))
	other := bytes.ReplaceAll(original, []byte("endoftext"), []byte("end"))
	if _, err := b.run(gridWith(other)); err == nil || !strings.Contains(err.Error(), "workload.vocabulary") {
		t.Errorf("got %v", err)
	}
}
