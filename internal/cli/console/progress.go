package console

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	logEvery  = 10 * time.Second
	barWidth  = 16
	clearLine = "\r\x1b[K"
)

// A progressLine redraws one line on a terminal. In a log it adds a plain line now and then.
type progressLine struct {
	out      io.Writer
	terminal *os.File // nil for a log
	logged   time.Time
}

func newProgressLine(out io.Writer) *progressLine {
	line := &progressLine{out: out, logged: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		line.terminal = file
	}
	return line
}

func (l *progressLine) show(p loadgen.Progress) {
	if l.terminal == nil {
		if time.Since(l.logged) >= logEvery {
			l.logged = time.Now()
			fmt.Fprintln(l.out, describeProgress(p))
		}
		return
	}
	text := []rune(progressBar(p) + describeProgress(p))
	if width, _, err := term.GetSize(int(l.terminal.Fd())); err == nil && width > 0 {
		text = text[:min(len(text), width-1)] // a wrapped line could not be redrawn
	}
	fmt.Fprint(l.out, clearLine, string(text))
}

func (l *progressLine) clear() {
	if l.terminal != nil {
		fmt.Fprint(l.out, clearLine)
	}
}

func progressBar(p loadgen.Progress) string {
	filled := 0
	if p.Left > 0 {
		filled = int(barWidth * p.Elapsed.Seconds() / (p.Elapsed + p.Left).Seconds())
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", barWidth-filled) + " "
}

func describeProgress(p loadgen.Progress) string {
	rate := display.Count(int64(p.TokensPerSecond)) + " tok/s"
	if !p.Measuring {
		if p.Open == 0 {
			return "waiting to start"
		}
		return fmt.Sprintf("warming up: %s done, %s open, %s", display.Count(p.Warmed), display.Count(p.Open), rate)
	}
	done := display.Count(p.Completed)
	if total := cmp.Or(p.Requests, p.Sessions); total >= p.Completed+p.Failed+p.Open && total > 0 {
		done += "/" + display.Count(total)
	}
	parts := []string{done + " done", display.Count(p.Failed) + " failed", rate}
	if p.TTFT > 0 {
		parts = append(parts, "TTFT "+display.Duration(p.TTFT))
	}
	if p.Left > 0 {
		parts = append(parts, p.Left.Round(time.Second).String()+" left")
	}
	return strings.Join(parts, ", ")
}
