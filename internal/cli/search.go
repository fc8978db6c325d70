package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

func newSearchCommand() *cobra.Command {
	var points pointFlags
	search := sweep.Search{Range: inferencex.Span{First: 1, Last: 4096}, Tolerance: 0.02}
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
		RunE: func(cmd *cobra.Command, _ []string) error { return runSearch(cmd, &points, search) },
	}
	flags := cmd.Flags()
	bindObjective(flags, &search.Objective, "what a point must meet, such as 'p99_ttft<=500ms,p99_tpot<=50ms'")
	option.BindFunc(flags, "concurrency", "RANGE", "the range to search (default 1..4096)", func(text string) (err error) {
		search.Range, err = aSpan.Parse(text)
		return err
	})
	option.Bind(flags, &search.Tolerance, "tolerance", option.Share, "stop when the limit is known to within this share; 0 is exact")
	points.addFolderFlags(flags)
	points.addRunFlags(flags)
	flags.Lookup("warmup").Usage += " (default 2 × concurrency)"
	return cmd
}

func runSearch(cmd *cobra.Command, points *pointFlags, search sweep.Search) error {
	if search.Objective == "" {
		return errors.New("give --slo: what a point must meet, such as 'p99_ttft<=500ms,p99_tpot<=50ms'")
	}
	if err := points.resolve(cmd); err != nil {
		return err
	}
	search.Shape, search.Point = points.shape(), points.prompts.Maker(points.cfg)
	search.DefaultWarmup = !cmd.Flags().Changed("warmup")
	folder, err := points.open(cmd)
	if err != nil {
		return err
	}
	defer folder.Close()

	answer, err := folder.Search(cmd.Context(), search)
	if len(answer.Trials) == 0 && !errors.Is(err, sweep.ErrDown) {
		return err
	}
	printTrials(cmd.OutOrStdout(), answer.Trials)
	points.writeReport(cmd.ErrOrStderr())
	if answer.ColdStart && search.DefaultWarmup && !points.cfg.DrainWarmup {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: the folder's points had no warm-up, "+
			"so the search went on without one. "+
			"The opening burst counts, and the limit may be far higher: --overwrite searches in the steady state")
	}
	if limiting, found := answer.Limiting(); found && errors.Is(limiting.Err, sweep.ErrDown) {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: the server went down twice at concurrency %d, which counts as a miss; "+
			"if the load was not the cause, run the same command again\n", limiting.Concurrency)
	}
	if answer.ClientLimited() {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: the client was a limit at concurrency %d, so the server's may be higher\n", *answer.LowestFailing)
	}
	if limiting, found := answer.Limiting(); found {
		clauses, _ := limiting.Result.Check(search.Objective) // the flag has checked it
		fmt.Fprintf(cmd.OutOrStdout(), "\nAt concurrency %d, with %d failed:\n", limiting.Concurrency, limiting.Result.Failed)
		for _, clause := range clauses {
			fmt.Fprintln(cmd.OutOrStdout(), " ", display.Printable(clause.String()))
		}
	}
	switch {
	case err != nil:
		return console.Failuref("the search stopped early; the same command resumes it: %w", err)
	case answer.Best == nil:
		return console.Failuref("not even concurrency %d meets %s", search.Range.First, search.Objective)
	case answer.LowestFailing == nil:
		fmt.Fprintf(cmd.OutOrStdout(), "\nBest concurrency: %d, the top of the range; the limit may be higher\n", *answer.Best)
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "\nBest concurrency: %d (%d does not meet %s)\n", *answer.Best, *answer.LowestFailing, display.Printable(search.Objective))
	}
	return nil
}

func printTrials(out io.Writer, trials []sweep.Trial) {
	outcomes := make([]sweep.Outcome, len(trials))
	for i, trial := range trials {
		outcomes[i] = trial.Outcome
	}
	printCurves(out, outcomes, func(o sweep.Outcome) string {
		if slices.ContainsFunc(trials, func(t sweep.Trial) bool { return t.Name == o.Name && t.Met }) {
			return "meets"
		}
		return "misses"
	})
}
