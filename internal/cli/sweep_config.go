package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/compat/agentx"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// configBatches returns the points of InferenceX configs: by its conventions, except where
// a flag says otherwise.
func (f *sweepFlags) configBatches(cmd *cobra.Command, configs []string) ([]sweep.Batch, error) {
	if name := firstGiven(cmd, "dataset", "gpus"); name != "" {
		return nil, fmt.Errorf("--%s would make a config's per-GPU rows untrue: drop it, or sweep with --concurrency and no config", name)
	}
	jobs, err := f.selection.jobs(cmd.Context(), configs)
	if err != nil {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, errors.New("the selection has no throughput job; loadgen plan shows what is selected")
	}
	if deployments := inferencex.Deployments(jobs); len(deployments) > 1 && f.options.Serve == "" {
		return nil, severalDeployments(jobs, deployments)
	}
	given := cmd.Flags().Changed
	conventions := sweep.Conventions{Config: f.cfg, Prompts: f.prompts, Given: sweep.Given{
		Warmup: given("warmup"), DrainWarmup: given("drain-warmup"), MaxErrorRate: given("max-error-rate"), ChatTemplate: given("chat-template"),
	}}
	corpora := map[string]*replay.Recording{}
	for i := range jobs {
		job := &jobs[i]
		if job.Scenario == inferencex.FixedLength {
			job.ISL, job.OSL = cmp.Or(f.workload.isl, job.ISL), cmp.Or(f.workload.osl, job.OSL)
			if conventions.NeedsTemplate(*job) {
				err = f.checkTemplate(cmd, *job)
			}
		} else if source := f.traceSource(*job); corpora[source] == nil {
			if corpora[source], err = console.LoadRecording(cmd, source); err != nil {
				err = fmt.Errorf("%w\n%s is agentic: give its traces with --traces, or leave it out with --scenario-type %s", err, job.Key, inferencex.FixedLength)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return f.layout.Jobs(jobs, func(job inferencex.Job) sweep.Point {
		if job.Scenario == inferencex.FixedLength {
			return conventions.Fixed(job)
		}
		f.replay.AgentX = true
		cfg := console.ConfigureReplay(cmd.Flags(), corpora[f.traceSource(job)], f.replay, conventions.ConfigFor(job))
		return conventions.Agentic(job, cfg, cfg.Workload.(player.Workload), func(w *player.Workload, cfg loadgen.Config) {
			w.Finder = f.workload.tokenizer
		})
	}), nil
}

func severalDeployments(jobs []inferencex.Job, deployments [][]inferencex.Job) error {
	const most = 30
	var text strings.Builder
	for _, deployment := range deployments[:min(len(deployments), most)] {
		job := deployment[0]
		fmt.Fprintf(&text, "\n  %s %s on %s:  %s", job.Key, job.Topology(), counted(job.GPUs(), "GPU"), inferencex.Pick(jobs, deployment))
	}
	if len(deployments) > most {
		fmt.Fprintf(&text, "\n  and %d more; loadgen plan lists them all", len(deployments)-most)
	}
	return fmt.Errorf("the selection needs %d deployments, and a running server is one. Start each with --serve, or add the filter for the one that is running:%s", len(deployments), &text)
}

// checkTemplate fails before a server has spent its minutes starting.
func (f *sweepFlags) checkTemplate(cmd *cobra.Command, job inferencex.Job) error {
	found, err := f.workload.tokenizer.Local(cmd.Context(), "", true)
	if err == nil && found.Local != nil && !found.HasTemplate() {
		err = fmt.Errorf("%s needs the chat template, and %s has none: give one with --chat-template-file, or go without with --chat-template=false", job.Key, found.Name)
	}
	return err
}

func (f *sweepFlags) traceSource(job inferencex.Job) string {
	return cmp.Or(f.traces, agentx.Corpus(job.ModelPrefix))
}
