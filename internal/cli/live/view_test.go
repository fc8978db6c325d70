package live

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/goloadgen/go-loadgen/loadgen"
)

const hostile = "a \"b\" \\ 日本語 \x1b[2J\x1b]0;title\a\r\nloadgen_fake 1 \xff"

var busy = loadgen.Progress{
	Measuring: true, Elapsed: 30 * time.Second, Left: 90 * time.Second, Stage: "spike",
	Completed: 1200, Failed: 3, Sessions: 5000, Open: 64, Unanswered: 9, Waiting: 17,
	TokensPerSecond: 4000, RecentTTFT: 800 * time.Millisecond, RecentTPOT: 16 * time.Millisecond,
	Errors: &map[loadgen.ErrorKind]loadgen.ErrorCount{"timeout": {Count: 1, Example: "too slow"}, "dial": {Count: 2, Example: "refused"}},
	Server: loadgen.ServerSample{Running: new(55.0), Queued: new(9.0), KVUsage: new(0.934)},
}

func TestAFrameAt80Columns(t *testing.T) {
	calm := loadgen.Progress{TokensPerSecond: 8000, RecentTTFT: 100 * time.Millisecond}
	got := ansi.Strip(strings.Join(frame([]loadgen.Progress{calm, calm, busy}, 79), "\n"))
	want := `████░░░░░░░░░░░░     30s in, 1m30s left, stage spike
Tokens/s      4,000  ██▄                                         max 8,000
TTFT          800ms  ▁▁█                                         max 800ms
TPOT           16ms    █                                         max 16ms
Requests  1,200/5,000 done, 3 failed
Now       64 open (9 with no token yet), 17 waiting to be sent
Server    55 running, 9 queued, KV cache 93% full
Failed    2 dial: refused
Failed    1 timeout: too slow`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestFramesFitEverySizeAndKeepTextAsText(t *testing.T) {
	p := busy
	p.Stage, p.Errors = hostile, &map[loadgen.ErrorKind]loadgen.ErrorCount{"dial": {Count: 3, Example: hostile}}
	ours := regexp.MustCompile(`\x1b\[(K|J|\d*A)|\r`)
	var out strings.Builder
	view := &View{out: &out}
	for width := 1; width < 200; width++ {
		height := 1 + width%12
		view.size = func() (int, int) { return width, height }
		out.Reset()
		view.Show(p)
		lines := strings.Split(ours.ReplaceAllString(out.String(), ""), "\n")
		if len(lines) > height || height > 1 && !strings.HasSuffix(out.String(), ansi.CursorUp(len(lines)-1)+"\r") {
			t.Fatalf("%d lines in %d rows, or the cursor is not back: %q", len(lines), height, &out)
		}
		for _, line := range lines {
			if ansi.StringWidth(line) >= width || strings.ContainsAny(line, "\x1b\a") {
				t.Fatalf("in %d columns and without colour: %q", width, line)
			}
		}
	}
}

func TestTextIsPrintedWhereTheViewWas(t *testing.T) {
	var out strings.Builder
	view := &View{out: &out, size: func() (int, int) { return 80, 24 }}
	view.Show(busy)
	out.Reset()
	_, _ = view.Write([]byte("warning\n"))
	view.Close()
	const erase = "\r\x1b[K\r\n\x1b[J\x1b[A\r"
	if out.String() != erase+"warning\n"+erase {
		t.Errorf("got %q", &out)
	}
}

func TestALogGetsOnePlainLineNowAndThen(t *testing.T) {
	var out strings.Builder
	view := NewView(&out)
	view.Show(loadgen.Progress{})
	view.marked = view.marked.Add(-logEvery)
	view.Show(busy)
	view.Show(busy)
	view.Close()
	want := "30s in, 1m30s left, stage spike; 1,200/5,000 done, 3 failed (1 timeout, 2 dial); 4,000 tok/s, TTFT 800ms, TPOT 16ms; " +
		"64 open (9 with no token yet), 17 waiting to be sent; server: 55 running, 9 queued, KV cache 93% full\n"
	if out.String() != want {
		t.Errorf("got %q", &out)
	}
}
