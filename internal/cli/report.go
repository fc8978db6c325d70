package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen/report"
)

func newReportCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "report PATH...",
		Short: "Draw saved results as one HTML page",
		Long: `Draw saved results as one HTML page that opens offline, or list them as CSV.

Each PATH is a file or a folder of results from loadgen, benchmark_serving.py or
InferenceX.`,
		Example: `  loadgen report results/ --out report.html
  loadgen report results/old results/new --out both.html
  loadgen report results/ --out points.csv`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("give the files or folders of results to draw, as in: loadgen report results/")
			}
			if err := report.Write(out, paths...); err != nil {
				return err
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "Wrote", display.Printable(out))
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "report.html", "the `FILE` to write: a page if it ends in .html, a table if in .csv")
	return cmd
}
