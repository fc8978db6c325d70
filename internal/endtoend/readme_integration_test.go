//go:build integration

package endtoend

import (
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

const (
	module    = "github.com/goloadgen/go-loadgen"
	readmeURL = "http://127.0.0.1:8000"
)

// codeBlocks returns the README's blocks in one language, aimed at url.
func codeBlocks(t *testing.T, language, url string) (blocks []string) {
	readme := strings.ReplaceAll(readFile(t, fixture.Root(t), "README.md"), readmeURL, url)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(readme, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// cloneRepository makes dir/go-loadgen a repository with one commit: the files as they are now.
func cloneRepository(t *testing.T, dir string) string {
	clone := filepath.Join(dir, "go-loadgen")
	run(t, fixture.Root(t), "bash", "-c", `
		set -eo pipefail
		mkdir "$0"
		git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -T - -c | tar -C "$0" -x
		cd "$0" && git init -q -b main && git add -A
		git -c user.name=test -c user.email=test@example.com commit -qm "The files under test"`, clone)
	return clone
}

// newModule makes dir/mine a module whose program is the README's, with a real tokenizer.
func newModule(t *testing.T, dir, url string) string {
	mine := filepath.Join(dir, "mine")
	program := `package main

import (
	"context"
	"fmt"
	"log"

	"` + module + `/loadgen"
	"` + module + `/tokenizer"
)

func main() {
	ctx := context.Background()
` + codeBlocks(t, "go", url)[0] + "}\n"
	if err := os.CopyFS(filepath.Join(mine, "Qwen3-8B"), os.DirFS(fixture.Shared(t, "data", "tokenizers", "qwen3"))); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(mine, "main.go"), []byte(program), 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, mine, "go", "mod", "init", "example.com/mine")
	return mine
}

func TestIntegrationREADME(t *testing.T) {
	url := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL
	dir := t.TempDir()
	clone, mine := cloneRepository(t, dir), newModule(t, dir, url)
	t.Setenv("GOBIN", filepath.Join(dir, "bin"))
	t.Setenv("PATH", filepath.Join(dir, "bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("GOFLAGS", "-buildvcs=true -trimpath") // the second lets builds in other folders share the cache

	for _, block := range codeBlocks(t, "sh", url) {
		where := clone
		if strings.HasPrefix(block, "go mod") {
			where = mine
		}
		for command := range strings.Lines(block) {
			switch command = strings.TrimSpace(command); {
			case strings.HasPrefix(command, "go test"):
				continue // CI runs it itself
			case strings.HasPrefix(command, "loadgen compare"):
				command += " || test $? = 1" // a busy machine may really have slowed the simulator
			}
			run(t, where, "bash", "-c", command)
		}
	}

	if got := run(t, mine, "go", "run", "."); !strings.HasPrefix(got, "640 ") {
		t.Errorf("the program printed %q", got)
	}
	if report := readFile(t, clone, "results", "new", "report.html"); !strings.Contains(report, "<html") {
		t.Errorf("the report is %.100q", report)
	}
	wantCommit(t, clone, "loadgen")
}

func wantCommit(t *testing.T, clone, program string) {
	t.Helper()
	commit := strings.TrimSpace(run(t, clone, "git", "rev-parse", "--short=12", "HEAD"))
	if got := run(t, clone, program, "--version"); !strings.HasSuffix(got, "+"+commit+"\n") {
		t.Errorf("the version is %q, and the commit %s", got, commit)
	}
}
