package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func newReplayCommand() *cobra.Command {
	var (
		cfg      loadgen.Config
		source   replay.Source
		options  replay.Options
		scenario string
		output   pointOutput
	)
	cmd := &cobra.Command{
		Use:   "replay PATH",
		Short: "Replay production logs, agent sessions or arrival traces",
		Long: `Replay recorded traffic, with its lengths, its delays and its shared prefixes.

PATH is a file, a folder or a dataset on the Hugging Face hub. Weka traces play
on the chat API as trees of conversations, --concurrency at a time, and repeat
until --duration ends; without one, each plays once. A Mooncake trace, or a log
in CSV or JSON Lines, plays open-loop at its timestamps. Azure's, BurstGPT's,
Bailian's and LiteLLM's logs need no flags; name another's columns with --columns.`,
		Example: `  loadgen replay traces/ --once --concurrency 8 --speed 10
  loadgen replay semianalysisai/cc-traces-weka-062126 --scenario agentx --concurrency 64
  loadgen replay conversation_trace.jsonl --max-context-length 32k
  loadgen replay gateway.csv --columns time=ts,input=tokens_in,output=tokens_out --time-unit ms`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file, folder or dataset name (see loadgen replay --help)")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			stop, err := simulateIfAsked(cmd, &cfg, options.Finder, tokenizer.ChatOptions{})
			if err != nil {
				return err
			}
			defer stop()
			if _, err := console.StartFinder(cmd, options.Finder); err != nil {
				return err
			}
			source.Path = args[0]
			recording, err := console.LoadRecording(cmd, source)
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
	addSimFlag(flags)
	flags.Lookup("api").Usage = "completions, chat, responses, messages, embeddings or rerank (default chat for Weka traces, else completions)"
	option.Bind(flags, &cfg.Concurrency, "concurrency", option.Count,
		"session trees open at once (default 1; no limit for Mooncake and logs)")
	flags.BoolVar(&options.Once, "once", false, "play every trace once, from its first request")
	option.Bind(flags, &scenario, "scenario", option.Choice("NAME", "agentx", "inferencex-agentx-mvp"),
		"agentx: apply InferenceX's start instants, warm-up, recycling, idle caps and validity rules")
	option.Bind(flags, &cfg.Duration, "duration", option.Duration,
		"start nothing new after this long (default 1h with --scenario)")
	option.Bind(flags, &cfg.Grace, "grace", option.Duration,
		"cancel what is still open this long after --duration (default 30s with --scenario)")
	option.Bind(flags, &cfg.Requests, "requests", option.Count, "sessions to play: Weka traces, rows or conversations")
	console.AddTraceFlags(flags, &options)
	console.AddSourceFlags(flags, &source)
	options.Finder = console.AddTokenizerFlag(flags)
	addMeasureFlags(flags, &cfg, &output)
	return cmd
}
