// Package live shows a run's progress as it goes: on a terminal, in a log, and to Prometheus.
package live

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/mattn/go-colorable"
	"golang.org/x/term"

	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	logEvery   = 10 * time.Second
	maxHistory = 120 // seconds
)

// A View redraws a few lines on a terminal. In a log it adds a plain line now and then.
//
// Between frames the cursor rests on an empty line above the view. So the next frame need not
// know how a resize wrapped the last, and what others print lands on that line and stays.
// No mode of the terminal is changed, so none is left wrong however the process ends.
type View struct {
	out    io.Writer
	size   func() (width, height int) // nil for a log
	colour bool

	mu      sync.Mutex
	history []loadgen.Progress // one for each second, the last of which is the present
	marked  time.Time          // when the last second, or the log's last line, began
}

// NewView returns a view that has drawn nothing yet. The caller must close it.
func NewView(out io.Writer) *View {
	v := &View{out: out, colour: os.Getenv("NO_COLOR") == "", marked: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		v.out = colorable.NewColorable(file) // for Windows consoles that take no escape sequences
		v.size = func() (width, height int) {
			if width, height, _ = term.GetSize(int(file.Fd())); width == 0 || height == 0 {
				return 80, 24 // as on a serial line, or in a container
			}
			return width, height
		}
	}
	return v
}

// Show is a Config.OnProgress.
func (v *View) Show(p loadgen.Progress) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.size == nil {
		if time.Since(v.marked) >= logEvery {
			v.marked = time.Now()
			fmt.Fprintln(v.out, logLine(p))
		}
		return
	}
	if len(v.history) == 0 || time.Since(v.marked) >= time.Second {
		v.marked = v.marked.Add(time.Since(v.marked).Truncate(time.Second))
		v.history = append(v.history[max(len(v.history)-maxHistory+1, 0):], p)
	}
	v.history[len(v.history)-1] = p
	width, height := v.size()
	lines := frame(v.history, width-1)
	lines = lines[:min(len(lines), height-1)]
	for i, line := range lines {
		if lines[i] = ansi.Truncate(line, width-1, "…"); !v.colour { // a wrapped line could not be redrawn
			lines[i] = ansi.Strip(lines[i])
		}
	}
	v.draw(lines)
}

// Write prints text above the view.
func (v *View) Write(text []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.erase()
	return v.out.Write(text)
}

// Close takes the view off the screen.
func (v *View) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.erase()
}

func (v *View) erase() {
	if len(v.history) > 0 {
		v.draw([]string{""}) // erasing from the screen's top line would push the view into the scrollback
	}
}

// draw writes over the last frame, since erasing it first would flicker.
func (v *View) draw(lines []string) {
	if len(lines) > 0 {
		const next = ansi.EraseLineRight + "\r\n"
		fmt.Fprint(v.out, "\r"+next+strings.Join(lines, next)+ansi.EraseScreenBelow+ansi.CursorUp(len(lines))+"\r")
	}
}
