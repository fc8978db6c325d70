//go:build unix

package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/sim"
)

const twoRows = `small:
  { image: engine, model: acme/small, model-prefix: sm, runner: lab, precision: fp8, framework: vllm, multinode: false,
    scenarios: { fixed-seq-len: [{ isl: 64, osl: 8, search-space: [
      { tp: 2, conc-list: [1, 2] }, { tp: 4, ep: 4, spec-decoding: mtp, conc-list: [1, 2] }] }] } }
`

// A sweepSite is a working folder and a free port, for commands that run as processes of their own.
type sweepSite struct {
	*testing.T
	dir, port string
}

// newSweepSite makes the test parallel, since it mostly waits for other processes.
func newSweepSite(t *testing.T) sweepSite {
	t.Parallel()
	s := sweepSite{t, t.TempDir(), strconv.Itoa(fixture.FreePort(t))}
	if err := os.WriteFile(filepath.Join(s.dir, "master.yaml"), []byte(twoRows), 0o644); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s sweepSite) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(s.Context(), 5*time.Minute)
	s.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "loadgen", args...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "PORT="+s.port, "TMPDIR="+s.dir, "HF_HUB_OFFLINE=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (s sweepSite) run(status int, args ...string) string {
	s.Helper()
	cmd := s.command(args...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		s.Fatalf("%v, want the exit status %d:\n%s", err, status, output)
	}
	return string(output)
}

// files returns the text of each file that matches, in order of name.
func (s sweepSite) files(pattern string) (texts []string) {
	paths, _ := filepath.Glob(filepath.Join(s.dir, pattern))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		texts = append(texts, string(text))
	}
	return texts
}

func (s sweepSite) await(what string, done func() bool) {
	s.Helper()
	for began := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			s.Fatalf("still waiting for %s", what)
		}
	}
}

func (s sweepSite) serving() bool {
	conn, err := net.Dial("tcp", "127.0.0.1:"+s.port)
	return err == nil && conn.Close() == nil
}

func (s sweepSite) want(output string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(output, part) {
			s.Errorf("there is no %q in:\n%s", part, output)
		}
	}
}

const noteStart = `echo "$MODEL $TP $EP_SIZE $CONC $ISL $OSL $MAX_MODEL_LEN" >>starts; `

func TestSweepServesEachJobAndOutlivesOneThatFails(t *testing.T) {
	s := newSweepSite(t)
	output := s.run(1, "sweep", "master.yaml", "--out-dir", "out", "--serve",
		noteStart+`if [ "$TP$CONC" = 22 ]; then echo out of memory; exit 3; fi; loadgen sim --speed inf; true`)
	s.want(output, "exited before it was ready (exit status 3)", "| out of memory", "1 of 4 points")
	if rows := len(s.files("out/agg_*")); rows != 3 || s.serving() {
		t.Errorf("there are %d rows; a server is left: %t", rows, s.serving())
	}

	if salt := gjson.Get(s.files("out/sm_*")[0], "loadgen.config.salt").Str; salt != "none" {
		t.Errorf("the first point on a new server has the salt %q, so its prompts are not InferenceX's bytes", salt)
	}

	s.want(s.run(0, "sweep", "master.yaml", "--out-dir", "out", "--serve", noteStart+"loadgen sim --speed inf"), "--serve was different for 3")
	s.run(0, "sweep", "master.yaml", "--out-dir", "shared", "--reuse-server", "--serve", noteStart+"loadgen sim --speed inf")
	var want string
	for _, start := range []string{"2 1 1", "2 1 2", "4 4 1", "4 4 2", "2 1 2", "2 1 2", "4 4 2"} {
		want += "acme/small " + start + " 64 8 328\n"
	}
	if got := s.files("starts")[0]; got != want {
		t.Errorf("the servers had:\n%swant:\n%s", got, want)
	}
}

func TestSweepGivesUpOnServersThatNeverListen(t *testing.T) {
	s := newSweepSite(t)
	output := s.run(2, "sweep", "--concurrency", "1..8", "--out-dir", "out", "--ready-timeout", "50ms", "--serve", "sleep 60")
	if s.want(output, "raise --ready-timeout"); len(s.files("out/logs/*.log")) != 2 {
		t.Errorf("want two starts:\n%s", output)
	}
}

func TestSweepRestartsAServerThatDiesUnderLoad(t *testing.T) {
	s := newSweepSite(t)
	const diesOnce = `if mkdir once; then loadgen sim --speed inf --fault die --fault-every 5; else loadgen sim --speed inf; fi`
	s.want(s.run(1, "sweep", "--concurrency", "1,2", "--shapes", "8x4", "--max-error-rate", "1", "--out-dir", "out", "--reuse-server", "--serve", diesOnce),
		"the server exited during the run")
	if points := s.files("out/8x4*.json"); len(points) != 2 || gjson.Get(points[0], "loadgen.valid").Bool() || !gjson.Get(points[1], "loadgen.valid").Bool() {
		t.Errorf("want an invalid point and then a valid one, got %d", len(points))
	}
}

func TestSweepResumesAfterASignalAndLeavesNoServer(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newSweepSite(t)
			args := []string{"sweep", "--concurrency", "1..8", "--shapes", "8x4", "--out-dir", "out", "--serve",
				`if [ "$CONC" = 4 ] && mkdir stuck; then loadgen sim --overhead 1h; else loadgen sim --speed inf; fi; true`}
			first := s.command(args...)
			if err := first.Start(); err != nil {
				t.Fatal(err)
			}
			s.await("the third server", func() bool { return len(s.files("stuck")) > 0 && s.serving() })
			s.want(s.run(2, args...), fmt.Sprint("another sweep is using out (locked by process ", first.Process.Pid))
			finished := s.files("out/8x4_conc[12].json")

			if salt := gjson.Get(finished[0], "loadgen.config.salt").Str; salt == gjson.Get(finished[1], "loadgen.config.salt").Str {
				t.Errorf("two points have the salt %q", salt)
			}

			_ = first.Process.Signal(signal)
			_ = first.Wait()
			if signal == syscall.SIGINT && (first.ProcessState.ExitCode() != exitInterrupted || s.serving()) {
				t.Errorf("%v; a server is left: %t", first.ProcessState, s.serving())
			}
			s.want(s.run(0, args...), "already has 2 of the 4 points")
			if after := s.files("out/8x4*.json"); len(after) != 4 || !slices.Equal(after[:2], finished) || s.serving() {
				t.Errorf("%d points, of which the first two must be untouched; a server is left: %t", len(after), s.serving())
			}
		})
	}
}

func TestSweepPointsShareLengthsButNoPrompts(t *testing.T) {
	s := newSweepSite(t)
	var mu sync.Mutex
	var prompts []string
	server, err := sim.Start(sim.Options{Unpaced: true, OnRequest: func(r sim.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Generates {
			prompts = append(prompts, gjson.GetBytes(r.Body, "prompt").String())
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	tokenizer := fixture.Tokenizer(t)
	for _, repeat := range []string{"2", "3"} {
		s.run(0, "sweep", "master.yaml", "--tp", "4", "--url", server.URL, "--tokenizer", tokenizer, "--warmup", "0", "--out-dir", "out", "--repeat", repeat)
	}

	mu.Lock()
	defer mu.Unlock()
	slices.Sort(prompts)
	if want := 3 * (10 + 20); len(prompts) != want || len(slices.Compact(prompts)) != want || !strings.HasPrefix(prompts[0], "<|im_start|>user") {
		t.Errorf("want %d different prompts in the chat template, got %q", want, prompts)
	}
	repeats := s.files("out/sm_*_conc2_*.json")
	const work = "[total_output_tokens,loadgen.config.workload]"
	for _, repeat := range repeats {
		if gjson.Get(repeat, work).Raw != gjson.Get(repeats[0], work).Raw || gjson.Get(repeat, "loadgen.config.workload.generator").Str != "inferencex" {
			t.Errorf("a repeat has %s, and the first %s", gjson.Get(repeat, work), gjson.Get(repeats[0], work))
		}
	}
}

func TestSearchRestartsAServerAndBlamesTheLoadOnlyForASecondFall(t *testing.T) {
	s := newSweepSite(t)
	const dies = "loadgen sim --speed inf --fault die --fault-every 30"
	search := func(dir, serve string) string {
		return s.run(0, "search", "--slo", "p99_ttft<=1m", "--concurrency", "1..3", "--isl", "8", "--osl", "4",
			"--out-dir", dir, "--serve", serve)
	}
	s.want(search("a", "if mkdir once; then "+dies+"; else loadgen sim --speed inf; fi"),
		"measured again", "Best concurrency: 3")
	s.want(search("b", dies), "went down twice at concurrency 3", "Best concurrency: 2")
}
