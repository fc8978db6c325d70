package configs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// A selection is the flags that choose jobs from InferenceX configs, or tests from TensorRT-LLM's lists.
type selection struct {
	keys                      []string
	runners, changelog, since string
	filter                    inferencex.Filter
	allowUnknown              bool
}

func addAllowUnknown(flags *pflag.FlagSet, allow *bool) {
	flags.BoolVar(allow, "allow-unknown", false, "warn of an unknown key and ignore it, where it would be an error")
}

// patterns splits each --key at its commas, except at those between the lengths in a test's id.
func (f *selection) patterns(ids bool) (all []string) {
	for _, list := range f.keys {
		for i, part := range strings.Split(list, ",") {
			if ids && i > 0 && strings.IndexAny(part, "0123456789*?") == 0 && endsInLength.MatchString(all[len(all)-1]) {
				all[len(all)-1] += "," + part
			} else {
				all = append(all, part)
			}
		}
	}
	return all
}

var endsInLength = regexp.MustCompile(`[*:+]\d+$`)

func (f *selection) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.keys, "key", nil,
		"only the configs whose key, or the tests whose id, matches `GLOB`; repeatable")
	addAllowUnknown(flags, &f.allowUnknown)
	option.BindList(flags, &f.filter.TP, "tp", option.Count, "only these tensor-parallel sizes")
	flags.StringSliceVar(&f.filter.Topologies, "topology", nil,
		"only this `NAME` in plan's Topology column, such as tp4-ep4-dpa; repeatable")
	flags.StringSliceVar(&f.filter.Recipes, "recipe", nil,
		"only the recipes whose fingerprint starts with `HEX`; repeatable")
	option.Bind(flags, &f.filter.Scenario, "scenario-type", option.Choice("TYPE", inferencex.FixedLength, inferencex.Agentic),
		"only fixed-seq-len or only agentic-coding")
	option.BindList(flags, &f.filter.Shapes, "shapes", option.Shape,
		"input and output lengths, such as 1k1k,8k1k,512x128; in a config, only these")
	option.BindList(flags, &f.filter.Conc, "concurrency", aSpan,
		"a list such as 1,8,64, or a range that doubles, such as 4..256; in a config, only these")
	flags.StringVar(&f.runners, "runners", "",
		"InferenceX's runners `FILE`, for DRAM offload (default runners.yaml beside the config)")
	flags.StringVar(&f.changelog, "changelog", "", "with --since, only the jobs that new entries of this `FILE` select")
	flags.StringVar(&f.since, "since", "", "the git revision `REV` after which entries are new")
}

func (f *selection) jobs(cmd *cobra.Command, configs []string) ([]inferencex.Job, error) {
	if (f.changelog == "") != (f.since == "") {
		return nil, errors.New("--since and --changelog go together, " +
			"as in --since origin/main --changelog perf-changelog.yaml")
	}
	files, filter := inferencex.Files{Configs: configs, Runners: f.runners, AllowUnknown: f.allowUnknown}, f.filter
	files.Warn = func(p inferencex.Problem) { fmt.Fprintln(cmd.ErrOrStderr(), display.Printable(p.String())) }
	if f.since != "" {
		jobs, err := inferencex.JobsSince(cmd.Context(), f.changelog, f.since, files)
		if errors.Is(err, inferencex.ErrRefused) {
			return nil, console.Failure{Err: err}
		} else if err != nil {
			return nil, err
		}
		filter.Keys = f.patterns(false)
		return filter.Apply(jobs)
	}
	master, err := inferencex.Load(files)
	if err != nil {
		return nil, err
	}
	jobs, err := master.Jobs(f.patterns(false)...)
	if err != nil {
		return nil, err
	}
	return filter.Apply(jobs)
}

var aSpan = option.Kind[inferencex.Span]{Name: option.Range.Name, Parse: func(text string) (inferencex.Span, error) {
	ends, err := option.Range.Parse(text)
	return inferencex.Span{First: ends[0], Last: ends[1]}, err
}}
