package compat

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	lookupTimeout = 10 * time.Second
	// stopTimeout bounds the wait for the profiler after an interrupt.
	stopTimeout = 2 * time.Second
)

// call makes a request that is not load, with the run's credentials, and fails unless it gets status 200.
func (b *Benchmark) call(ctx context.Context, timeout time.Duration, method, path string, body []byte) ([]byte, error) {
	cfg := b.Config
	cfg.URL = b.BaseURL + "/v1/completions" // so that paths follow BaseURL, as the originals' do, even if it ends in /v1
	cfg.Timeout = timeout
	server, err := loadgen.NewServer(cfg)
	if err != nil {
		return nil, err
	}
	status, reply, err := server.Call(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d %s", status, http.StatusText(status))
	}
	return reply, nil
}

// FindModel takes the first model that the server lists, as vLLM's client does when it is given none.
func (b *Benchmark) FindModel(ctx context.Context) error {
	list, err := b.call(ctx, lookupTimeout, http.MethodGet, "/v1/models", nil)
	first := gjson.GetBytes(list, "data.0")
	b.ServedModel = first.Get("id").Str
	if err == nil && b.ServedModel == "" {
		err = errors.New("it lists none")
	}
	if err != nil {
		return fmt.Errorf("no model from /v1/models (%w): check that the server is running, or give --model", err)
	}
	b.Model = cmp.Or(first.Get("root").Str, b.ServedModel)
	return nil
}

// watchServer starts what the client has the server do or count during the run.
// The function that it returns ends that, and adds the findings to a report.
func (b *Benchmark) watchServer(ctx context.Context, drawn *batch) func(*Report) {
	if b.Profile {
		b.callProfiler(ctx, requestTimeout, "/start_profile", drawn)
	}
	read := func(*Report) {}
	switch b.Client {
	case TRTLLM:
		read = b.watchEnergy(ctx)
	case VLLM:
		read = b.watchSpeculation(ctx)
	}
	return func(r *Report) {
		read(r)
		switch {
		case !b.Profile:
		case ctx.Err() != nil: // a profiler left running would slow the server for good
			b.callProfiler(context.WithoutCancel(ctx), stopTimeout, "/stop_profile", drawn)
		default:
			b.callProfiler(ctx, requestTimeout, "/stop_profile", drawn)
		}
	}
}

// callProfiler only warns of a failure, since the originals go on too.
func (b *Benchmark) callProfiler(ctx context.Context, timeout time.Duration, path string, drawn *batch) {
	b.logf("Profiler: POST %s", path)
	if _, err := b.call(ctx, timeout, http.MethodPost, path, b.profilerBody(path, drawn)); err != nil {
		b.logf("warning: %s failed (%v): check that the server was started with its profiler on", path, err)
	}
}

// profilerBody is empty for vLLM's client. The others post the first request to the profiler,
// which ignores it, and InferenceX's adds the options that SGLang's profiler reads.
func (b *Benchmark) profilerBody(path string, drawn *batch) []byte {
	if b.Client == VLLM {
		return nil
	}
	req := drawn.request(0, loadgen.Completions, b.body())
	fields := req.ExtraBody
	maps.Copy(fields, map[string]any{
		"model": cmp.Or(b.ServedModel, b.Model), "temperature": 0.0,
		"stream": true, "stream_options": map[string]bool{"include_usage": true},
	})
	if path == "/start_profile" && b.IgnoreEOS {
		fields["ignore_eos"] = true
	}
	if path == "/start_profile" && b.Client == InferenceX {
		maps.Copy(fields, map[string]any{"num_steps": 1, "merge_profiles": true, "profile_by_stage": true})
	}
	object, _ := json.Marshal(fields) // plain values
	return fmt.Appendf(nil, "{%s,%s", req.RawPrompt, object[1:])
}

// watchEnergy reads trtllm-serve's energy counter, which is off by default.
func (b *Benchmark) watchEnergy(ctx context.Context) func(*Report) {
	read := func() gjson.Result {
		page, _ := b.call(ctx, lookupTimeout, http.MethodGet, "/energy_metrics", nil)
		return gjson.GetBytes(page, "total_energy_j")
	}
	before := read()
	return func(r *Report) {
		if before.Type == gjson.Number {
			r.joules = max(read().Num-before.Num, 0)
		}
	}
}
