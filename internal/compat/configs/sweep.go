// Package configs has the commands that read InferenceX's configs and TensorRT-LLM's test lists:
// plan, changelog, and the part of sweep that turns their jobs into points.
package configs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/compat/perftest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// SweepFlags are the flags of sweep that select a config's jobs and say how to run them.
type SweepFlags struct {
	selection selection
	machine   string
	traces    string
	replay    replay.Options
}

// AddSelectionFlags adds the flags that plan has too.
func (f *SweepFlags) AddSelectionFlags(flags *pflag.FlagSet) { f.selection.addFlags(flags) }

// AddJobFlags adds the flags that say how a config's jobs are named and run.
func (f *SweepFlags) AddJobFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.machine, "machine", "",
		"the machine's `NAME` in a config's result names (default the config's runner)")
	flags.StringVar(&f.traces, "traces", "",
		"for agentic points, a `PATH` or a hub dataset (default InferenceX's corpus for the model)")
	console.AddTraceFlags(flags, &f.replay)
}

// Apply gives cfg the points of the configs at paths. With no config, it gives cfg the values of
// --concurrency and --shapes, which are otherwise filters.
func (f *SweepFlags) Apply(cmd *cobra.Command, paths []string, cfg *sweep.Config) (err error) {
	if len(paths) > 0 || f.selection.since != "" || f.selection.changelog != "" {
		if len(cfg.Rates) > 0 {
			return errors.New("a config's points have a concurrency each: drop --rate, or sweep with no config")
		}
		cfg.Points, err = f.points(cmd, paths, *cfg)
		return err
	}
	name := firstGiven(cmd, "key", "tp", "topology", "recipe", "scenario-type", "runners", "machine", "allow-unknown",
		"traces", "speed", "max-context-length", "idle-cap", "session-header")
	if name != "" {
		return fmt.Errorf("--%s is for the points of an InferenceX config: give the config file too, or drop the flag", name)
	}
	cfg.Shapes = f.selection.filter.Shapes
	if name := firstGiven(cmd, "isl", "osl", "dataset", "traffic", "turns", "system-len"); name != "" && len(cfg.Shapes) > 0 {
		return fmt.Errorf("--shapes and --%s both give lengths: drop one of the two", name)
	}
	for _, span := range f.selection.filter.Conc {
		cfg.Concurrency = append(cfg.Concurrency, span.Doublings()...)
	}
	if len(cfg.Concurrency)+len(cfg.Rates) == 0 {
		return errors.New("give the points: --concurrency, such as 4..256 or 1,8,64, --rate, or an InferenceX config")
	}
	return nil
}

// firstGiven returns the first of the flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	if at := slices.IndexFunc(names, cmd.Flags().Changed); at >= 0 {
		return names[at]
	}
	return ""
}

func (f *SweepFlags) points(cmd *cobra.Command, paths []string, cfg sweep.Config) ([]sweep.Point, error) {
	prompts, generated := cfg.Base.Workload.(loadgen.Synthetic)
	if !generated || cmd.Flags().Changed("gpus") {
		return nil, fmt.Errorf("--%s would make a config's per-GPU rows untrue: "+
			"drop it, or sweep with --concurrency and no config", firstGiven(cmd, "dataset", "gpus", "traffic", "turns", "think", "system-len", "isl", "osl"))
	}
	c := conventions{f, cmd, cfg.Base, prompts, map[string]*replay.Recording{}}
	if slices.ContainsFunc(paths, perftest.IsList) {
		return c.testPoints(paths, cfg)
	}
	jobs, err := f.selection.jobs(cmd, paths)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, errors.New("the selection has no throughput job; loadgen plan shows what is selected")
	}
	if deployments := inferencex.Deployments(jobs); len(deployments) > 1 && cfg.Serve == "" {
		return nil, severalDeployments(jobs, deployments)
	}
	for i, job := range jobs {
		if job.Scenario == inferencex.FixedLength {
			jobs[i].ISL, jobs[i].OSL = cmp.Or(prompts.ISL, job.ISL), cmp.Or(prompts.OSL, job.OSL)
		}
	}
	groups := slices.Collect(slices.Chunk(jobs, 1))
	if cfg.ReuseServer || cfg.Serve == "" {
		groups = inferencex.Deployments(jobs)
	}
	var points []sweep.Point
	for _, group := range groups {
		more, err := c.pointsOfServer(group)
		if err != nil {
			return nil, err
		}
		points = append(points, more...)
	}
	return points, nil
}

func severalDeployments(jobs []inferencex.Job, deployments [][]inferencex.Job) error {
	const most = 30
	var text strings.Builder
	for _, deployment := range deployments[:min(len(deployments), most)] {
		job, filter := deployment[0], inferencex.Pick(jobs, deployment)
		fmt.Fprintf(&text, "\n  %s %s on %s:  %s", job.Key, job.Topology(), counted(job.GPUs(), "GPU"), filter)
	}
	if len(deployments) > most {
		fmt.Fprintf(&text, "\n  and %d more; loadgen plan lists them all", len(deployments)-most)
	}
	return fmt.Errorf("the selection needs %d deployments, and a running server is one. "+
		"Start each with --serve, or add the filter for the one that is running:%s", len(deployments), &text)
}
