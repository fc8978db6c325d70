// Package player is the engine of package replay. It also has the settings and the hook
// that only the stand-ins for aiperf and InferenceX need.
package player

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// A Workload replays a corpus. Pass it through Configure to get a run's Config.
type Workload struct {
	Corpus *Corpus
	Finder *loadgen.TokenizerFinder // nil makes prompts of words that most tokenizers take for one token each

	Once       bool          // play each trace once, even if there is time for more
	Speed      float64       // divides every delay and idle cap; zero means 1
	MaxContext int           // drop traces with a request of more tokens, in and out; zero keeps all
	MaxTraces  int           // then keep only the first so many; zero keeps all
	IdleCap    time.Duration // the longest that a tree stays idle; zero means the scenario's, or no limit
	Affinity   Affinity
	Scenario   *Scenario // nil plays traces from their start, with no warm-up

	// OnTurn is called as each request of a Weka trace ends, one call at a time.
	OnTurn func(Turn)
}

// A Turn is the record of one request, with its place in a trace.
type Turn struct {
	loadgen.Record
	Stream      string // such as "trace_7" or "trace_7::sa:agent_001"
	Index       int    // in the stream
	Correlation string // the stream's id in this play
	Parent      string // the root's, in a stream that it spawned
	WantOutput  int
}

// Configure returns cfg with w as its workload, and with what the format and the scenario
// ask for in place of its zero fields.
func (w Workload) Configure(cfg loadgen.Config) loadgen.Config {
	if len(w.Corpus.Traces) > 0 || w.Corpus.hasMessages() {
		cfg.API = cmp.Or(cfg.API, loadgen.Chat)
	}
	if w.Scenario == nil {
		w.Once = w.Once || cfg.Duration == 0 && cfg.Requests == 0
	} else {
		cfg.Duration, cfg.Grace = cmp.Or(cfg.Duration, agentXDuration), cmp.Or(cfg.Grace, agentXGrace)
		cfg.Seed, cfg.MaxErrorRate = cmp.Or(cfg.Seed, agentXSeed), cmp.Or(cfg.MaxErrorRate, agentXErrorRate)
		if cfg.Temperature == 0 { // AgentX leaves it to the server
			body := map[string]any{"temperature": nil}
			maps.Copy(body, cfg.ExtraBody)
			cfg.ExtraBody = body
		}
	}
	cfg.Workload = w
	return cfg
}

// Prepare implements [loadgen.Workload].
func (w Workload) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	if err := w.check(setup); err != nil {
		return loadgen.Plan{}, err
	}
	w.Speed = cmp.Or(w.Speed, 1)
	if w.Scenario != nil {
		w.IdleCap = cmp.Or(w.IdleCap, w.Scenario.TreeIdleCap)
	}
	r := &replay{Workload: w, setup: setup, tally: tally{contextLength: setup.ContextLength, maxTokens: setup.MaxTokens}}
	plan := loadgen.Plan{AllowOverflow: true, InputTolerance: math.Inf(1), Finish: r.finish} // finish judges the lengths
	err := r.makePool(ctx, &plan)
	if err != nil {
		return plan, err
	}
	if len(w.Corpus.Traces) > 0 {
		err = r.planTrees(&plan)
	} else {
		err = r.planArrivals(&plan)
	}
	if err != nil {
		return plan, err
	}
	plan.Warnings = append(plan.Warnings, r.caveats()...)
	plan.Settings, err = json.Marshal(r.settings())
	return plan, err
}

func (w Workload) check(setup loadgen.Setup) error {
	weka := len(w.Corpus.Traces) > 0
	switch {
	case w.MaxContext < 0 || w.IdleCap < 0:
		return errors.New("Options.MaxContext and Options.IdleCap must not be negative")
	case !(w.Speed >= 0):
		return errors.New("Options.Speed must be above 0")
	case weka && !protocol.Templated(string(setup.API)):
		return errors.New("these traces are conversations: replay them on the chat API, responses or messages")
	case setup.API != loadgen.Chat && w.Corpus.hasMessages():
		return errors.New("these traces are conversations in one API's own form: replay them on the chat API")
	case setup.Warmup > 0:
		return errors.New("a replay takes no warm-up count: it would fill the prefix cache with what is then measured")
	case w.Scenario == nil:
		return w.Affinity.check()
	case !weka:
		return errors.New("the AgentX scenario needs Weka traces, and this is a Mooncake trace or a log")
	case w.Once || setup.Requests > 0:
		return errors.New("the AgentX scenario starts traces midway and recycles them until its duration ends: it cannot play once, or a set number")
	}
	return errors.Join(w.Scenario.check(), w.Affinity.check())
}

// A replay is one run of a workload.
type replay struct {
	Workload
	setup loadgen.Setup
	pool  *prompt.Pool
	clock *clock
	tally tally

	kept, dropped int // traces, or Mooncake sessions
}

func (r *replay) makePool(ctx context.Context, plan *loadgen.Plan) (err error) {
	var found loadgen.FoundTokenizer
	if r.Finder != nil {
		found, err = r.Finder.Find(ctx, r.setup, false)
		if err != nil {
			return err
		}
	}
	plan.Tokenizer = found.Name
	var tok prompt.Encoder
	switch {
	case found.Server != nil:
		tok = found.Server
	case found.Local != nil:
		tok = prompt.Local(found.Local, tokenizer.ChatOptions{})
	default:
		plan.Tokenizer = "none"
		plan.Warnings = append(plan.Warnings, loadgen.Warning{Code: "no_tokenizer",
			Message: "with no tokenizer, each word of a prompt is taken for one token, so its length may differ from the recorded one; the figures use the server's count"})
	}
	r.pool, err = prompt.NewPool(ctx, tok, poolWords+longestSlice, uint64(r.setup.Seed))
	return err
}

// scale turns a recorded time into a real one.
func (r *replay) scale(d time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // so that sums do not overflow
	return time.Duration(min(float64(d)/r.Speed, float64(century)))
}

// choose applies MaxContext, and then MaxTraces.
func choose[T interface{ PeakContext() int }](r *replay, all []T) ([]T, error) {
	kept := slices.DeleteFunc(slices.Clone(all), func(t T) bool { return r.MaxContext > 0 && t.PeakContext() > r.MaxContext })
	if len(kept) == 0 {
		smallest := slices.MinFunc(all, func(a, b T) int { return cmp.Compare(a.PeakContext(), b.PeakContext()) })
		return nil, fmt.Errorf("a context length of %d drops all %d traces: the smallest needs %d", r.MaxContext, len(all), smallest.PeakContext())
	}
	r.dropped = len(all) - len(kept)
	r.kept = min(len(kept), cmp.Or(r.MaxTraces, len(kept)))
	return kept[:r.kept], nil
}

func (r *replay) caveats() (warnings []loadgen.Warning) {
	for _, w := range r.Corpus.Warnings {
		warnings = append(warnings, loadgen.Warning{Code: w.Code, Message: w.Message})
	}
	if r.dropped > 0 {
		warnings = append(warnings, loadgen.Warning{Code: "traces_dropped", Message: fmt.Sprintf(
			"dropped %d of %d traces that need a context longer than %d tokens", r.dropped, len(r.Corpus.Traces)+r.Corpus.Sessions().Len(), r.MaxContext)})
	}
	if r.Corpus.Empty > 0 {
		warnings = append(warnings, loadgen.Warning{Code: "traces_dropped", Message: fmt.Sprintf(
			"dropped %d of %d traces that hold no request", r.Corpus.Empty, r.Corpus.Empty+len(r.Corpus.Traces))})
	}
	return warnings
}

// settings are the values that a replay ran with. They name the corpus by content.
type settings struct {
	Generator  string    `json:"generator"`
	Format     string    `json:"format"`
	Dataset    string    `json:"dataset,omitzero"`
	Digest     string    `json:"digest"`
	Traces     int       `json:"traces"`
	Once       bool      `json:"once,omitzero"`
	Speed      float64   `json:"speed"`
	MaxContext int       `json:"max_context_length,omitzero"`
	IdleCap    int64     `json:"idle_cap_ns,omitzero"`
	Affinity   Affinity  `json:"affinity,omitzero"`
	Scenario   *Scenario `json:"agentx,omitzero"`
}

func (r *replay) settings() settings {
	s := settings{
		Generator: "replay/1", Format: "weka", Dataset: r.Corpus.Dataset, Digest: r.Corpus.Digest, Traces: r.kept, Once: r.Once,
		Speed: r.Speed, MaxContext: r.MaxContext, IdleCap: int64(r.IdleCap), Affinity: r.Affinity, Scenario: r.Scenario,
	}
	if len(r.Corpus.Traces) == 0 {
		s.Format, s.Once = "mooncake", true
	}
	if r.Corpus.Log != nil {
		s.Format = "log"
	}
	return s
}
