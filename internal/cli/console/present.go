package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// StandardOutput is the path that stands for it.
const StandardOutput = "-"

// Present saves a result at path, and prints its summary and warnings.
func Present(cmd *cobra.Command, res *loadgen.Result, path string) (err error) {
	stdout, stderr := cmd.OutOrStdout(), cmd.ErrOrStderr()
	// Saving comes first: a closed pipe ends the process at the first print.
	if path == StandardOutput {
		err = printJSON(stdout, res)
		stdout = stderr
	} else {
		err = res.Save(path)
	}
	if errors.Is(err, files.ErrLost) && printJSON(stderr, res) == nil {
		err = fmt.Errorf("%w; the result is printed above", err)
	}
	fmt.Fprint(stdout, res.Summary())
	fmt.Fprintln(stderr)
	PrintWarnings(stderr, res)
	printMetricsNotes(stderr, res.Server.Metrics)
	if err == nil && path != StandardOutput {
		fmt.Fprintln(stderr, "Saved", display.Printable(path))
	}
	return err
}

// printMetricsNotes leaves out the pages that never answered, since most servers lack one of the usual two.
func printMetricsNotes(out io.Writer, metrics loadgen.ServerMetrics) {
	for _, note := range metrics.Notes {
		if page, _, _ := strings.Cut(note, ": "); slices.Contains(metrics.URLs, page) {
			fmt.Fprintln(out, "note:", Message(note))
		}
	}
}

func printJSON(out io.Writer, res *loadgen.Result) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(res)
}
