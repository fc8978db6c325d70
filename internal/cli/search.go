package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

func newSearchCommand() *cobra.Command {
	points := pointFlags{Config: sweep.Config{Concurrency: []int{1, 4096}, Tolerance: 0.02}}
	cmd := &cobra.Command{
		Use:   "search",
		Short: "Find the highest concurrency that meets an objective",
		Long: `Find the highest concurrency that meets an objective, in about ten points.

Each point is saved as in a sweep, and the answer goes to search.json as
best_concurrency. A point is judged in its steady state, after a warm-up, and does
not meet the objective if a request failed. If the server was down, the point is
measured again. Exits 1 if no concurrency meets it, or if the search stops early.`,
		Example: `  loadgen search --slo 'p99_ttft<=500ms,p99_tpot<=50ms' --concurrency 1..4096 --out-dir results/limit
  loadgen search --slo 'median_tpot<=2ms' --isl 128 --osl 32 --out-dir results/sim --serve 'loadgen sim'`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return runSearch(cmd, &points) },
	}
	flags := cmd.Flags()
	bindObjective(flags, &points.Objective, "what a point must meet, such as 'p99_ttft<=500ms,p99_tpot<=50ms'")
	option.BindFunc(flags, "concurrency", "RANGE", "the range to search (default 1..4096)", func(text string) error {
		ends, err := option.Range.Parse(text)
		points.Concurrency = ends[:]
		return err
	})
	option.Bind(flags, &points.Tolerance, "tolerance", option.Share,
		"stop when the limit is known to within this share; 0 is exact")
	points.addFolderFlags(flags)
	points.addRunFlags(cmd)
	flags.Lookup("warmup").Usage += " (default 2 × concurrency)"
	return cmd
}

func runSearch(cmd *cobra.Command, points *pointFlags) error {
	if err := points.resolve(cmd); err != nil {
		return err
	}
	points.NoWarmup = cmd.Flags().Changed("warmup") && points.Base.Warmup == 0
	answer, err := sweep.Search(cmd.Context(), points.Config)
	if len(answer.Trials) == 0 && !errors.Is(err, sweep.ErrDown) {
		return err
	}
	points.writeReport(cmd.ErrOrStderr())
	fmt.Fprint(cmd.OutOrStdout(), answer.Text())
	switch {
	case err != nil:
		return console.Failuref("the search stopped early; the same command resumes it: %w", err)
	case answer.Best == nil:
		return console.Failuref("not even concurrency %d meets %s", answer.Range[0], answer.Objective)
	}
	return nil
}
