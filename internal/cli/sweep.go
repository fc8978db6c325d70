package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/configs"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

func newSweepCommand() *cobra.Command {
	var (
		points pointFlags
		config configs.SweepFlags
	)
	cmd := &cobra.Command{
		Use:   "sweep [CONFIG...]",
		Short: "Measure many points, and resume after an interruption",
		Long: `Measure every shape at every concurrency or rate, or the points of InferenceX
configs or of a list of TensorRT-LLM's perf tests.

Each point is saved as it ends. The same command again skips the valid points and
measures the rest. Exits 1 unless every point is valid. Rates are measured for a
minute each by default, from the lowest up, until one overloads the server.

A config's points follow InferenceX's conventions unless a flag says otherwise:
its prompts, --range-ratio 0.8, 10 × concurrency requests after 2 × concurrency
of warm-up, --chat-template for MTP, and --max-error-rate 0.05.`,
		Example: `  loadgen sweep --concurrency 4..256 --shapes 1k1k,1k8k,8k1k --out-dir results/new
  loadgen sweep --rate 5..80 --duration 2m --gpus 8 --gpu-price 2.50 --out-dir results/rates
  loadgen sweep nvidia-master.yaml --key qwen3.5-fp8-b200-sglang-mtp --tp 4 --out-dir results/qwen
  loadgen sweep nvidia-master.yaml --key 'qwen3.5-fp8-b200-*' --out-dir results/qwen --serve ./serve.sh
  loadgen sweep llm_perf_core.yml --key 'minimax_m3_fp4-serve-*' --out-dir results/m3 --serve ./serve.sh`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runSweep(cmd, &points, &config, paths) },
	}
	flags := cmd.Flags()
	points.addFolderFlags(flags)
	flags.BoolVar(&points.ReuseServer, "reuse-server", false,
		"with --serve, start one server for each deployment, not for each job")
	option.BindFunc(flags, "rate", "LIST", "arrivals per second: a list such as 5,10,20, or a range that doubles, such as 5..80",
		func(text string) error {
			ranges, err := option.ParseList(text, option.Rates)
			for _, ends := range ranges {
				for rate := ends[0]; rate < ends[1]; rate *= 2 {
					points.Rates = append(points.Rates, rate)
				}
				points.Rates = append(points.Rates, ends[1])
			}
			return err
		})
	bindSLO(flags, &points.Base.SLO, "judge each point by this in the table and the report, such as 'p99_ttft<=500ms'")
	config.AddSelectionFlags(flags)
	option.Bind(flags, &points.Repeat, "repeat", option.Count, "measure each point this many times (default 1)")
	points.addRunFlags(cmd)
	config.AddJobFlags(flags)
	return cmd
}

func runSweep(cmd *cobra.Command, points *pointFlags, config *configs.SweepFlags, paths []string) error {
	stop, err := simulateIfAsked(cmd, &points.Base, points.workload.tokenizer, points.workload.chatOptions)
	if err != nil {
		return err
	}
	defer stop()
	if err := points.resolve(cmd); err != nil {
		return err
	}
	if err := config.Apply(cmd, paths, &points.Config); err != nil {
		return err
	}
	if err := points.limitConcurrency(cmd); err != nil {
		return err
	}
	outcomes, err := sweep.Run(cmd.Context(), points.Config)
	if err != nil && !errors.Is(err, loadgen.ErrInvalid) {
		return err
	}
	fmt.Fprint(cmd.OutOrStdout(), sweep.Table(outcomes))
	fmt.Fprintln(cmd.ErrOrStderr())
	points.writeReport(cmd.ErrOrStderr())
	if err != nil {
		return fmt.Errorf("%w; the same command measures only those again", err)
	}
	return nil
}
