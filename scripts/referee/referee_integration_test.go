//go:build linux && integration

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

// The scripts fail unless the referee answered every request and the client wrote its figures.
func TestIntegrationScriptsRun(t *testing.T) {
	tokenizer := fixture.Tokenizer(t)
	for _, c := range []struct {
		command []string
		rows    []string
	}{
		{
			[]string{"table.py", "--smoke", "--streams", "1024"},
			[]string{"Plain HTTP", "HTTPS", "Four-turn conversations", "Responses", "Messages", "Eight classes, four stages"},
		},
		{[]string{"peers.py", "--streams", "1", "--tokenizer", tokenizer}, []string{"loadgen"}},
	} {
		t.Run(c.command[0], func(t *testing.T) {
			t.Parallel()
			cmd := exec.CommandContext(t.Context(), "python3", append([]string{"-B"}, c.command...)...)
			cmd.Stderr = os.Stderr
			out, err := cmd.Output()
			if err != nil || strings.Contains(string(out), "could not run") {
				t.Fatalf("%v\n%s", err, out)
			}
			for _, row := range c.rows {
				if !strings.Contains(string(out), " | "+row+" | ") {
					t.Errorf("there is no row for %s:\n%s", row, out)
				}
			}
		})
	}
}
