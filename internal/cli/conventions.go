package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/agentx"
	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/internal/inferencex"
	"github.com/goloadgen/go-loadgen/internal/replay"
	"github.com/goloadgen/go-loadgen/internal/sweep"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// InferenceX's conventions for a fixed-length point, besides its range ratio.
const (
	warmupPerStream  = 2
	allowedErrorRate = 0.05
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
	corpora := map[string]*replay.Corpus{}
	for i := range jobs {
		job := &jobs[i]
		if job.Scenario == inferencex.FixedLength {
			job.ISL, job.OSL = cmp.Or(f.workload.isl, job.ISL), cmp.Or(f.workload.osl, job.OSL)
			err = f.checkTemplate(cmd, *job)
		} else if source := f.traceSource(*job); corpora[source] == nil {
			if corpora[source], err = loadCorpus(cmd, source); err != nil {
				err = fmt.Errorf("%w\n%s is agentic: give its traces with --traces, or leave it out with --scenario-type %s", err, job.Key, inferencex.FixedLength)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return f.layout.Jobs(jobs, func(job inferencex.Job) sweep.Point {
		cfg := f.cfg
		cfg.Concurrency, cfg.Model, cfg.AnyModel = job.Conc[0], cmp.Or(cfg.Model, job.Model), cfg.AnyModel || cfg.Model == ""
		if job.Scenario == inferencex.Agentic {
			return f.agenticPoint(cmd, job, cfg, corpora[f.traceSource(job)])
		}
		return f.fixedPoint(cmd, job, cfg)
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

// jobWorkload returns the workload flags with a job's conventions where none was given.
func (f *sweepFlags) jobWorkload(cmd *cobra.Command, job inferencex.Job) workloadFlags {
	w := f.workload
	w.isl, w.osl, w.rangeRatio = job.ISL, job.OSL, cmp.Or(w.rangeRatio, inferencex.RangeRatio)
	if !cmd.Flags().Changed("chat-template") {
		w.chatTemplate = job.SpecDecoding == "mtp" // draft heads accept fewer tokens of a raw prompt
	}
	if job.ModelPrefix == "dsv4" && w.chatTemplate && w.chatOptions.Template == "" {
		w.chatOptions.Format = tokenizer.DeepSeekV4
	}
	return w
}

// checkTemplate fails before a server has spent its minutes starting.
func (f *sweepFlags) checkTemplate(cmd *cobra.Command, job inferencex.Job) error {
	w := f.jobWorkload(cmd, job)
	if !w.tokenizer.named() || !needsOwnTemplate(w) || f.cfg.API == loadgen.Chat {
		return nil
	}
	found, err := f.workload.tokenizer.find(cmd.Context(), cmd, loadgen.Config{}, tokenizerNeed{template: true})
	if err == nil && !hasTemplate(found.local) {
		err = fmt.Errorf("%s needs the chat template, and %s has none: give one with --chat-template-file, or go without with --chat-template=false", job.Key, found.name)
	}
	return err
}

func needsOwnTemplate(w workloadFlags) bool {
	return w.chatTemplate && w.chatOptions.Template == "" && w.chatOptions.Format != tokenizer.DeepSeekV4
}

func (f *sweepFlags) fixedPoint(cmd *cobra.Command, job inferencex.Job, cfg loadgen.Config) sweep.Point {
	given := cmd.Flags().Changed
	if !given("warmup") {
		cfg.Warmup = warmupPerStream * cfg.Concurrency
	}
	if !given("drain-warmup") {
		cfg.DrainWarmup = true
	}
	if !given("max-error-rate") {
		cfg.MaxErrorRate = allowedErrorRate
	}
	w := f.jobWorkload(cmd, job)
	return sweep.Point{Config: cfg, Work: f.work(w), Setup: func(cfg *loadgen.Config) (sweep.RowFunc, error) {
		cfg.Workload = inferenceXPrompts{flagWorkload{w, &f.workload.tokenizer, cmd, *cfg}}
		return nil, nil
	}}
}

// inferenceXPrompts are InferenceX's where they can be, and else run's, with a warning.
type inferenceXPrompts struct{ flagWorkload }

func (w inferenceXPrompts) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	w.chatTemplate = w.chatTemplate && setup.API != loadgen.Chat // there the server renders it
	switch {
	case setup.Requests == 0:
		return w.substitute(ctx, setup, "InferenceX's need a number of requests, and only --duration was given")
	case w.tokenIDs || w.prefixLen > 0 || w.chatOptions.Template != "" || len(w.chatOptions.Args) > 0:
		return w.substitute(ctx, setup, "a flag asks for what InferenceX's client does not do")
	case w.finder.value == serverTokenizer:
		return w.substitute(ctx, setup, "InferenceX's need the tokenizer's files")
	}
	need := tokenizerNeed{template: needsOwnTemplate(w.workloadFlags), noServer: true, quiet: true}
	found, err := w.finder.find(ctx, w.cmd, loadgen.Config{Model: setup.Model}, need)
	if err != nil {
		return loadgen.Plan{}, err
	}
	if found.local == nil {
		return w.substitute(ctx, setup, "InferenceX's need the tokenizer of "+setup.Model+"; give it with --tokenizer")
	}
	plan, err := compat.InferenceXRandom{
		Tokenizer: found.local, ISL: w.isl, OSL: w.osl, RangeRatio: w.rangeRatio, Salted: setup.Salt != sweep.Unsalted,
		ChatTemplate: w.chatTemplate, DSV4: w.chatTemplate && w.chatOptions.Format == tokenizer.DeepSeekV4,
	}.Prepare(ctx, setup)
	plan.Tokenizer = found.name
	return plan, err
}

func (w inferenceXPrompts) substitute(ctx context.Context, setup loadgen.Setup, reason string) (loadgen.Plan, error) {
	plan, err := w.flagWorkload.Prepare(ctx, setup)
	if err != nil && w.chatTemplate && !w.cmd.Flags().Changed("chat-template") && ctx.Err() == nil {
		w.chatTemplate, w.chatOptions = false, tokenizer.ChatOptions{}
		plan, err = w.flagWorkload.Prepare(ctx, setup)
		plan.Warnings = append(plan.Warnings, loadgen.Warning{
			Code: "no_chat_template", Message: "no chat template was found, so speculative decoding looks slower than it is: give --tokenizer",
		})
	}
	plan.Warnings = append(plan.Warnings, loadgen.Warning{Code: "other_prompts", Message: "the prompts are loadgen's own, in the same range of lengths: " + reason})
	return plan, err
}

func (f *sweepFlags) traceSource(job inferencex.Job) string {
	return cmp.Or(f.traces, agentx.Corpus(job.ModelPrefix))
}

func (f *sweepFlags) agenticPoint(cmd *cobra.Command, job inferencex.Job, cfg loadgen.Config, corpus *replay.Corpus) sweep.Point {
	w := f.replay
	w.Corpus, w.Scenario = corpus, replay.AgentX()
	cfg.Requests, cfg.Warmup, cfg.DrainWarmup = 0, 0, false // the scenario has its own
	cfg = configureReplay(cmd.Flags(), w, cfg)

	work := map[string]any{"scenario": "agentx", "traces": lastName(f.traceSource(job)), "tokenizer": lastName(f.workload.tokenizer.value), "speed": cmp.Or(w.Speed, 1)}
	putUnlessZero(work, "max_context_length", w.MaxContext)
	putUnlessZero(work, "idle_cap_ns", w.IdleCap)
	putUnlessZero(work, "session_headers", strings.Join(w.Affinity.Headers, ","))
	return sweep.Point{Config: cfg, Work: work, Setup: func(cfg *loadgen.Config) (sweep.RowFunc, error) {
		collected, collecting := new(agentx.Point), w
		collecting.OnTurn, collecting.Tokenizer = collected.Add, f.workload.tokenizer.forReplay(cmd, *cfg)
		cfg.Workload = collecting
		return func(res *loadgen.Result) map[string]any { return collected.Aggregate(job, res) }, nil
	}}
}
