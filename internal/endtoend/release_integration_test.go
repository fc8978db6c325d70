//go:build integration

package endtoend

import (
	"math"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
)

func TestIntegrationArchiveMeasuresLlama(t *testing.T) {
	dir := t.TempDir()
	clone, name := cloneRepository(t, dir), "loadgen-"+runtime.GOOS+"-"+runtime.GOARCH
	run(t, clone, "scripts/release", runtime.GOOS+"/"+runtime.GOARCH)
	run(t, filepath.Join(clone, "dist"), "sha256sum", "--check", "SHA256SUMS")
	run(t, dir, "tar", "-xzf", filepath.Join(clone, "dist", name+".tar.gz"))

	program := filepath.Join(dir, name, "loadgen")
	wantCommit(t, clone, program)
	run(t, dir, program, "run", "--url", fixture.Llama(t), "--isl", "100", "--osl", "8", "--requests", "4", "--out", "point.json")
	if res := readResult(t, dir, "point.json"); res.InputTokens != 400 || res.OutputTokens != 32 {
		t.Errorf("%d tokens in and %d out, want 400 and 32", res.InputTokens, res.OutputTokens)
	}
}

func TestIntegrationLibraryFromAGitURL(t *testing.T) {
	dir := t.TempDir()
	clone := cloneRepository(t, dir)
	mine := newModule(t, dir, loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL)

	// Git reads the module's address from the clone. Everything else comes from this machine's
	// module cache, into a new one, so that the test leaves nothing there.
	downloads := filepath.Join(strings.TrimSpace(run(t, dir, "go", "env", "GOMODCACHE")), "cache", "download")
	for name, value := range map[string]string{
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0": "https://" + module,
		"GOPRIVATE": module, "GOPROXY": "file://" + downloads, "GOSUMDB": "off",
		"GOMODCACHE": filepath.Join(dir, "modules"), "GOFLAGS": "-modcacherw -trimpath",
	} {
		t.Setenv(name, value)
	}
	run(t, mine, "go", "get", module+"@main")
	run(t, mine, "go", "build", "-mod=mod")
	if got := run(t, mine, "./mine"); !strings.HasPrefix(got, "640 ") {
		t.Errorf("the program printed %q", got)
	}
}
