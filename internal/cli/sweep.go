package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

const maxRepeat = 1000

type sweepFlags struct {
	pointFlags
	selection jobFlags
	layout    sweep.Layout

	// For a config's agentic points.
	traces string
	replay replay.Options
}

func newSweepCommand() *cobra.Command {
	var f sweepFlags
	cmd := &cobra.Command{
		Use:   "sweep [CONFIG...]",
		Short: "Measure many points, and resume after an interruption",
		Long: `Measure every shape at every concurrency, or the points of InferenceX configs.

Each point is saved as it ends. The same command again skips the valid points and
measures the rest. Exits 1 unless every point is valid.

A config's points follow InferenceX's conventions unless a flag says otherwise:
its prompts, --range-ratio 0.8, 10 × concurrency requests after 2 × concurrency
of warm-up, --chat-template for MTP, and --max-error-rate 0.05.`,
		Example: `  loadgen sweep --concurrency 4..256 --shapes 1k1k,1k8k,8k1k --out-dir results/new
  loadgen sweep nvidia-master.yaml --key qwen3.5-fp8-b200-sglang-mtp --tp 4 --out-dir results/qwen
  loadgen sweep nvidia-master.yaml --key 'qwen3.5-fp8-b200-*' --out-dir results/qwen --serve ./serve.sh`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.addFolderFlags(flags)
	flags.BoolVar(&f.layout.ReuseServer, "reuse-server", false, "with --serve, start one server for each deployment, not for each job")
	f.selection.addFlags(flags)
	option.Bind(flags, &f.layout.Repeat, "repeat", option.Count, "measure each point this many times (default 1)")
	flags.StringVar(&f.layout.Machine, "machine", "", "the machine's `NAME` in a config's result names (default the config's runner)")
	f.addRunFlags(flags)
	flags.StringVar(&f.traces, "traces", "", "for agentic points, a `PATH` or a hub dataset (default InferenceX's corpus for the model)")
	console.AddTraceFlags(flags, &f.replay)
	return cmd
}

func (f *sweepFlags) run(cmd *cobra.Command, configs []string) error {
	if f.layout.Repeat > maxRepeat {
		return fmt.Errorf("--repeat may be %d at most", maxRepeat)
	}
	if err := f.resolve(cmd); err != nil {
		return err
	}
	if f.options.Serve == "" {
		f.layout.ReuseServer = true // so that repeats go round the whole curve
	}
	plan := f.configBatches
	if len(configs) == 0 && f.selection.since == "" && f.selection.changelog == "" {
		plan = f.gridBatches
	}
	batches, err := plan(cmd, configs)
	if err != nil {
		return err
	}
	folder, err := f.open(cmd)
	if err != nil {
		return err
	}
	defer folder.Close()

	outcomes, err := folder.Run(cmd.Context(), batches)
	if !slices.ContainsFunc(outcomes, func(o sweep.Outcome) bool { return o.Result != nil }) {
		if err == nil {
			err = errors.New("no point could be measured: " + outcomes[0].Cause())
		}
		return err
	}
	printCurves(cmd.OutOrStdout(), outcomes, func(sweep.Outcome) string { return "" })
	fmt.Fprintln(cmd.ErrOrStderr())
	f.writeReport(cmd.ErrOrStderr())
	total := len(outcomes)
	if bad := slices.DeleteFunc(outcomes, func(o sweep.Outcome) bool { return o.Err == nil }); len(bad) > 0 {
		return console.Failure{Err: errors.Join(err, fmt.Errorf("%d of %s did not end valid; the same command measures only those again", len(bad), counted(total, "point")))}
	}
	return nil
}

func (f *sweepFlags) gridBatches(cmd *cobra.Command, _ []string) ([]sweep.Batch, error) {
	if name := firstGiven(cmd, "key", "tp", "topology", "recipe", "scenario-type", "runners", "machine",
		"traces", "speed", "max-context-length", "idle-cap", "session-header"); name != "" {
		return nil, fmt.Errorf("--%s is for the points of an InferenceX config: give the config file too, or drop the flag", name)
	}
	shapes := f.selection.filter.Shapes
	if name := firstGiven(cmd, "isl", "osl", "dataset"); name != "" && len(shapes) > 0 {
		return nil, fmt.Errorf("--shapes and --%s both give lengths: drop one of the two", name)
	} else if len(shapes) == 0 {
		shapes = []inferencex.Shape{f.shape()}
	}
	var concurrencies []int
	for _, span := range f.selection.filter.Conc {
		concurrencies = append(concurrencies, span.Doublings()...)
	}
	if len(concurrencies) == 0 {
		return nil, errors.New("give the points: --concurrency, such as 4..256 or 1,8,64, or an InferenceX config")
	}
	return f.layout.Grid(shapes, concurrencies, f.prompts.Maker(f.cfg)), nil
}

// firstGiven returns the first of the flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	if at := slices.IndexFunc(names, cmd.Flags().Changed); at >= 0 {
		return names[at]
	}
	return ""
}
