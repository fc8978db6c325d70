//go:build unix

package launch

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// startFamily starts a shell with a child. Both hold a pipe open, so the returned function
// returns only when both have ended.
func startFamily(t *testing.T, prelude, lock string) (p *Process, awaitEnd func()) {
	t.Helper()
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := Start(Command{Line: prelude + `exec 3>"$PIPE"; sleep 60 & echo >&3; wait`, Env: []string{"PIPE=" + pipe}, Log: filepath.Join(dir, "log"), Lock: lock})
	if err != nil {
		t.Fatal(err)
	}
	held, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := held.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return p, func() {
		defer held.Close()
		began := time.Now()
		if _, err := io.ReadAll(held); err != nil || time.Since(began) > 30*time.Second {
			t.Errorf("the child lived on: %v", err)
		}
		<-p.Exited()
	}
}

func TestStopEndsChildren(t *testing.T) {
	p, awaitEnd := startFamily(t, "", "")
	p.Stop()
	awaitEnd()
}

func TestStopKillsWhatIgnoresTheRequest(t *testing.T) {
	p, awaitEnd := startFamily(t, `trap "" TERM; `, "")
	p.group.stop(100 * time.Millisecond)
	awaitEnd()
}

func TestWatchdogEndsTheGroupAndHoldsTheLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	p, awaitEnd := startFamily(t, "", path)
	defer p.Stop()
	if free, err := flock.New(path).TryLock(); free || err != nil {
		t.Errorf("the lock was free while the command ran: %v", err)
	}

	// This is what the death of this process would do.
	_ = p.group.lifeline.Close()
	awaitEnd()
}

func TestTailIsOfThisRunOnly(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	for _, c := range []struct {
		line string
		want []string
	}{
		{"echo first", []string{"first"}},
		{`printf '10%%\r100%%\n'; echo oops >&2`, []string{"10%", "100%", "oops"}},
	} {
		p, err := Start(Command{Line: c.line + "; exit 3", Log: log})
		if err != nil {
			t.Fatal(err)
		}
		<-p.Exited()
		p.Stop()
		if got := p.Tail(); !slices.Equal(got, c.want) || p.State().ExitCode() != 3 {
			t.Errorf("got %q and %v", got, p.State())
		}
	}
}
