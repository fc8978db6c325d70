package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"loadgen": func() { os.Exit(Main()) }})
}

// TestScripts runs the command as a user would, once for each file in testdata/script.
func TestScripts(t *testing.T) {
	testscript.Run(t, scriptParams("testdata/script"))
}

func scriptParams(dir string) testscript.Params {
	return testscript.Params{
		Dir:                 dir,
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("HF_HUB_OFFLINE", "1")
			env.Setenv("TOKENIZER", fixture.Tokenizer(env.T().(testing.TB)))
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"sim": startSim, "status": wantStatus, "json": wantJSON, "schema": wantSchema, "powerlog": writePowerLog,
		},
	}
}

// startSim is "sim FLAG…": it serves the simulator until the script ends, and sets $URL and $ADDRESS.
func startSim(ts *testscript.TestScript, _ bool, args []string) {
	ctx, stop := context.WithCancel(context.Background())
	lines, stdout := io.Pipe()
	var stderr strings.Builder
	go func() {
		execute(ctx, append([]string{"sim", "--port", "0"}, args...), stdout, &stderr)
		_ = stdout.Close()
	}()
	ts.Defer(func() {
		stop()
		_, _ = io.Copy(io.Discard, lines)
	})
	url, err := bufio.NewReader(lines).ReadString('\n')
	if err != nil {
		ts.Fatalf("the simulator did not start: %s", &stderr)
	}
	ts.Setenv("URL", strings.TrimSpace(url))
	_, address, _ := strings.Cut(strings.TrimSpace(url), "://")
	ts.Setenv("ADDRESS", address)
}

// wantStatus is "status N PROGRAM ARG…": like exec, for a program that must exit with N.
func wantStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := err.(*exec.ExitError) //nolint:errorlint // Exec does not wrap it
		if !ok {
			ts.Fatalf("%v", err)
		}
		status = exit.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// wantJSON is "json FILE PATH [VALUE]": the gjson path must exist, and have the value if one is given.
func wantJSON(ts *testscript.TestScript, negated bool, args []string) {
	got := gjson.Get(ts.ReadFile(args[0]), args[1])
	if holds := got.Exists() && (len(args) < 3 || got.String() == args[2]); holds == negated {
		ts.Fatalf("%s is %q", args[1], got.Raw)
	}
}
