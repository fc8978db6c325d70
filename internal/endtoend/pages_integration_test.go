//go:build integration

package endtoend

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

var (
	namedFile    = regexp.MustCompile(`^(?:#|//) ([\w./-]+\.\w+)\n`)
	statedStatus = regexp.MustCompile(`(?m)[ \t]+# exits (\d+(?: or \d+)*).*$`)
	simInBack    = regexp.MustCompile(`(?m)^([ \t]*loadgen sim\b(?:.*\\\n)*[^#\n]*&)[ \t]*(?:#.*)?$`)
	anySim       = regexp.MustCompile(`(?m)^[^#\n]*loadgen sim\b(?:.*\\\n)*.*`)
	runByCI      = regexp.MustCompile(`(?m)^(go test \./\.\.\.|\.ci/run)(\s|$)`)
)

// scriptOf returns the commands that follow a page from top to bottom:
//
//   - Shell blocks run in one shell, and each command must succeed unless it ends in "# exits N".
//   - A shell block that starts with "# needs" is left out.
//   - Any other block that starts with a file's name in a comment is saved as that file.
//   - A simulator is on port 8000, unless the page puts one there.
func scriptOf(page string) string {
	var script string
	for _, block := range codeBlocks(page) {
		if block.isShell() && !strings.HasPrefix(block.text, "# needs ") {
			text := statedStatus.ReplaceAllString(block.text, ` && exits 0 $1 || exits $$? $1`)
			script += runByCI.ReplaceAllString(simInBack.ReplaceAllString(text, "$1 listening"), "true$2")
		} else if name := namedFile.FindStringSubmatch(block.text); name != nil && !block.isShell() {
			script += fmt.Sprintf("mkdir -p %s && cat >%s <<'END OF FILE'\n%sEND OF FILE\n", path.Dir(name[1]), name[1], block.text)
		}
	}
	onUsualPort := func(sim string) bool { return !strings.Contains(sim, "--port") || strings.Contains(sim, "--port 8000") }
	if !slices.ContainsFunc(anySim.FindAllString(script, -1), onUsualPort) {
		script = "(loadgen sim & listening)\n" + script
	}
	return script
}

// follow runs a page in a new clone. It has a network and a process tree of its own, so that no
// address on the page can reach a server that it did not start, and nothing outlives it.
func follow(t *testing.T, repository, page string) (output string, err error) {
	dir := t.TempDir()
	run(t, dir, "git", "clone", "-q", repository)
	// With -v, the shell prints each line as it reaches it.
	script := fixture.Save(t, dir, "page.sh", readFile(t, "testdata", "reader.sh")+"set -v\n"+scriptOf(page)+"exit 0\n")
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "bash", script)
	bin := filepath.Join(dir, "bin")
	cmd.Dir = filepath.Join(dir, filepath.Base(repository))
	cmd.Env = append(os.Environ(), "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	text, err := cmd.CombinedOutput()
	return string(text), err
}

func TestIntegrationPages(t *testing.T) {
	install(t, "./cmd/loadgen")
	useDownloadedModules(t)
	repository := cloneRepository(t, t.TempDir())

	// Pages mostly wait for the simulator, so all run at once, whatever the number of cores.
	var running sync.WaitGroup
	defer running.Wait()
	for name, page := range projectFiles(t, ".md") {
		if name != "README.md" && path.Dir(name) != "docs/guides" {
			continue
		}
		running.Go(func() {
			t.Run(strings.TrimSuffix(path.Base(name), ".md"), func(t *testing.T) {
				output, err := follow(t, repository, page)
				t.Log(output)
				if err != nil {
					t.Errorf("%s cannot be followed: %v", name, err)
				}
			})
		})
	}

	t.Run("rules", func(t *testing.T) {
		for commands, works := range map[string]bool{
			"false\ntrue":                   false,
			"false | cat":                   false,
			"true # exits 1":                false,
			"loadgen walk # exits 0 or 1":   false,
			"loadgen sim --port none &":     false,
			"loadgen walk \\\n x # exits 2": true,
			"yes | head -1":                 true,
			"# needs a GPU server\nfalse":   true,
			"true\n```\n```yaml\n# a/b.yaml\nkey: $x\n```\n```sh\ngrep -F '$x' a/b.yaml":                         true,
			"loadgen sim & # one\nkill %1\nloadgen sim --port 8000 &\nloadgen run --osl 2 --requests 1\nkill $!": true,
		} {
			if output, err := follow(t, repository, "```sh\n"+commands+"\n```\n"); (err == nil) != works {
				t.Errorf("%q gave %v:\n%s", commands, err, output)
			}
		}
	})
}
