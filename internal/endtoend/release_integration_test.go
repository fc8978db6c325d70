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

const module = "github.com/goloadgen/go-loadgen"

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

// useDownloadedModules makes go take other people's modules from this machine's cache, not from the network.
func useDownloadedModules(t *testing.T) {
	run(t, fixture.Root(t), "go", "mod", "download")
	t.Setenv("GOPROXY", "file://"+filepath.Join(strings.TrimSpace(run(t, ".", "go", "env", "GOMODCACHE")), "cache", "download"))
	t.Setenv("GOSUMDB", "off")
	t.Setenv("GOFLAGS", "-trimpath") // so that builds in other folders share the cache
}

func wantCommit(t *testing.T, clone, program string) {
	t.Helper()
	commit := strings.TrimSpace(run(t, clone, "git", "rev-parse", "--short=12", "HEAD"))
	if got := run(t, clone, program, "--version"); !strings.Contains(got, commit) {
		t.Errorf("the version is %q, and the commit %s", got, commit)
	}
}

// wantTrafficRuns runs a traffic file against the simulator, in a folder that has nothing else.
func wantTrafficRuns(t *testing.T, program string) {
	t.Helper()
	dir := t.TempDir()
	fixture.Save(t, dir, "traffic.yaml", `
classes:
  chat: {share: 50, api: chat, isl: "uniform(20, 60)", osl: 8, turns: 2}
  rag: {share: 50, isl: 500, osl: 4}
`)
	run(t, dir, program, "run", "--sim", "--traffic", "traffic.yaml", "--concurrency", "4", "--requests", "40", "--out", "point.json")
	res := readResult(t, dir, "point.json")
	chat, rag := res.Groups["class"]["chat"], res.Groups["class"]["rag"]
	if chat == nil || rag == nil || chat.Completed/2+rag.Completed != 40 || res.OutputTokens != int64(8*chat.Completed+4*rag.Completed) {
		t.Errorf("the result is not the file's:\n%s", res.Summary())
	}
}

func TestIntegrationInstallFromAnArchive(t *testing.T) {
	dir := t.TempDir()
	clone, name := cloneRepository(t, dir), "loadgen-"+runtime.GOOS+"-"+runtime.GOARCH
	run(t, clone, "scripts/release", runtime.GOOS+"/"+runtime.GOARCH)
	run(t, filepath.Join(clone, "dist"), "sha256sum", "--check", "SHA256SUMS")
	run(t, dir, "tar", "-xzf", filepath.Join(clone, "dist", name+".tar.gz"))

	program := filepath.Join(dir, name, "loadgen")
	wantCommit(t, clone, program)
	wantTrafficRuns(t, program)
	run(t, filepath.Join(dir, name), program, "run", "--sim", "--traffic", "examples/traffic/chat.yaml", "--duration", "1s")
	run(t, dir, program, "run", "--url", fixture.Llama(t), "--isl", "100", "--osl", "8", "--requests", "4", "--out", "point.json")
	if res := readResult(t, dir, "point.json"); res.InputTokens != 400 || res.OutputTokens != 32 {
		t.Errorf("%d tokens in and %d out, want 400 and 32", res.InputTokens, res.OutputTokens)
	}
}

func TestIntegrationInstallFromAGitURL(t *testing.T) {
	dir := t.TempDir()
	clone := cloneRepository(t, dir)

	// Git reads the module's address from the clone. The module cache is a new one, so that the
	// test leaves nothing in this machine's.
	useDownloadedModules(t)
	for name, value := range map[string]string{
		"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "url.file://" + clone + ".insteadOf", "GIT_CONFIG_VALUE_0": "https://" + module,
		"GOPRIVATE": module, "GOBIN": dir, "GOMODCACHE": filepath.Join(dir, "modules"), "GOFLAGS": "-modcacherw -trimpath",
	} {
		t.Setenv(name, value)
	}
	run(t, dir, "go", "install", module+"/cmd/loadgen@main")
	wantCommit(t, clone, filepath.Join(dir, "loadgen"))
	wantTrafficRuns(t, filepath.Join(dir, "loadgen"))

	mine := filepath.Dir(fixture.Save(t, dir, "mine/main.go", readFile(t, clone, "examples", "basic", "main.go")))
	run(t, mine, "go", "mod", "init", "example.com/mine")
	run(t, mine, "go", "get", module+"@main")
	run(t, mine, "go", "build", "-mod=mod")
	url := loadgentest.NewServer(t, loadgentest.Options{Speed: math.Inf(1)}).URL
	if got := run(t, mine, "./mine", "-url", url, "-tokenizer", fixture.Tokenizer(t), "-objective", "p99_ttft<1m"); !strings.Contains(got, "64 requests") {
		t.Errorf("the program printed %q", got)
	}
}
