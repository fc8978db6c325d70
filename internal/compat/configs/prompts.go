package configs

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"reflect"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// unsalted is the salt of the first point on a server that the sweep has started.
// Nothing is in that server's cache, so the original's prompts can be sent byte for byte.
const unsalted = "none"

// inferenceXPrompts are InferenceX's where they can be, and else loadgen's own, with a warning.
type inferenceXPrompts struct {
	loadgen.Synthetic
	templateGiven bool
}

func (w inferenceXPrompts) usesTokenizersTemplate() bool {
	return w.ChatTemplate && w.ChatOptions.Template == "" && w.ChatOptions.Format != tokenizer.DeepSeekV4
}

func (w inferenceXPrompts) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	w.ChatTemplate = w.ChatTemplate && !protocol.Templated(string(setup.API)) // there the server renders it
	switch {
	case setup.Requests == 0:
		return w.substitute(ctx, setup, "InferenceX's need a number of requests, and only --duration was given")
	case w.TokenIDs || w.PrefixLen > 0 || w.ChatOptions.Template != "" || len(w.ChatOptions.Args) > 0:
		return w.substitute(ctx, setup, "a flag asks for what InferenceX's client does not do")
	}
	found, err := w.Finder.Find(ctx, loadgen.Setup{Model: setup.Model}, w.usesTokenizersTemplate())
	if err != nil {
		return loadgen.Plan{}, err
	}
	if found.Local == nil {
		reason := "InferenceX's need the tokenizer files of " + setup.Model + "; give them with --tokenizer"
		return w.substitute(ctx, setup, reason)
	}
	plan, err := compat.InferenceXRandom{
		Tokenizer: found.Local, ISL: w.ISL, OSL: w.OSL, RangeRatio: w.RangeRatio, Salted: setup.Salt != unsalted,
		ChatTemplate: w.ChatTemplate, DSV4: w.ChatTemplate && w.ChatOptions.Format == tokenizer.DeepSeekV4,
	}.Prepare(ctx, setup)
	plan.Tokenizer = found.Name
	return plan, err
}

func (w inferenceXPrompts) substitute(ctx context.Context, setup loadgen.Setup, reason string) (loadgen.Plan, error) {
	plan, err := w.Synthetic.Prepare(ctx, setup)
	if err != nil && w.ChatTemplate && !w.templateGiven && ctx.Err() == nil {
		w.ChatTemplate, w.ChatOptions = false, tokenizer.ChatOptions{}
		plan, err = w.Synthetic.Prepare(ctx, setup)
		plan.Warnings = append(plan.Warnings, loadgen.Warning{
			Code:    "no_chat_template",
			Message: "no chat template was found, so speculative decoding looks slower than it is: give --tokenizer",
		})
	}
	return withOtherPrompts(plan, reason), err
}

func withOtherPrompts(plan loadgen.Plan, reason string) loadgen.Plan {
	plan.Warnings = append(plan.Warnings, loadgen.Warning{
		Code:    "other_prompts",
		Message: "the prompts are loadgen's own, in the same range of lengths: " + reason,
	})
	return plan
}

// harnessPrompts are those of TensorRT-LLM's perf tests where they can be, in the same way.
type harnessPrompts struct {
	loadgen.Synthetic
	articles bool
}

func (w harnessPrompts) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	found, err := w.Finder.Find(ctx, loadgen.Setup{Model: setup.Model}, false)
	plain := loadgen.Synthetic{Finder: w.Finder, ISL: w.ISL, OSL: w.OSL}
	reason := "a flag asks for what the harness does not do"
	switch {
	case err != nil:
		return loadgen.Plan{}, err
	case w.articles:
		reason = "the harness sends news articles, on which speculative decoding does better"
	case found.Local == nil:
		reason = "the harness's need the tokenizer files of " + setup.Model + "; give them with --tokenizer"
	case setup.Requests > 0 && reflect.DeepEqual(w.Synthetic, plain):
		if setup.Salt != unsalted { // the lengths are fixed, so another seed changes only the ids
			setup.Seed = int64(crc32.ChecksumIEEE([]byte(setup.Salt)))
		}
		plan, err := compat.TRTLLMRandom{Tokenizer: found.Local, ISL: w.ISL, OSL: w.OSL, SendIDs: true}.Prepare(ctx, setup)
		plan.Tokenizer = found.Name
		return plan, err
	}
	plan, err := w.Synthetic.Prepare(ctx, setup)
	return withOtherPrompts(plan, reason), err
}

// sending returns a point's BeforeRun, which sends w, unsalted if nothing is in the server's cache.
func sending(w loadgen.Workload) func(*loadgen.Config, bool) {
	return func(cfg *loadgen.Config, newServer bool) {
		cfg.Workload = w
		if newServer {
			cfg.Salt = cmp.Or(cfg.Salt, unsalted)
		}
	}
}

// modelCheck warns if the server lists another model than the config's. Some servers answer to
// any name, and the point would pass for that model. A strict run counts a plan's warnings.
type modelCheck struct{ loadgen.Workload }

func (w modelCheck) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	plan, err := w.Workload.Prepare(ctx, setup)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, reply, _ := setup.Server.ListModels(ctx) // no list names no other model
	models := gjson.GetBytes(reply, "data").Array()
	if len(models) != 1 || models[0].Get("owned_by").String() == sim.Owner {
		return plan, err
	}
	if served := models[0].Get("id").String(); served != "" && served != setup.Model {
		plan.Warnings = append(plan.Warnings, loadgen.Warning{Code: "other_model", Message: fmt.Sprintf(
			"the server lists %.200q, not %q: if that is the same model, give its name with --model", served, setup.Model)})
	}
	return plan, err
}
