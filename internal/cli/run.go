package cli

import (
	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/loadgen"
)

func newRunCommand() *cobra.Command {
	var (
		cfg      loadgen.Config
		workload workloadFlags
		output   pointOutput
	)
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Measure one point",
		Long: `Measure one point: a prompt length, an output length and a load.

The summary goes to standard output and the result to a JSON file. Ctrl-C saves
what was measured so far, marked invalid.`,
		Example: `  loadgen run --sim
  loadgen run --url http://127.0.0.1:8000 --isl 8k --osl 1k --concurrency 64
  loadgen run --api chat --rate 20 --duration 2m --goodput ttft:500,tpot:50
  loadgen run --api chat --turns 4 --think 5s --system-len 1500 --isl 'lognormal(median=200, p99=2k)'
  loadgen run --traffic examples/traffic/rag-and-chat.yaml
  loadgen run --concurrency 32 --slo 'p99_ttft<=500ms' --out point.json`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			stop, err := simulateIfAsked(cmd, &cfg, workload.tokenizer, workload.chatOptions)
			if err != nil {
				return err
			}
			defer stop()
			if err := workload.apply(cmd, &cfg); err != nil {
				return err
			}
			return output.measure(cmd, cfg)
		},
	}
	flags := cmd.Flags()
	addModelFlags(flags, &cfg)
	addSimFlag(flags)
	addLoadFlags(flags, &cfg)
	workload.addFlags(flags)
	addMeasureFlags(flags, &cfg, &output)
	return cmd
}
