package cli

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var update = flag.Bool("update", false, "add new commands and flags to testdata/flags.txt and to the docs")

// Scripts are written against commands and flags, so the list of them only grows.
func TestNoFlagIsRemoved(t *testing.T) {
	const path = "testdata/flags.txt"
	listed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	present := commandLines(newRootCommand())
	slices.Sort(present)
	promised := strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Fatalf("%q is gone, which breaks the scripts that use it", line)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(present, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(present) > len(promised) {
		t.Errorf("there are new flags: add them to %s with -update", path)
	}
}

func commandLines(cmd *cobra.Command) []string {
	lines := []string{cmd.CommandPath()}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { lines = append(lines, cmd.CommandPath()+" --"+f.Name) })
	for _, child := range cmd.Commands() {
		lines = append(lines, commandLines(child)...)
	}
	return lines
}
