package endtoend

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

func TestExamples(t *testing.T) {
	install(t, "./examples/basic", "./examples/conversation", "./examples/mix")
	url := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL
	for want, command := range map[string][]string{
		"64 requests":    {"basic", "-url", url, "-tokenizer", fixture.Tokenizer(t), "-objective", "p99_ttft<1m"},
		"64 turns":       {"conversation", "-url", url},
		"for class chat": {"mix", "-url", url, "-stage", "1s"},
	} {
		if got := run(t, t.TempDir(), command[0], command[1:]...); !strings.Contains(got, want) {
			t.Errorf("%s printed %q, want %q", command[0], got, want)
		}
	}
}

func TestExamplesWorkInAModuleOfTheirOwn(t *testing.T) {
	root := fixture.Root(t)
	for example, want := range map[string]string{"gate": "TTFT", "replay": "completed"} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(root, "examples", example))); err != nil {
			t.Fatal(err)
		}
		// With the project's own requirements and sums, the copy builds without a network.
		for _, name := range []string{"go.mod", "go.sum"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(readFile(t, root, name)), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		library := strings.TrimSuffix(packagePrefix, "/")
		run(t, dir, "go", "mod", "edit", "-module", "example.com/"+example, "-require", library+"@v0.0.0", "-replace", library+"="+root)
		if got := run(t, dir, "go", "run", "."); !strings.Contains(got, want) {
			t.Errorf("%s printed %q, want %q", example, got, want)
		}
		if lines := strings.Count(readFile(t, dir, "main.go"), "\n"); lines >= 80 {
			t.Errorf("%s has %d lines, want under 80", example, lines)
		}
	}
}
