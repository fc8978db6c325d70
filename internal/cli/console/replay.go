package console

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
)

// AddTraceFlags adds the flags that say how traces are played.
func AddTraceFlags(flags *pflag.FlagSet, o *replay.Options) {
	option.Bind(flags, &o.Speed, "speed", option.Positive, "divide every recorded delay by this (default 1)")
	option.Bind(flags, &o.MaxContext, "max-context-length", option.Count,
		"drop traces that need more tokens than this, in and out")
	option.Bind(flags, &o.IdleCap, "idle-cap", option.Duration,
		"cut a tree's pauses to this, before --speed (default 5m under AgentX's rules, else none)")
	flags.StringSliceVar(&o.SessionHeaders, "session-header", nil,
		"send each conversation's id under this `NAME` too, such as X-Session-ID; repeatable")
}

// LoadRecording reads traces from a file, a folder or the hub, and says what it found.
func LoadRecording(cmd *cobra.Command, path string) (*replay.Recording, error) {
	recording, err := replay.Load(cmd.Context(), replay.Source{Path: path, Hub: new(Hub(cmd))})
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Read", recording)
	return recording, nil
}

// ConfigureReplay is Recording.Configure, except that a zero given on the command line stands.
func ConfigureReplay(flags *pflag.FlagSet, r *replay.Recording, o replay.Options, given loadgen.Config) loadgen.Config {
	cfg := r.Configure(given, o)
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
