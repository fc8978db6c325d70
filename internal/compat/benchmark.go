// Package compat does what the Python benchmark clients of InferenceX, TensorRT-LLM and vLLM
// do, on loadgen's engine. It draws their prompts, sends their request bodies, and gives
// their printed summary and result file. Time and failure are as loadgen defines them.
package compat

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// A Client is one of the programs that this package stands in for.
type Client int

// The clients.
const (
	InferenceX Client = iota // utils/bench_serving/benchmark_serving.py
	TRTLLM                   // tensorrt_llm.serve.scripts.benchmark_serving
	VLLM                     // vllm bench serve
)

const (
	requestTimeout = 6 * time.Hour
	readyInterval  = 5 * time.Second
	// inferenceXErrorRate is the share of failures that InferenceX's client accepts.
	inferenceXErrorRate = 0.05
)

// A Benchmark is one command line of a client. Most fields are named after its flags.
type Benchmark struct {
	Client  Client
	Dataset Dataset
	// Config has the settings that mean the same in loadgen: the seed, streaming, ExtraBody,
	// goodput, percentiles, and the headers, key, TLS and proxy. Run fills in the rest.
	Config loadgen.Config

	Backend, BaseURL, Endpoint    string
	Model, ServedModel, Tokenizer string

	Prompts, Warmups int
	Concurrency      int     // zero: no limit
	Rate             float64 // +Inf: all at once
	Burstiness       float64
	Ramp             Ramp

	IgnoreEOS  bool
	BestOf     int
	Logprobs   *int
	LoRAs      []string
	RoundRobin bool   // take LoRAs in turn, not at random
	RequestID  string // the start of each x-request-id; empty sends none

	// TestRequest sends the first prompt before all else, and tries it again for ReadyTimeout.
	TestRequest  bool
	ReadyTimeout time.Duration
	Profile      bool

	Output
	// Log takes notes on what is going on, for standard error.
	Log io.Writer
}

// API returns the route that the backend speaks.
func (b *Benchmark) API() loadgen.API {
	if b.Backend == "openai-chat" {
		return loadgen.Chat
	}
	return loadgen.Completions
}

// Check refuses flags that contradict each other. It is quick, so it can come before the tokenizer is loaded.
func (b *Benchmark) Check() error {
	address, err := url.Parse(b.BaseURL + b.Endpoint)
	if err != nil || address.Host == "" {
		return errors.New("the server's address is not a URL: give --base-url such as http://127.0.0.1:8000, or --host and --port")
	}
	chat := strings.HasSuffix(address.Path, "/chat/completions")
	switch {
	case b.API() == loadgen.Chat && !chat:
		return errors.New("--backend openai-chat needs --endpoint /v1/chat/completions")
	case b.API() == loadgen.Completions && chat:
		return fmt.Errorf("--endpoint %s needs --backend openai-chat", b.Endpoint)
	case !strings.HasSuffix(address.Path, "/completions"):
		return fmt.Errorf("--endpoint %s is not an OpenAI route: it must end in /completions", b.Endpoint)
	}
	if err := b.Ramp.check(b.Rate); err != nil {
		return err
	}
	return b.checkMetrics()
}

// Run draws the prompts and measures them with run, which is [loadgen.Run] or wraps it.
// A report comes with an error if the run was interrupted or invalid.
func (b *Benchmark) Run(ctx context.Context, run func(loadgen.Config) (*loadgen.Result, error)) (*Report, error) {
	began := time.Now()
	drawn, err := drawBatch(ctx, b.Dataset, b.Config.Seed, b.Prompts)
	if err != nil {
		return nil, err
	}
	b.logf("Built %d prompts in %.2f s", len(drawn.samples), time.Since(began).Seconds())
	if len(drawn.samples) < b.Prompts {
		b.logf("warning: --num-prompts is %d, but the dataset has only %d", b.Prompts, len(drawn.samples))
	}
	if b.TestRequest {
		if err := b.awaitServer(ctx, drawn); err != nil {
			return nil, err
		}
	}

	report := newReport(b, drawn)
	if b.scheduled() {
		report.due = b.arrivals(drawn)
	}
	cfg := b.config(drawn, b.sender(drawn, report), report.due)
	cfg.Requests, cfg.Warmup = len(drawn.samples), b.Warmups
	if cfg.Concurrency == 0 && !b.scheduled() {
		cfg.Concurrency = max(cfg.Requests, cfg.Warmup)
	}

	var stop func(*Report)
	cfg.OnStart = func() { stop = b.watchServer(ctx, drawn) }
	report.Result, err = run(cfg)
	if stop != nil {
		stop(report)
	}
	if report.Result == nil {
		return nil, err
	}
	report.finish()
	return report, err
}

func (b *Benchmark) logf(format string, args ...any) { fmt.Fprintf(b.Log, format+"\n", args...) }

// A workloadFunc is a [loadgen.Workload].
type workloadFunc func(context.Context, loadgen.Setup) (loadgen.Plan, error)

func (f workloadFunc) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	return f(ctx, setup)
}

// config returns the run of a batch. Without times at which they are due, requests go as slots come free.
func (b *Benchmark) config(drawn *batch, send sender, due []time.Duration) loadgen.Config {
	cfg := b.Config
	cfg.URL, cfg.API = b.BaseURL+b.Endpoint, b.API()
	cfg.Model, cfg.AnyModel, cfg.AnyLength = cmp.Or(b.ServedModel, b.Model), true, true
	cfg.Concurrency, cfg.DrainWarmup, cfg.AllowEOS = b.Concurrency, true, !b.IgnoreEOS
	cfg.Timeout, cfg.IdleTimeout = requestTimeout, requestTimeout
	if b.Client == InferenceX {
		cfg.MaxErrorRate = inferenceXErrorRate
	}
	cfg.Workload = workloadFunc(func(_ context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
		plan, err := drawn.plan(setup, b.body(), send)
		plan.Tokenizer = b.Tokenizer
		if due != nil {
			plan.Arrival = func(i int) time.Duration { return due[i] }
		}
		return plan, err
	})
	return cfg
}

func (b *Benchmark) body() body {
	if b.Client == InferenceX {
		return inferenceXBody(b.BestOf, b.Logprobs)
	}
	return commonBody(b.Logprobs)
}

// sender returns what sends the main run's requests, and notes their outcomes in the report.
func (b *Benchmark) sender(drawn *batch, report *Report) sender {
	models := b.assignLoRAs(drawn)
	return func(ctx context.Context, s *loadgen.Session, i int, req loadgen.Request) error {
		if s.Warmup() {
			return b.sendUnmeasured(ctx, s, i, req)
		}
		if models != nil {
			req.ExtraBody["model"] = models[i]
		}
		if b.RequestID != "" {
			req.Header = http.Header{"X-Request-Id": {b.RequestID + strconv.Itoa(i)}}
		}
		return report.observe(ctx, s, i, req)
	}
}

// sendUnmeasured keeps vLLM's warm-up out of the server's prefix cache, as its client does,
// unless the server refuses the field that asks for that.
func (b *Benchmark) sendUnmeasured(ctx context.Context, s *loadgen.Session, i int, req loadgen.Request) error {
	if b.Client == VLLM {
		salted := req
		salted.ExtraBody = maps.Clone(req.ExtraBody)
		salted.ExtraBody["cache_salt"] = "warmup-" + rand.Text()
		record, err := s.Do(ctx, salted)
		if err != nil || record.Status != http.StatusBadRequest && record.Status != http.StatusUnprocessableEntity {
			return err
		}
	}
	return sendPlain(ctx, s, i, req)
}

// assignLoRAs returns the model of each request, or nil if all ask for the same one.
func (b *Benchmark) assignLoRAs(drawn *batch) (models []string) {
	if len(b.LoRAs) == 0 {
		return nil
	}
	random := cmp.Or(drawn.python, numpy.NewPython(uint64(b.Config.Seed)))
	for i := range drawn.samples {
		if !b.RoundRobin {
			i = random.Below(len(b.LoRAs))
		}
		models = append(models, b.LoRAs[i%len(b.LoRAs)])
	}
	return models
}

// ErrTestRequest means that the request which some clients send before the run has failed.
var ErrTestRequest = errors.New("the initial test request failed")

// awaitServer sends the first prompt until it succeeds, or ReadyTimeout has passed.
func (b *Benchmark) awaitServer(ctx context.Context, drawn *batch) error {
	cfg := b.config(drawn, b.sendUnmeasured, nil)
	cfg.Requests, cfg.Concurrency, cfg.NoMetrics = 1, 1, true
	var last loadgen.Record
	cfg.OnRecord = func(record loadgen.Record) { last = record }
	for deadline := time.Now().Add(b.ReadyTimeout); ; {
		res, err := loadgen.Run(ctx, cfg)
		switch {
		case ctx.Err() != nil:
			return loadgen.ErrInterrupted
		case res != nil && last.OK():
			return nil
		case res != nil:
			err = fmt.Errorf("%s: %s", last.Error, last.Message)
		}
		left := time.Until(deadline)
		if left <= 0 {
			return fmt.Errorf("%w: %w", ErrTestRequest, err)
		}
		b.logf("Waiting for the server, %v more: %q", left.Round(time.Second), err)
		select {
		case <-time.After(min(left, readyInterval)):
		case <-ctx.Done():
		}
	}
}
