package sweep

import (
	"cmp"
	"context"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/internal/compat/agentx"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// InferenceX's conventions for a fixed-length point, besides its range ratio.
const (
	warmupPerStream  = 2
	allowedErrorRate = 0.05
)

// Conventions make the points of a config as InferenceX would, except where Config and
// Prompts say otherwise.
type Conventions struct {
	Config  loadgen.Config
	Prompts Prompts
	Given   Given
}

// Given marks the settings that were chosen, so that they stand even if they are zero.
type Given struct{ Warmup, DrainWarmup, MaxErrorRate, ChatTemplate bool }

// ConfigFor returns what every kind of point takes from its job.
func (c Conventions) ConfigFor(job inferencex.Job) loadgen.Config {
	cfg := c.Config
	if cfg.Concurrency = job.Conc[0]; cfg.Model == "" {
		cfg.Model, cfg.AnyModel = job.Model, true
	}
	return cfg
}

// NeedsTemplate reports whether a fixed-length job renders the tokenizer's chat template.
func (c Conventions) NeedsTemplate(job inferencex.Job) bool {
	return c.Config.API != loadgen.Chat && usesTokenizersTemplate(c.promptsFor(job).Asked)
}

func usesTokenizersTemplate(asked loadgen.Synthetic) bool {
	return asked.ChatTemplate && asked.ChatOptions.Template == "" && asked.ChatOptions.Format != tokenizer.DeepSeekV4
}

func (c Conventions) promptsFor(job inferencex.Job) Prompts {
	asked := &c.Prompts.Asked
	asked.ISL, asked.OSL, asked.RangeRatio = job.ISL, job.OSL, cmp.Or(asked.RangeRatio, inferencex.RangeRatio)
	if !c.Given.ChatTemplate {
		asked.ChatTemplate = job.SpecDecoding == "mtp" // draft heads accept fewer tokens of a raw prompt
	}
	if job.ModelPrefix == "dsv4" && asked.ChatTemplate && asked.ChatOptions.Template == "" {
		asked.ChatOptions.Format = tokenizer.DeepSeekV4
	}
	return c.Prompts
}

// Fixed returns the point of a fixed-length job.
func (c Conventions) Fixed(job inferencex.Job) Point {
	cfg, prompts := c.ConfigFor(job), c.promptsFor(job)
	if !c.Given.Warmup {
		cfg.Warmup = warmupPerStream * cfg.Concurrency
	}
	if !c.Given.DrainWarmup {
		cfg.DrainWarmup = true
	}
	if !c.Given.MaxErrorRate {
		cfg.MaxErrorRate = allowedErrorRate
	}
	return Point{Config: cfg, Work: prompts.work(), Setup: func(cfg *loadgen.Config) RowFunc {
		cfg.Workload = inferenceXPrompts{prompts, *cfg, c.Given.ChatTemplate}
		return nil
	}}
}

// inferenceXPrompts are InferenceX's where they can be, and else loadgen's own, with a warning.
type inferenceXPrompts struct {
	Prompts
	cfg           loadgen.Config
	templateGiven bool
}

func (w inferenceXPrompts) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	asked := &w.Asked
	asked.ChatTemplate = asked.ChatTemplate && setup.API != loadgen.Chat // there the server renders it
	switch {
	case setup.Requests == 0:
		return w.substitute(ctx, setup, "InferenceX's need a number of requests, and only --duration was given")
	case asked.TokenIDs || asked.PrefixLen > 0 || asked.ChatOptions.Template != "" || len(asked.ChatOptions.Args) > 0:
		return w.substitute(ctx, setup, "a flag asks for what InferenceX's client does not do")
	}
	tok, name, err := w.Find(ctx, setup.Model, usesTokenizersTemplate(*asked))
	if err != nil {
		return loadgen.Plan{}, err
	}
	if tok == nil {
		return w.substitute(ctx, setup, "InferenceX's need the tokenizer files of "+setup.Model+"; give them with --tokenizer")
	}
	plan, err := compat.InferenceXRandom{
		Tokenizer: tok, ISL: asked.ISL, OSL: asked.OSL, RangeRatio: asked.RangeRatio, Salted: setup.Salt != unsalted,
		ChatTemplate: asked.ChatTemplate, DSV4: asked.ChatTemplate && asked.ChatOptions.Format == tokenizer.DeepSeekV4,
	}.Prepare(ctx, setup)
	plan.Tokenizer = name
	return plan, err
}

func (w inferenceXPrompts) substitute(ctx context.Context, setup loadgen.Setup, reason string) (loadgen.Plan, error) {
	plan, err := w.Own(w.Asked, w.cfg).Prepare(ctx, setup)
	if err != nil && w.Asked.ChatTemplate && !w.templateGiven && ctx.Err() == nil {
		w.Asked.ChatTemplate, w.Asked.ChatOptions = false, tokenizer.ChatOptions{}
		plan, err = w.Own(w.Asked, w.cfg).Prepare(ctx, setup)
		plan.Warnings = append(plan.Warnings, loadgen.Warning{
			Code: "no_chat_template", Message: "no chat template was found, so speculative decoding looks slower than it is: give --tokenizer",
		})
	}
	plan.Warnings = append(plan.Warnings, loadgen.Warning{Code: "other_prompts", Message: "the prompts are loadgen's own, in the same range of lengths: " + reason})
	return plan, err
}

// Agentic returns the point of an agentic job, given a cfg that w has configured. connect
// completes the workload with what needs the server's final address.
func (c Conventions) Agentic(job inferencex.Job, cfg loadgen.Config, w player.Workload, connect func(*player.Workload, loadgen.Config)) Point {
	cfg.Requests, cfg.Warmup, cfg.DrainWarmup = 0, 0, false // the scenario has its own
	work := c.Prompts.Inputs.work()
	work["scenario"], work["corpus"], work["speed"] = "agentx", w.Corpus.Digest, cmp.Or(w.Speed, 1)
	putUnlessZero(work, "max_context_length", w.MaxContext)
	putUnlessZero(work, "idle_cap_ns", w.IdleCap)
	putUnlessZero(work, "session_headers", strings.Join(w.Affinity.Headers, ","))
	return Point{Config: cfg, Work: work, Setup: func(cfg *loadgen.Config) RowFunc {
		collected, w := new(agentx.Point), w
		w.OnTurn = collected.Add
		connect(&w, *cfg)
		cfg.Workload = w
		return func(res *loadgen.Result) map[string]any { return collected.Aggregate(job, res) }
	}}
}
