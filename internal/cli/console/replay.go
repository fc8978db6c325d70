package console

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/text/display"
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

// AddSourceFlags adds the flags that say how a log or a trace is read.
func AddSourceFlags(flags *pflag.FlagSet, s *replay.Source) {
	c := &s.Columns
	roles := map[string]*string{"time": &c.Time, "input": &c.Input, "output": &c.Output, "session": &c.Session, "class": &c.Class}
	option.BindFunc(flags, "columns", "LIST", "a log's columns, such as time=A,input=B,output=C; also session and class, which may be none", func(text string) error {
		for pair := range strings.SplitSeq(text, ",") {
			role, name, _ := strings.Cut(pair, "=")
			target := roles[strings.ToLower(strings.TrimSpace(role))]
			if target == nil || strings.TrimSpace(name) == "" {
				return fmt.Errorf("%q is not time, input, output, session or class with a column's name, as in %s=NAME",
					pair, cmp.Or(display.Nearest(role, slices.Sorted(maps.Keys(roles))), "time"))
			}
			*target = strings.TrimSpace(name)
		}
		return nil
	})
	option.Bind(flags, &s.TimeUnit, "time-unit", option.Kind[time.Duration]{Name: "UNIT", Parse: parseTimeUnit},
		"s, ms, us or ns: the unit of a timestamp that is a bare number (default: worked out)")
	option.Bind(flags, &s.BlockSize, "block-size", option.Count, "tokens for each of a trace's hash_ids (default: worked out)")
}

func parseTimeUnit(text string) (time.Duration, error) {
	text = strings.ToLower(text)
	spelled := map[string]string{"sec": "s", "second": "s", "millisecond": "ms", "microsecond": "us", "nanosecond": "ns"}
	unit, err := time.ParseDuration("1" + cmp.Or(spelled[strings.TrimSuffix(text, "s")], text))
	if err != nil || strings.ContainsAny(text, "0123456789.") {
		return 0, errors.New("give s, ms, us or ns")
	}
	return unit, nil
}

// LoadRecording reads traces from a file, a folder or the hub, and says what it found.
func LoadRecording(cmd *cobra.Command, source replay.Source) (*replay.Recording, error) {
	source.Hub = new(Hub(cmd))
	recording, err := replay.Load(cmd.Context(), source)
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
