package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

func newReplayCommand() *cobra.Command {
	var (
		cfg      loadgen.Config
		workload replay.Workload
		tok      tokenizerFlag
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
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := tok.check(cmd); err != nil {
				return err
			}
			if workload.Corpus, err = loadCorpus(cmd, args[0]); err != nil {
				return err
			}
			workload.Tokenizer = tok.forReplay(cmd, cfg)
			return output.measure(cmd, configureReplay(cmd.Flags(), workload, cfg))
		},
	}
	flags := cmd.Flags()
	addModelFlags(flags, &cfg)
	flags.Lookup("api").Usage = "completions or chat (default chat for Weka traces, completions for Mooncake)"
	option.Bind(flags, &cfg.Concurrency, "concurrency", option.Count, "session trees open at once (default 1; no limit for Mooncake)")
	flags.BoolVar(&workload.Once, "once", false, "play every trace once, from its first request")
	option.Bind(flags, &workload.Scenario, "scenario", aScenario, "agentx: apply InferenceX's start instants, warm-up, recycling, idle caps and validity rules")
	option.Bind(flags, &cfg.Duration, "duration", option.Duration, "start nothing new after this long (default 1h with --scenario)")
	option.Bind(flags, &cfg.Grace, "grace", option.Duration, "cancel what is still open this long after --duration (default 30s with --scenario)")
	option.Bind(flags, &cfg.Requests, "requests", option.Count, "sessions to play: Weka traces or Mooncake rows")
	addTraceFlags(flags, &workload)
	tok.addFlag(flags)
	addMeasureFlags(flags, &cfg, &output)
	return cmd
}

// addTraceFlags adds the flags that say how traces are played.
func addTraceFlags(flags *pflag.FlagSet, w *replay.Workload) {
	option.Bind(flags, &w.Speed, "speed", option.Positive, "divide every recorded delay by this (default 1)")
	option.Bind(flags, &w.MaxContext, "max-context-length", option.Count, "drop traces that need more tokens than this, in and out")
	option.Bind(flags, &w.IdleCap, "idle-cap", option.Duration, "cut a tree's pauses to this, before --speed (default 5m under AgentX's rules, else none)")
	flags.StringSliceVar(&w.Affinity.Headers, "session-header", nil, "send each conversation's id under this `NAME` too, such as X-Session-ID; repeatable")
}

var aScenario = option.Kind[*replay.Scenario]{Name: "NAME", Parse: func(text string) (*replay.Scenario, error) {
	if text != "agentx" && text != aiperfScenario {
		return nil, errors.New("the only scenario is agentx")
	}
	return replay.AgentX(), nil
}}

// configureReplay is Workload.Configure, except that a zero given on the command line stands.
func configureReplay(flags *pflag.FlagSet, w replay.Workload, given loadgen.Config) loadgen.Config {
	if w.Scenario != nil && flags.Changed("max-error-rate") {
		w.Scenario.AbortErrorRate = max(w.Scenario.AbortErrorRate, given.MaxErrorRate)
	}
	cfg := w.Configure(given)
	if flags.Changed("seed") {
		cfg.Seed = given.Seed
	}
	if flags.Changed("max-error-rate") {
		cfg.MaxErrorRate = given.MaxErrorRate
	}
	if flags.Changed("temperature") {
		cfg.ExtraBody = given.ExtraBody
	}
	return cfg
}

// loadCorpus reads traces from a file, a folder or the hub, and says what it found.
func loadCorpus(cmd *cobra.Command, source string) (*replay.Corpus, error) {
	corpus, err := replay.Load(cmd.Context(), source, newHub(cmd))
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Read", corpus)
	return corpus, nil
}
