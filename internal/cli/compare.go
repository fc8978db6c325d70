package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen/compare"
)

func newCompareCommand() *cobra.Command {
	opts := compare.Options{Threshold: 0.05, Statistic: "mean"}
	format := "text"
	cmd := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Test whether the server got slower",
		Long: `Test whether the server got slower. OLD and NEW are files or folders of results
from loadgen, benchmark_serving.py or InferenceX.

Points are paired by workload, load and topology, and several results of one
point are its repeats. A change is a regression if it is clear of the noise and
beyond the threshold.

Exit status: 0 passed; 1 a regression, an invalid new result or a point missing
from NEW; 2 the results cannot be compared.`,
		Example: `  loadgen compare results/v0.20.2 results/v0.21.0
  loadgen compare old.json new.json --threshold 10%
  loadgen compare main/ branch/ --format markdown > comment.md`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) != 2 {
				return fmt.Errorf("give two files or folders, the old results and the new, not %d", len(paths))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if opts.Threshold == 0 {
				opts.Threshold = -1 // to the library, zero means the default
			}
			comparison, err := compare.Paths(paths[0], paths[1], opts)
			if err != nil {
				return err
			}
			err = printComparison(cmd.OutOrStdout(), comparison, format)
			if err != nil || comparison.Passed {
				return err
			}
			return console.Failuref("%s", comparison.Summary)
		},
	}
	flags := cmd.Flags()
	option.Bind(flags, &opts.Threshold, "threshold", aPercentage, "how much worse a metric must be to fail, such as 5% or 0.05")
	option.Bind(flags, &format, "format", option.Choice("FORMAT", "text", "markdown", "json"), "text, markdown or json")
	option.Bind(flags, &opts.Statistic, "statistic", aStatistic, "of the latencies: mean, median or a percentile such as p99")
	option.Bind(flags, &opts.Noise, "noise", aPercentage, "the noise between runs, if you know it, for points with no repeats")
	flags.StringSliceVar(&opts.IgnoreLabels, "ignore-label", nil, "pair points whatever their value of the label `KEY`; repeatable")
	flags.BoolVar(&opts.AllowUnlike, "allow-unlike", false, "compare points even if they did different work")
	return cmd
}

func printComparison(out io.Writer, comparison *compare.Comparison, format string) (err error) {
	switch format {
	case "json":
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(comparison)
	case "markdown":
		_, err = io.WriteString(out, comparison.Markdown())
	default:
		_, err = io.WriteString(out, comparison.Text())
	}
	return err
}

// aPercentage is "5%" or "0.05". A bare number from 1 up can only be meant as a percentage.
var aPercentage = option.Kind[float64]{Name: "SHARE", Parse: func(text string) (float64, error) {
	digits, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(digits, 64)
	if percent || share >= 1 {
		share /= 100
	}
	if err == nil && share >= 0 && share <= 100 {
		return share, nil
	}
	return 0, errors.New("give a percentage such as 5%, or a share such as 0.05")
}}

// aStatistic is any text, which the library checks.
var aStatistic = option.Kind[string]{Name: "NAME", Parse: func(text string) (string, error) { return text, nil }}
