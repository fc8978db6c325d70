//go:build unix

package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// watchdogScript reads a process group's id and then waits for the end of its input, which
// comes only if this process dies. It then ends the group as stop would have, with a grace
// of $1 tenths of a second.
const watchdogScript = `
read -r group || exit
read -r _
kill -s TERM -- "-$group"
left=$1
while [ "$left" -gt 0 ]; do
	sleep 0.1
	kill -s 0 -- "-$group" || exit
	left=$((left - 1))
done
kill -s KILL -- "-$group"
`

// A group is a process group, and a watchdog outside it.
type group struct {
	id       int
	watchdog *exec.Cmd
	lifeline io.WriteCloser
}

// shell prefers bash, because launch commands often use "source".
func shell(line string) *exec.Cmd {
	if bash, err := exec.LookPath("bash"); err == nil {
		return exec.Command(bash, "-c", line)
	}
	return exec.Command("/bin/sh", "-c", line)
}

func startGroup(cmd *exec.Cmd, lockPath string) (_ *group, err error) {
	g := &group{watchdog: exec.Command("/bin/sh", "-c", watchdogScript, "loadgen-watchdog", strconv.Itoa(int(10*Grace.Seconds())))}
	g.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	if lockPath != "" {
		// The watchdog must inherit the locked descriptor, which gofrs/flock does not give out.
		lock, err := os.OpenFile(lockPath, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		defer lock.Close()
		_ = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) // some file systems have no locks
		g.watchdog.ExtraFiles = []*os.File{lock}
	}
	if g.lifeline, err = g.watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	if err := g.watchdog.Start(); err != nil {
		return nil, err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		g.dismissWatchdog()
		return nil, err
	}
	g.id = cmd.Process.Pid
	fmt.Fprintln(g.lifeline, g.id)
	return g, nil
}

func (g *group) stop(grace time.Duration) {
	defer g.dismissWatchdog()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		_ = syscall.Kill(-g.id, signal) // it fails if they have all ended
		for deadline := time.Now().Add(grace); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if !g.alive() {
				return
			}
		}
	}
}

func (g *group) dismissWatchdog() {
	_ = g.watchdog.Process.Kill()
	_ = g.watchdog.Wait()
}

// alive does not count zombies where /proc shows them: in a container, nothing may reap them.
func (g *group) alive() bool {
	if syscall.Kill(-g.id, 0) != nil {
		return false
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // the process may have just ended
		// After the name in brackets: state, parent, group, and later the number of threads.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		const state, processGroup, threads = 0, 2, 17
		if len(fields) > threads && fields[processGroup] == strconv.Itoa(g.id) && (fields[state] != "Z" || fields[threads] != "1") {
			return true
		}
	}
	return len(paths) == 0
}
