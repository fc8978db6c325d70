package sim_test

import (
	"bufio"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/sim"
)

// readCapture reads a real server's reply, which was saved with curl --raw -i.
func readCapture(t *testing.T, dialect sim.Dialect, name string) (status int, body string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(fixture.Capture(t, string(dialect)+"/"+name))), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

// fieldPaths lists the fields of a reply's JSON that are not null.
func fieldPaths(body string) (paths []string) {
	var walk func(path string, value gjson.Result)
	walk = func(path string, value gjson.Result) {
		if value.IsObject() || value.IsArray() {
			for key, inner := range value.ForEach {
				walk(path+"/"+key.Str, inner)
			}
		} else if value.Type != gjson.Null {
			paths = append(paths, path)
		}
	}
	for line := range strings.Lines(strings.ReplaceAll(body, "data: [DONE]", "")) {
		walk("", gjson.Parse(strings.TrimPrefix(line, "data: ")))
	}
	return paths
}

func TestDialectsMatchRealServers(t *testing.T) {
	const context = 64
	for _, c := range []struct {
		dialect        sim.Dialect
		capture, path  string
		prompt, output int
	}{
		{sim.VLLM, "chat", chat, 2, 8},
		{sim.VLLM, "completions", completions, 2, 8},
		{sim.VLLM, "context-full", completions, context - 7, 32},
		{sim.VLLM, "overflow-chat", chat, context + 1, 8},
		{sim.VLLM, "overflow-max-tokens", completions, 2, context + 1},
		{sim.Dynamo, "chat", chat, 2, 8},
		{sim.Dynamo, "completions", completions, 2, 8},
		{sim.Dynamo, "overflow-budget", chat, context + 1, 8},
		{sim.Dynamo, "context-full-budget", completions, context - 7, 32},
		{sim.LlamaCpp, "chat", chat, 2, 8},
		{sim.LlamaCpp, "completions", completions, 2, 8},
		{sim.LlamaCpp, "context-full", completions, context - 6, 32},
		{sim.LlamaCpp, "overflow-chat", chat, context + 1, 8},
		{sim.LlamaCpp, "overflow-completions", completions, context + 1, 8},
	} {
		t.Run(string(c.dialect)+" "+c.capture, func(t *testing.T) {
			wantStatus, want := readCapture(t, c.dialect, c.capture)
			s := start(t, sim.Options{Dialect: c.dialect, ContextLength: context})
			status, got := s.call(c.path, ask(c.path, strings.Repeat("a ", c.prompt), c.output, withUsage))
			if status != wantStatus {
				t.Fatalf("got the status %d, and the real server %d", status, wantStatus)
			}
			// A real model makes special tokens too, and those may have no event.
			steps := func(stream string) []string { return slices.Compact(strings.Fields(outline(t, stream))) }
			if status == http.StatusOK && !slices.Equal(steps(got), steps(want)) {
				t.Errorf("the events are\n%s\nand the real server's\n%s", outline(t, got), outline(t, want))
			}
			sent, captured := fieldPaths(got), fieldPaths(want)
			for _, path := range sent {
				if !slices.Contains(captured, path) {
					t.Errorf("the real server sends no %s", path)
				}
			}
		})
	}
}
