package loadgen

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// A job is a Config with every default filled in and its workload prepared.
type job struct {
	Config
	servers     []*Server
	server      *Server // the first
	serverStats ServerStats
	plan        Plan
	routes      []*route // one for each class
	slos        []Clause // yet to be judged: that of the run, then those of its classes
}

// Describe returns the settings that [Run] would save for cfg, without sending load.
// It prepares the workload, and asks the server for its model only if cfg names none.
func Describe(ctx context.Context, cfg Config) (Settings, error) {
	j, err := newJob(cfg)
	if err != nil {
		return Settings{}, err
	}
	if j.Model == "" {
		err = j.checkServer(ctx)
	}
	if err == nil {
		err = j.prepare(ctx)
	}
	if err != nil {
		return Settings{}, j.server.secrets.HideInError(err)
	}
	return j.settings(), nil
}

func newJob(cfg Config) (*job, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg = cfg.withDefaults()
	servers, err := newServers(cfg)
	if err != nil {
		return nil, err
	}
	cfg.API = servers[0].api
	if cfg.API.batched() && (cfg.Goodput.TTFT > 0 || cfg.Goodput.TPOT > 0) {
		return nil, errNoTTFT
	}
	return &job{Config: cfg, servers: servers, server: servers[0]}, nil
}

// checkServer fails if the run could not start, and otherwise fills in the model.
func (j *job) checkServer(ctx context.Context) error {
	for i, server := range j.servers {
		served, err := server.check(ctx, j.Model, j.AnyModel)
		if err != nil && i > 0 {
			return fmt.Errorf("%s: %w", server.name, err)
		}
		if err != nil {
			return err
		}
		j.Model = served.name
		j.serverStats.add(served.stats)
	}
	return nil
}

// prepare makes the plan, and fills in the defaults that depend on it.
func (j *job) prepare(ctx context.Context) (err error) {
	if _, err := newBodyWriter(j.Config, j.server.dialect(j.API)); err != nil { // before the workload's slow work
		return err
	}
	setup := Setup{
		Server: j.server, Model: j.Model, API: j.API, Seed: j.Seed, Salt: j.Salt, Shard: j.Shard,
		Concurrency: j.Concurrency, Requests: j.Requests, Warmup: j.Warmup, ContextLength: j.serverStats.ContextLength,
		MaxTokens: protocol.OutputLimit(j.server.dialect(j.API), j.MaxTokensField, j.ExtraBody), extraBody: &j.ExtraBody,
	}
	unbounded := j.Requests == 0 && j.Duration == 0
	if unbounded {
		setup.Requests, setup.defaultRequests = 10*max(j.Concurrency, 1), true
	}
	if j.plan, err = j.Workload.Prepare(ctx, setup); err != nil {
		return err
	}
	switch {
	case j.plan.Sessions > 0:
		j.Requests = min(cmp.Or(j.Requests, math.MaxInt), j.plan.Sessions)
	case unbounded && j.scheduled() && j.Concurrency == 0:
		return errors.New("a rate with no concurrency limit needs an end: give Config.Requests or Config.Duration")
	default:
		j.Requests = setup.Requests
	}
	if j.Concurrency == 0 && !j.scheduled() {
		j.Concurrency = 1
	}
	return j.checkPlan()
}

func (j *job) checkPlan() error {
	switch {
	case (j.plan.Script == nil) == (j.plan.Request == nil):
		return errors.New("the workload's plan has no Script and no Request, or has both")
	case j.plan.OwnWarmup && j.plan.Script == nil:
		return errors.New("a workload needs a Script to warm up by itself")
	case len(j.plan.Settings) > 0 && !json.Valid(j.plan.Settings):
		return errors.New("the workload's settings are not JSON")
	case j.plan.Arrival != nil && j.Rate > 0:
		return errors.New("this workload has its own arrival times: give no rate")
	case len(j.Stages) > 0 && (j.plan.Arrival != nil || j.plan.OwnWarmup):
		return errors.New("this workload sets its own pace: give no stages")
	case j.plan.OwnWarmup && (j.Warmup > 0 || j.scheduled()):
		return errors.New("this workload warms up by itself, at fixed concurrency: give no warm-up count and no rate")
	case j.Concurrency > 0 && j.Concurrency < j.Shard.Count:
		return fmt.Errorf("%d shards cannot share a concurrency of %d: use fewer shards or more streams", j.Shard.Count, j.Concurrency)
	case j.Requests > 0 && j.Requests < j.Shard.Count:
		return fmt.Errorf("%d shards cannot share %d requests: use fewer shards or more requests", j.Shard.Count, j.Requests)
	}
	return j.planRoutes()
}
