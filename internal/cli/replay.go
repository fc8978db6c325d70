package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

func newReplayCommand() *cobra.Command {
	var (
		cfg      loadgen.Config
		options  replay.Options
		scenario string
		output   pointOutput
	)
	cmd := &cobra.Command{
		Use:   "replay PATH",
		Short: "Replay recorded agent sessions or arrival traces",
		Long: `Replay recorded traffic, with its lengths, its delays and its shared prefixes.

PATH is a file, a folder or a dataset on the Hugging Face hub. Weka traces play
on the chat API as trees of conversations, --concurrency at a time, and repeat
until --duration ends; without one, each plays once. A Mooncake trace plays
open-loop at its timestamps.`,
		Example: `  loadgen replay traces/ --once --concurrency 8 --speed 10
  loadgen replay semianalysisai/cc-traces-weka-062126 --scenario agentx --concurrency 64
  loadgen replay conversation_trace.jsonl --max-context-length 32k`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file, folder or dataset name (see loadgen replay --help)")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := console.StartFinder(cmd, options.Finder); err != nil {
				return err
			}
			recording, err := console.LoadRecording(cmd, args[0])
			if err != nil {
				return err
			}
			options.AgentX = scenario != ""
			cfg = console.ConfigureReplay(cmd.Flags(), recording, options, cfg)
			return output.measure(cmd, cfg)
		},
	}
	flags := cmd.Flags()
	addModelFlags(flags, &cfg)
	flags.Lookup("api").Usage = "completions or chat (default chat for Weka traces, completions for Mooncake)"
	option.Bind(flags, &cfg.Concurrency, "concurrency", option.Count,
		"session trees open at once (default 1; no limit for Mooncake)")
	flags.BoolVar(&options.Once, "once", false, "play every trace once, from its first request")
	option.Bind(flags, &scenario, "scenario", option.Choice("NAME", "agentx", "inferencex-agentx-mvp"),
		"agentx: apply InferenceX's start instants, warm-up, recycling, idle caps and validity rules")
	option.Bind(flags, &cfg.Duration, "duration", option.Duration,
		"start nothing new after this long (default 1h with --scenario)")
	option.Bind(flags, &cfg.Grace, "grace", option.Duration,
		"cancel what is still open this long after --duration (default 30s with --scenario)")
	option.Bind(flags, &cfg.Requests, "requests", option.Count, "sessions to play: Weka traces or Mooncake rows")
	console.AddTraceFlags(flags, &options)
	options.Finder = console.AddTokenizerFlag(flags)
	addMeasureFlags(flags, &cfg, &output)
	return cmd
}
