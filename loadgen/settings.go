package loadgen

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"
)

// Settings are what a run was asked to do, with defaults filled in and secrets left out.
// The fields mean what they do in [Config].
type Settings struct {
	URL       string          `json:"url"`
	OtherURLs []string        `json:"other_urls,omitempty"`
	API       API             `json:"api"`
	Model     string          `json:"model"`
	Tokenizer string          `json:"tokenizer,omitzero"` // Plan.Tokenizer
	Workload  json.RawMessage `json:"workload,omitempty"` // Plan.Settings

	Concurrency int           `json:"concurrency,omitzero"` // zero: no limit
	Requests    int           `json:"requests,omitzero"`
	Duration    time.Duration `json:"duration_ns,omitzero"`
	Grace       time.Duration `json:"grace_ns,omitzero"`
	Warmup      int           `json:"warmup,omitzero"`
	DrainWarmup bool          `json:"drain_warmup,omitzero"`
	ResetCache  bool          `json:"reset_cache,omitzero"`
	Rate        float64       `json:"rate,omitzero"`
	Burstiness  float64       `json:"burstiness,omitzero"` // zero: even gaps
	Stages      []Stage       `json:"stages,omitempty"`
	Seed        int64         `json:"seed"`
	Salt        string        `json:"salt"`
	Shard       Shard         `json:"shard,omitzero"`
	StartAt     time.Time     `json:"start_at,omitzero"`

	NoStream       bool            `json:"no_stream,omitzero"`
	AllowEOS       bool            `json:"allow_eos,omitzero"`
	Temperature    float64         `json:"temperature"`
	MaxTokensField string          `json:"max_tokens_field,omitzero"`
	ExtraBody      json.RawMessage `json:"extra_body,omitempty"`
	HeaderNames    []string        `json:"header_names,omitempty"`
	Proxy          string          `json:"proxy,omitzero"`
	Timeout        time.Duration   `json:"timeout_ns"`
	IdleTimeout    time.Duration   `json:"idle_timeout_ns"`

	Goodput       Limits    `json:"goodput,omitzero"`
	Percentiles   []float64 `json:"percentiles,omitempty"`
	MaxErrorRate  float64   `json:"max_error_rate"`
	AllowOverflow bool      `json:"allow_overflow,omitzero"` // Plan.AllowOverflow
	Strict        bool      `json:"strict,omitzero"`
	GPUs          int       `json:"gpus,omitzero"`
	GPUPrice      float64   `json:"gpu_price,omitzero"`
}

func (j *job) settings() Settings {
	s := Settings{
		URL: j.server.String(), API: j.API, Model: j.Model, Tokenizer: j.plan.Tokenizer, Workload: j.plan.Settings,
		Concurrency: j.Concurrency, Requests: j.Requests, Duration: j.Duration, Grace: j.Grace,
		Warmup: j.Warmup, DrainWarmup: j.DrainWarmup, ResetCache: j.ResetCache, Rate: j.Rate, Stages: j.Stages,
		Seed: j.Seed, Salt: j.Salt, Shard: j.Shard, StartAt: j.StartAt.UTC(),
		NoStream: j.NoStream, AllowEOS: j.AllowEOS, Temperature: j.Temperature, MaxTokensField: j.MaxTokensField,
		HeaderNames: slices.Sorted(maps.Keys(j.Header)), Timeout: j.Timeout, IdleTimeout: j.IdleTimeout,
		Goodput: j.Goodput, Percentiles: j.Percentiles, MaxErrorRate: j.MaxErrorRate,
		AllowOverflow: j.plan.AllowOverflow, Strict: j.Strict, GPUs: j.GPUs, GPUPrice: j.GPUPrice,
	}
	for _, server := range j.servers[1:] {
		s.OtherURLs = append(s.OtherURLs, server.String())
	}
	if !math.IsInf(j.Burstiness, 1) {
		s.Burstiness = j.Burstiness
	}
	if j.Proxy != nil {
		s.Proxy = j.Proxy.Host
	}
	if len(j.ExtraBody) > 0 {
		s.ExtraBody, _ = json.Marshal(j.server.secrets.HideInFields(j.ExtraBody)) // the body writer has checked it
	}
	return s
}
