package configs

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/compat/agentx"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// InferenceX's conventions for a fixed-length point, besides its range ratio.
const (
	warmupPerStream  = 2
	allowedErrorRate = 0.05
)

// conventions make the points of a config as InferenceX would, except where a flag says otherwise.
type conventions struct {
	*SweepFlags
	cmd        *cobra.Command
	base       loadgen.Config
	prompts    loadgen.Synthetic
	recordings map[string]*replay.Recording // by source
}

func (c conventions) given(flag string) bool { return c.cmd.Flags().Changed(flag) }

func (c conventions) machineOf(job inferencex.Job) string {
	return cmp.Or(c.machine, strings.TrimPrefix(job.Runner, "cluster:"))
}

// pointsOfServer returns the points of jobs that share a server, which is sized for the largest.
func (c conventions) pointsOfServer(jobs []inferencex.Job) ([]sweep.Point, error) {
	var points []sweep.Point
	server := jobs[0].At()
	for _, job := range jobs {
		server.ISL, server.OSL = max(server.ISL, job.ISL), max(server.OSL, job.OSL)
		server.Conc = append(server.Conc, job.Conc...)
		for _, conc := range job.Conc {
			p, err := c.point(job.At(conc))
			if err != nil {
				return nil, err
			}
			points = append(points, p)
		}
	}
	if !server.Multinode() {
		server = server.At(slices.Max(server.Conc))
	}
	env := append(server.Env(c.machineOf(server)), "MODEL="+points[0].Config.Model)
	if server.Scenario == inferencex.Agentic {
		env = append(env, fmt.Sprintf("DURATION=%.0f", points[0].Config.Duration.Seconds()))
	}
	for i := range points {
		points[i].Env = env
	}
	return points, nil
}

// point returns the point of a job that has one concurrency.
func (c conventions) point(job inferencex.Job) (sweep.Point, error) {
	p := sweep.Point{
		Name:   job.ResultName(job.Conc[0], c.machineOf(job)),
		Curve:  job.Key + " " + job.Work() + " " + job.Topology(),
		Config: c.base,
		// Two configs may share a recipe, and an edit elsewhere in one may renumber its variants.
		IgnoreLabels: []string{"config", "variant"},
	}
	labels := map[string]string{
		"config": job.Key, "topology": job.Topology(), "hardware": job.Runner, "framework": job.Framework,
		"precision": job.Precision, "image": job.Image, "machine": c.machineOf(job), "fingerprint": job.Fingerprint(),
	}
	if job.Variant > 0 {
		labels["variant"] = strconv.Itoa(job.Variant + 1)
		p.Curve += " variant " + labels["variant"]
	}
	maps.Copy(labels, c.base.Labels)
	p.Config.Labels, p.Config.GPUs, p.Config.Concurrency = labels, job.GPUs(), job.Conc[0]
	if p.Config.Model == "" {
		p.Config.Model, p.Config.AnyModel = job.Model, true
	}
	if job.Scenario == inferencex.Agentic {
		return c.agentic(job, p)
	}
	return c.fixedLength(job, p)
}

func (c conventions) fixedLength(job inferencex.Job, p sweep.Point) (sweep.Point, error) {
	if !c.given("warmup") {
		p.Config.Warmup = warmupPerStream * p.Config.Concurrency
	}
	if !c.given("drain-warmup") {
		p.Config.DrainWarmup = true
	}
	if !c.given("max-error-rate") {
		p.Config.MaxErrorRate = allowedErrorRate
	}
	w := inferenceXPrompts{c.prompts, c.given("chat-template")}
	w.ISL, w.OSL, w.RangeRatio = job.ISL, job.OSL, cmp.Or(w.RangeRatio, inferencex.RangeRatio)
	if !w.templateGiven {
		w.ChatTemplate = job.SpecDecoding == "mtp" // draft heads accept fewer tokens of a raw prompt
	}
	p.Config.Workload = w.Synthetic // which identifies the point, whatever is sent in the end
	if job.ModelPrefix == "dsv4" && w.ChatTemplate && w.ChatOptions.Template == "" {
		w.ChatOptions.Format = tokenizer.DeepSeekV4
	}
	p.BeforeRun = sending(modelCheck{w})
	p.Aggregate = func(res *loadgen.Result) (any, error) {
		file, err := json.Marshal(res)
		if err != nil {
			return nil, err
		}
		row, err := job.Aggregate(file)
		return withPower(row, res), err
	}
	if protocol.Templated(string(c.base.API)) || !w.usesTokenizersTemplate() {
		return p, nil
	}
	// A named tokenizer with no template must fail before a server has spent its minutes starting.
	_, err := w.Finder.Find(c.cmd.Context(), loadgen.Setup{}, true)
	if errors.Is(err, tokenizer.ErrNoTemplate) {
		err = fmt.Errorf("%s needs the chat template, and %s has none: "+
			"give one with --chat-template-file, or go without with --chat-template=false", job.Key, w.Finder.Name)
	}
	return p, err
}

func (c conventions) agentic(job inferencex.Job, p sweep.Point) (_ sweep.Point, err error) {
	source := cmp.Or(c.traces, agentx.Corpus(job.ModelPrefix))
	if c.recordings[source] == nil {
		c.recordings[source], err = console.LoadRecording(c.cmd, replay.Source{Path: source})
	}
	if err != nil {
		return p, fmt.Errorf("%w\n%s is agentic: give its traces with --traces, or leave it out with --scenario-type %s",
			err, job.Key, inferencex.FixedLength)
	}
	options := c.replay
	options.AgentX, options.Finder = true, c.prompts.Finder
	p.Config = console.ConfigureReplay(c.cmd.Flags(), c.recordings[source], options, p.Config)
	p.Config.Requests, p.Config.Warmup, p.Config.DrainWarmup = 0, 0, false // the scenario has its own
	w := p.Config.Workload.(player.Workload)

	var collected *agentx.Point // of the latest run
	p.BeforeRun = func(cfg *loadgen.Config, _ bool) {
		collected = new(agentx.Point)
		w.OnTurn = collected.Add
		cfg.Workload = modelCheck{w}
	}
	p.Aggregate = func(res *loadgen.Result) (row any, _ error) {
		if collected != nil { // a saved result alone is not enough
			row, collected = withPower(collected.Aggregate(job, res), res), nil
		}
		return row, nil
	}
	return p, nil
}
