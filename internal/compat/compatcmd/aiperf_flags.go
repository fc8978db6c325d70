package compatcmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/agentx"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const chatEndpoint = "/v1/chat/completions"

// aiperfScenarios have the same rules, and differ in the values of flags that are not given.
var aiperfScenarios = map[string]map[string]string{
	"inferencex-agentx-mvp": {},
	"agentx": {
		"benchmark-duration": "3600", "random-seed": "42", "num-dataset-entries": "393",
		"trajectory-start-min-ratio": "0.25", "trajectory-start-max-ratio": "0.75", "failed-request-threshold": "0.10",
		"warmup-requests-per-lane": "10", "warmup-grace-period": "1800", "trace-idle-gap-cap-seconds": "300",
	},
}

// aiperfFlags are the flags of "aiperf profile" that its AgentX scenario uses, with its defaults.
type aiperfFlags struct {
	cfg      loadgen.Config
	workload player.Workload

	scenario, endpoint, tokenizer, dir string
	loader, inputFile, hubDataset      string
	metricsURLs                        []string
	unsafe, bindSessions               bool
	lease                              time.Duration
}

func (f *aiperfFlags) add(flags *pflag.FlagSet) {
	f.cfg = loadgen.Config{
		AnyModel: true, AnyLength: true, KeepMetrics: true, Seed: rand.Int64N(1 << 31), Duration: 30 * time.Minute, Grace: 30 * time.Second,
		Timeout: 6 * time.Hour, ExtraBody: map[string]any{}, Header: http.Header{},
	}
	s := &player.Scenario{StartMax: 1, RunIdleCap: player.AgentX().RunIdleCap, AbortErrorRate: 1}
	f.workload.Scenario, f.lease = s, 5*time.Minute
	cfg, w := &f.cfg, &f.workload

	flags.StringVar(&f.scenario, "scenario", "", "required: agentx, which has InferenceX's values as defaults, or inferencex-agentx-mvp")
	flags.StringVar(&cfg.URL, "url", "http://localhost:8000", "the server")
	flags.StringVar(&f.endpoint, "endpoint", chatEndpoint, "the chat route")
	flags.StringVar(&cfg.Model, "model", "", "the served model (default the server's only one)")
	flags.StringVar(&f.tokenizer, "tokenizer", "", "a folder or a hub name (default the model)")
	flags.StringVar(&f.loader, "public-dataset", "", "a corpus, such as semianalysis_cc_traces_weka_062126")
	flags.StringVar(&f.hubDataset, "hf-weka-dataset", "", "any dataset of Weka traces on the hub")
	flags.StringVar(&f.inputFile, "input-file", "", "a local file or folder of Weka traces")
	flags.StringVar(&f.dir, "output-artifact-dir", "artifacts", "where the files go")
	option.Bind(flags, &cfg.Concurrency, "concurrency", option.Count, "lanes (default 1)")
	option.Bind(flags, &cfg.Duration, "benchmark-duration", someSeconds, "how long to measure")
	option.Bind(flags, &cfg.Grace, "benchmark-grace-period", aLimit, "how long open requests may then go on")
	option.Bind(flags, &cfg.Timeout, "request-timeout-seconds", someSeconds, "the limit for each request")
	option.BindFunc(flags, "random-seed", "N", "fixes start instants and text (default random)", func(text string) (err error) {
		cfg.Seed, err = strconv.ParseInt(text, 10, 64)
		return err
	})
	option.Bind(flags, &s.AbortErrorRate, "failed-request-threshold", option.Share, "the share of failures that ends the run")
	option.Bind(flags, &s.StartMin, "trajectory-start-min-ratio", option.Share, "how early in its first trace a lane may start")
	option.Bind(flags, &s.StartMax, "trajectory-start-max-ratio", option.Share, "and how late")
	option.Bind(flags, &s.WarmupRequests, "warmup-requests-per-lane", option.CountOrZero, "one-token requests after the primers")
	option.Bind(flags, &s.WarmupGrace, "warmup-grace-period", aLimit, "the limit for each warm-up request")
	option.Bind(flags, &w.IdleCap, "trace-idle-gap-cap-seconds", aLimit, "the longest that one tree stays idle")
	option.Bind(flags, &s.RunIdleCap, "system-idle-gap-cap-seconds", someSeconds, "the longest that all do")
	option.Bind(flags, &w.MaxContext, "max-context-length", option.Count, "drop traces that need more tokens")
	option.Bind(flags, &w.MaxTraces, "num-dataset-entries", option.Count, "then keep the first so many")
	option.BindFunc(flags, "extra-inputs", listKind, "fields for every request body, such as thinking:true", f.addInputs)
	option.BindFunc(flags, "header", listKind, "headers for every request, as Name:value", func(text string) error {
		name, value, _ := strings.Cut(text, ":")
		cfg.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
		return nil
	})
	flags.StringVar(&cfg.APIKey, "api-key", "", "the bearer token (default OPENAI_API_KEY)")
	option.BindFunc(flags, "server-metrics", listKind, "Prometheus pages to read besides the server's own", func(page string) error {
		f.metricsURLs = append(f.metricsURLs, page)
		return nil
	})
	flags.BoolVar(&cfg.NoMetrics, "no-server-metrics", false, "read no Prometheus page")
	flags.BoolVar(&f.bindSessions, "use-dynamo-conv-aware-routing", false, "send nvext.session_control")
	option.Bind(flags, &f.lease, "dynamo-session-timeout-seconds", someSeconds, "its timeout")
	flags.BoolVar(&f.unsafe, "unsafe-override", false, "allow a run that cannot be submitted, such as one under 900 seconds")
	flags.StringVar(&f.dir, "artifact-dir", f.dir, "the same as --output-artifact-dir")
	refuse(flags, "endpoint-type=", "the scenario needs chat", "chat")
	refuse(flags, "cache-bust=", "the scenario needs first_turn_prefix", "first_turn_prefix", "first-turn-prefix")
	refuse(flags, "custom-dataset-type=", "the scenario needs weka_trace", "weka_trace", "weka-trace")
	acceptUnused(flags, `streaming use-server-token-count no-gpu-telemetry tokenizer-trust-remote-code apply-chat-template
		no-auto-plot stats-interval= slice-duration= ui= ui-type= log-level= workers-max= record-processors=`)
}

var (
	someSeconds = option.Kind[time.Duration]{Name: "SECONDS", Parse: option.ParseDuration}
	// aLimit turns aiperf's "inf" into zero, which is no limit, and its 0 into the least time.
	aLimit = option.Kind[time.Duration]{Name: "SECONDS", Parse: func(text string) (time.Duration, error) {
		if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds == 0 {
			return 1, nil
		} else if text == "inf" {
			return 0, nil
		}
		return option.ParseDuration(text)
	}}
)

// addInputs reads a JSON object, "key:JSON", or pairs such as "thinking:true,top_p:0.9".
func (f *aiperfFlags) addInputs(text string) error {
	if strings.HasPrefix(text, "{") {
		fields, err := option.ParseJSONObject(text)
		maps.Copy(f.cfg.ExtraBody, fields)
		return err
	}
	pairs := strings.Split(text, ",")
	if _, value, _ := strings.Cut(text, ":"); json.Valid([]byte(value)) {
		pairs = []string{text}
	}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, ":")
		if !ok || key == "" {
			return errors.New("give a key and a value, such as thinking:true")
		}
		if lower := strings.ToLower(value); lower == "true" || lower == "false" {
			value = lower
		}
		f.cfg.ExtraBody[key] = value
		if parsed, err := option.ParseJSONObject(`{"value":` + value + "}"); err == nil {
			f.cfg.ExtraBody[key] = parsed["value"]
		}
	}
	return nil
}

// applyScenario gives the scenario's values to the flags that were not given.
func (f *aiperfFlags) applyScenario(flags *pflag.FlagSet) error {
	defaults, known := aiperfScenarios[f.scenario]
	if !known {
		return errors.New("give --scenario agentx or --scenario inferencex-agentx-mvp: " +
			"for aiperf's other workloads, use loadgen run or loadgen replay")
	}
	for name, value := range defaults {
		if flags.Changed(name) {
			continue
		}
		if err := flags.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}

// resolve fills in what follows from several flags and from the environment, and returns the corpus.
func (f *aiperfFlags) resolve() (source string, err error) {
	s := f.workload.Scenario
	eos, setsEOS := f.cfg.ExtraBody["ignore_eos"]
	s.Unsafe = s.RunIdleCap != player.AgentX().RunIdleCap || setsEOS && eos != true
	if !f.unsafe && (s.Unsafe || f.cfg.Duration < player.MinDuration) {
		return "", errors.New("the scenario needs at least 900 seconds, ignore_eos and a system idle cap of 10 seconds: " +
			"add --unsafe-override for a run that cannot be submitted")
	}
	if f.bindSessions {
		f.workload.Affinity.DynamoLease = f.lease
	}
	if f.workload.Affinity.Headers, err = agentx.AffinityHeaders(os.Environ()); err != nil {
		return "", err
	}
	f.cfg.IdleTimeout, f.cfg.MetricsURLs = f.cfg.Timeout, agentx.MetricsPages(f.cfg.URL, f.metricsURLs)
	if f.endpoint != chatEndpoint {
		if !strings.HasSuffix(f.endpoint, chatEndpoint) {
			return "", fmt.Errorf("--endpoint must end in %s", chatEndpoint)
		}
		f.cfg.URL = strings.TrimRight(f.cfg.URL, "/") + "/" + strings.TrimLeft(f.endpoint, "/")
	}
	return f.source()
}

func (f *aiperfFlags) source() (string, error) {
	switch {
	case f.inputFile != "": // it wins, so that it can be added to a recipe's command line
		return f.inputFile, nil
	case f.hubDataset != "":
		f.loader = "weka_hf"
		return f.hubDataset, nil
	case f.loader != "":
		return agentx.Dataset(f.loader)
	}
	return "", errors.New("give the traces with --public-dataset or --input-file")
}
