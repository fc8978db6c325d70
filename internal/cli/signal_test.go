//go:build unix

package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const earlierResult = `{"an earlier":"result"}`

// A child is "loadgen run" as a process of its own, about to replace an earlier result.
type child struct {
	*exec.Cmd
	t       *testing.T
	dir     string
	output  strings.Builder
	arrived chan struct{} // closed when the server has the request that the test waits for
}

// startChild starts a run, after the shell commands in setup, against a simulator that notes
// request number await. Only that request reaches opts.OnRequest.
func startChild(t *testing.T, opts sim.Options, await int64, setup string, flags ...string) *child {
	t.Helper()
	c := &child{t: t, dir: t.TempDir(), arrived: make(chan struct{})}
	var requests atomic.Int64
	then := opts.OnRequest
	opts.OnRequest = func(r sim.Request) {
		if r.Generates && requests.Add(1) == await {
			close(c.arrived)
			if then != nil {
				then(r)
			}
		}
	}
	server, err := sim.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	if err := os.WriteFile(filepath.Join(c.dir, "out.json"), []byte(earlierResult), 0o644); err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	script := setup + "\n" + `exec loadgen run --tokenizer none --isl 20 --osl 16 --out out.json "$@"`
	c.Cmd = exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh", "--url", server.URL}, flags...)...)
	c.Dir, c.Stdout, c.Stderr = c.dir, &c.output, &c.output
	c.Env = append(os.Environ(), "TMPDIR="+c.dir, "GORACE=atexit_sleep_ms=0")
	if err := c.Start(); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *child) signal(sig syscall.Signal) {
	c.t.Helper()
	select {
	case <-c.arrived:
	case <-time.After(time.Minute):
		c.t.Fatalf("the request never came: %v\n%s", c.Wait(), &c.output)
	}
	if err := c.Process.Signal(sig); err != nil {
		c.t.Fatal(err)
	}
}

// exits waits for the exit status, which is -1 after a fatal signal.
func (c *child) exits(want int, says string) {
	c.t.Helper()
	_ = c.Wait()
	if got := c.ProcessState.ExitCode(); got != want || !strings.Contains(c.output.String(), says) {
		c.t.Fatalf("exit status %d, want %d and %q:\n%s", got, want, says, &c.output)
	}
}

func (c *child) file(name string) string {
	c.t.Helper()
	data, err := os.ReadFile(filepath.Join(c.dir, name))
	if err != nil {
		c.t.Fatal(err)
	}
	return string(data)
}

func (c *child) result() *loadgen.Result {
	c.t.Helper()
	res := new(loadgen.Result)
	if err := json.Unmarshal([]byte(c.file("out.json")), res); err != nil {
		c.t.Fatal(err)
	}
	return res
}

func (c *child) keptTheEarlierResult() {
	c.t.Helper()
	if got := c.file("out.json"); got != earlierResult {
		c.t.Errorf("the earlier result became %q", got)
	}
}

// Left alone, these runs would wait five minutes or an hour for the server.
func TestASignalSavesAPartialResult(t *testing.T) {
	signals := []syscall.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	for _, sig := range signals {
		for _, fault := range []sim.Fault{sim.Silent, sim.Stall} {
			t.Run(sig.String()+"/"+string(fault), func(t *testing.T) {
				t.Parallel()
				c := startChild(t, sim.Options{Unpaced: true, Fault: fault, FaultEvery: 4}, 4, "", "--records", "records.jsonl")
				c.signal(sig)
				c.exits(exitInterrupted, "interrupted")
				if res := c.result(); res.Valid() || res.Completed != 3 || res.Cancelled != 1 || res.Failed != 0 || res.OutputTokens != 48 {
					t.Errorf("saved %+v", res)
				}
				if lines := strings.Count(c.file("records.jsonl"), "\n"); lines != 4 {
					t.Errorf("saved %d records", lines)
				}
			})
		}
	}
}

func TestARunUnderNohupOutlivesAHangUp(t *testing.T) {
	hungUp := make(chan struct{})
	c := startChild(t, sim.Options{Unpaced: true, OnRequest: func(sim.Request) { <-hungUp }}, 4, "trap '' HUP")
	c.signal(syscall.SIGHUP)
	close(hungUp)
	c.exits(exitOK, "10 completed")
}

func TestAKilledRunLeavesWholeFiles(t *testing.T) {
	t.Parallel()
	c := startChild(t, sim.Options{Unpaced: true}, 500, "touch records.jsonl", "--duration", "1m", "--concurrency", "4", "--records", "records.jsonl")
	c.signal(syscall.SIGKILL)
	c.exits(-1, "")
	c.keptTheEarlierResult()
	for line := range strings.Lines(c.file("records.jsonl")) {
		// The kernel may end the last write at a page's end.
		if strings.HasSuffix(line, "\n") && !json.Valid([]byte(line)) {
			t.Errorf("a record is broken: %q", line)
		}
	}
}

// A limit on file size lets the check before the run pass, and fails the write after it, as a disk that fills does.
func TestAFailedWriteLosesNeitherResult(t *testing.T) {
	t.Parallel()
	c := startChild(t, sim.Options{Unpaced: true}, 0, "ulimit -f 1")
	c.exits(exitFailed, "cannot write out.json")
	c.keptTheEarlierResult()
	if !strings.Contains(c.output.String(), `"completed": 10`) {
		t.Errorf("the new result is nowhere:\n%s", &c.output)
	}
	if entries, _ := os.ReadDir(c.dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestPitfallAPausedClientBlamesTheServer(t *testing.T) {
	t.Parallel()
	paused, answer := context.WithCancel(t.Context())
	defer answer()
	server := sim.Options{Timing: sim.Timing{Step: 2 * time.Millisecond}, OnRequest: func(sim.Request) { <-paused.Done() }}
	c := startChild(t, server, 2, "")
	c.signal(syscall.SIGSTOP)
	answer()
	time.Sleep(time.Second)
	c.signal(syscall.SIGCONT)
	c.exits(exitOK, "client_bound")
	if !c.result().Warned("client_bound") {
		t.Error("the file has no warning")
	}
}

func TestPitfallALocalLimitBlamesTheServer(t *testing.T) {
	t.Parallel()
	c := startChild(t, sim.Options{Unpaced: true}, 0, "ulimit -n 64", "--concurrency", "100")
	c.exits(exitUsage, "ulimit")
	c.keptTheEarlierResult()
}

func TestALocalLimitThatOnlySpareConnectionsPassIsNoError(t *testing.T) {
	t.Parallel()
	c := startChild(t, sim.Options{Unpaced: true}, 0, "ulimit -n 100", "--rate", "80", "--requests", "80", "--max-error-rate", "1")
	c.exits(exitOK, "80 arrivals")
}

func TestRecordsSurviveRunningOutOfFiles(t *testing.T) {
	t.Parallel()
	c := startChild(t, sim.Options{Unpaced: true, Fault: sim.Silent}, 0, "ulimit -n 64",
		"--rate", "1000", "--requests", "80", "--timeout", "2s", "--records", "records.jsonl")
	c.exits(exitFailed, "invalid")
	if lines, res := strings.Count(c.file("records.jsonl"), "\n"), c.result(); lines != res.Failed+res.Cancelled {
		t.Errorf("%d records of %d requests", lines, res.Failed+res.Cancelled)
	}
}

func TestSimTakesItsPortFromTheEnvironmentAndEndsCleanly(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), "loadgen", "sim")
	cmd.Env = append(os.Environ(), "PORT=0", "MODEL=org/model", "MAX_MODEL_LEN=2304", "GORACE=atexit_sleep_ms=0")
	stdout, err := cmd.StdoutPipe()
	if err != nil || cmd.Start() != nil {
		t.Fatal("cannot start the simulator", err)
	}
	url, _ := bufio.NewReader(stdout).ReadString('\n')
	res, err := loadgen.Run(t.Context(), loadgen.Config{URL: url, Workload: loadgen.Synthetic{ISL: 20, OSL: 2}, Requests: 1})
	if err != nil || res.Settings.Model != "org/model" || res.Server.ContextLength != 2304 || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Errorf("at %q: %v, %+v", url, err, res)
	}
	_ = cmd.Process.Signal(syscall.SIGTERM)
	if err := cmd.Wait(); err != nil {
		t.Errorf("the simulator ended with %v", err)
	}
}
