// Package launch runs a shell command so that neither it nor its children outlive the
// caller, even if the caller is killed.
package launch

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// Grace is how long processes have to end by themselves before they are killed.
const Grace = 10 * time.Second

// A Command says what to start.
type Command struct {
	Line string   // for the shell
	Env  []string // added to this process's environment
	Log  string   // the file that its output is appended to
	// Lock, if set, names a file that stays locked until the command has ended, even if this
	// process dies first. That tells a later process that the command is still there.
	Lock string
}

// A Process is a running command and everything that it has started.
type Process struct {
	group    *group
	log      string
	logStart int64
	exited   chan struct{}
	state    *os.ProcessState
}

// Start starts the command. The caller must call Stop.
func Start(c Command) (*Process, error) {
	log, err := os.OpenFile(c.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{log: c.Log, exited: make(chan struct{})}
	if p.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}

	cmd := shell(c.Line)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), c.Env...), log, log
	if p.group, err = startGroup(cmd, c.Lock); err != nil {
		return nil, fmt.Errorf("cannot start the command: %w", err)
	}
	go func() {
		_ = cmd.Wait() // the state says how it ended
		p.state = cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// Exited is closed when the command itself has ended. Its children may not have.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// State returns how the command ended, or nil while it runs.
func (p *Process) State() *os.ProcessState {
	select {
	case <-p.exited:
		return p.state
	default:
		return nil
	}
}

// Stop asks every process to end, kills those that have not after Grace, and waits for them.
func (p *Process) Stop() { p.group.stop(Grace) }

// Tail returns the last lines that the command has written.
func (p *Process) Tail() []string {
	const mostLines, mostBytes = 20, 8 << 10
	log, err := os.Open(p.log)
	if err != nil {
		return nil
	}
	defer log.Close()
	end, _ := log.Seek(0, io.SeekEnd)
	start := max(p.logStart, end-mostBytes)
	text, _ := io.ReadAll(io.NewSectionReader(log, start, end-start)) // a part of it will do
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	return lines[max(len(lines)-mostLines, 0):]
}
