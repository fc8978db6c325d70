package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

func newSearchCommand() *cobra.Command {
	points := pointFlags{Config: sweep.Config{Concurrency: []int{1, 4096}, Tolerance: 0.02}}
	cmd := &cobra.Command{
		Use:   "search",
		Short: "Find the highest concurrency or rate that meets an SLO",
		Long: `Find the highest concurrency or rate that meets an SLO, in about ten points.

Each point is saved as in a sweep, and the answer goes to search.json as
best_concurrency or best_rate. A point is judged in its steady state, and does
not meet the SLO if a request failed. If the server was down, the point is
measured again. Exits 1 if no point meets it, or if the search stops early.

A rate must also leave no growing backlog. Without --requests or --duration, it
runs until its verdict is clear, for up to --max-duration or 25,600 requests.`,
		Example: `  loadgen search --slo 'p99_ttft<=500ms,p99_tpot<=50ms' --concurrency 1..4096 --out-dir results/limit
  loadgen search --slo 'p99_ttft<=2s' --rate 1..200 --gpus 8 --gpu-price 2.50 --peak 900 --out-dir results/capacity
  loadgen search --slo 'median_tpot<=2ms' --isl 128 --osl 32 --out-dir results/sim --sim`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error { return runSearch(cmd, &points) },
	}
	flags := cmd.Flags()
	bindSLO(flags, &points.SLO, "what a point must meet, such as 'p99_ttft<=500ms,p99_tpot<=50ms'")
	option.BindFunc(flags, "concurrency", "RANGE", "the range to search (default 1..4096)", func(text string) error {
		ends, err := option.Range.Parse(text)
		points.Concurrency = ends[:]
		return err
	})
	option.BindFunc(flags, "rate", "RANGE", "search these arrivals per second instead, such as 1..200", func(text string) error {
		ends, err := option.Rates.Parse(text)
		points.Rates = ends[:]
		return err
	})
	option.Bind(flags, &points.MaxDuration, "max-duration", option.Duration,
		"the longest run of a rate whose verdict stays unclear (default 10m)")
	option.Bind(flags, &points.Peak, "peak", option.Positive, "work out the replicas, and with --gpus the GPUs, for this rate or concurrency")
	option.Bind(flags, &points.Tolerance, "tolerance", option.Share,
		"stop when the limit is known to within this share; 0 is exact")
	points.addFolderFlags(flags)
	points.addRunFlags(cmd)
	flags.Lookup("warmup").Usage += " (default 2 × concurrency, or a tenth of a rate's run of no set length)"
	return cmd
}

func runSearch(cmd *cobra.Command, points *pointFlags) error {
	stop, err := simulateIfAsked(cmd, &points.Base, points.workload.tokenizer, points.workload.chatOptions)
	if err != nil {
		return err
	}
	defer stop()
	if err := points.resolve(cmd); err != nil {
		return err
	}
	if err := points.limitConcurrency(cmd); err != nil {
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
	case errors.Is(err, sweep.ErrDown) || errors.Is(err, loadgen.ErrInterrupted):
		return console.Failuref("the search stopped early; the same command resumes it: %w", err)
	case err != nil:
		return console.Failuref("the search stopped early: %w", err)
	case answer.Best == nil && answer.BestRate == nil:
		kind := cmp.Or(display.OnlyIf(len(points.Rates) > 0, "rate"), "concurrency")
		none := "no " + kind + " that was tried" // a floor on throughput sends a search upward
		if last := answer.Trials[len(answer.Trials)-1]; cmp.Or(last.Rate, float64(last.Concurrency)) == answer.Range[0] {
			none = "not even " + kind + " " + display.Decimal(answer.Range[0])
		}
		return console.Failuref("%s meets %s: it is limited by %s", none,
			cmp.Or(display.OnlyIf(answer.SLO == "", "the classes' SLOs"), "the SLO"), display.Printable(answer.LimitedBy))
	}
	return nil
}
