package cli

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// The functions here add groups of flags that several commands share, so that a flag means
// the same in each. They store straight into a Config. A value set beforehand is the default.

func addModelFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	bindURLs(flags, cfg)
	option.Bind(flags, &cfg.API, "api", anAPI, apiChoices+" (default completions)")
	flags.StringVar(&cfg.Model, "model", cfg.Model, "the `NAME` of the model (default the server's only one)")
}

func addLoadFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	option.Bind(flags, &cfg.Concurrency, "concurrency", option.Count, "streams open at once (default 1; no limit with only --rate)")
	addLengthFlags(flags, cfg)
	option.Bind(flags, &cfg.Rate, "rate", aRate, "arrivals per second (default a closed loop)")
	addBurstinessFlag(flags, cfg)
}

func addBurstinessFlag(flags *pflag.FlagSet, cfg *loadgen.Config) {
	option.Bind(flags, &cfg.Burstiness, "burstiness", option.PositiveOrInf, "shape of the gaps between arrivals: 1 is Poisson, less is burstier, inf is even (default 1)")
}

// addLengthFlags adds the flags that say how long a point runs.
func addLengthFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	option.Bind(flags, &cfg.Requests, "requests", option.Count, "requests to measure (default 10 × concurrency)")
	option.Bind(flags, &cfg.Duration, "duration", option.Duration, "start nothing new after this long")
	option.Bind(flags, &cfg.Warmup, "warmup", option.CountOrZero, "requests to send first, and not measure")
	flags.BoolVar(&cfg.DrainWarmup, "drain-warmup", cfg.DrainWarmup, "let all warm-up end before measuring")
}

func addSeedFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	flags.Int64Var(&cfg.Seed, "seed", cfg.Seed, "the number `N` that fixes lengths, text and arrivals")
	flags.StringVar(&cfg.Salt, "salt", cfg.Salt, "`TEXT` that varies the start of each prompt, to miss the prefix cache (default new each run)")
}

func addBodyFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	flags.BoolVar(&cfg.NoStream, "no-stream", cfg.NoStream, "ask for whole replies")
	ignoreEOS := flags.VarPF(option.Value{Kind: "bool", Shown: "true", OnSet: func(text string) error {
		ignore, err := strconv.ParseBool(text)
		cfg.AllowEOS = !ignore
		return err
	}}, "ignore-eos", "", "force the whole output length; --ignore-eos=false lets the model stop")
	ignoreEOS.NoOptDefVal = "true"
	option.Bind(flags, &cfg.Temperature, "temperature", aTemperature, "sampling temperature (default 0)")
	flags.StringVar(&cfg.MaxTokensField, "max-tokens-field", cfg.MaxTokensField,
		"the `NAME` of the field that limits the output, such as max_completion_tokens")
	bindObject(flags, &cfg.ExtraBody, "extra-body", "fields to merge into every request; null removes one; repeatable")
}

// addVerdictFlags adds the flags that say how a point is described and judged.
func addVerdictFlags(flags *pflag.FlagSet, cfg *loadgen.Config) {
	option.Bind(flags, &cfg.MaxErrorRate, "max-error-rate", option.Share, "the share of failed requests above which the run is invalid")
	flags.BoolVar(&cfg.Strict, "strict", cfg.Strict, "any warning but 'simulated' and 'few_samples' makes the run invalid")
	option.BindFunc(flags, "goodput", "LIMITS",
		"count requests within these limits in ms, such as ttft:500,tpot:50,e2el:10000; repeatable",
		func(text string) error { return option.AddLimits(&cfg.Goodput, text) })
	option.BindFunc(flags, "percentiles", "LIST", "the percentiles to report (default 90,99,99.9)", func(text string) (err error) {
		cfg.Percentiles, err = option.ParseList(text, option.Percentile)
		return err
	})
	option.Bind(flags, &cfg.GPUs, "gpus", option.Count, "GPUs in the deployment, for per-GPU metrics")
	option.Bind(flags, &cfg.GPUPrice, "gpu-price", aPrice, "dollars for one GPU for an hour, for the cost of a million tokens; needs --gpus")
	flags.StringArrayVar(&cfg.PowerURLs, "power-url", nil, "the `URL` of a DCGM or AMD exporter, for watts and joules per token; repeatable")
	flags.StringVar(&cfg.PowerLog, "power-log", "", "a CSV `FILE` that nvidia-smi or amd-smi is writing, for watts and joules per token")
	option.BindFunc(flags, "label", "K=V", "describe the deployment; repeatable", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return errors.New("give a key and a value, such as tp=8")
		}
		if cfg.Labels == nil {
			cfg.Labels = map[string]string{}
		}
		cfg.Labels[key] = value
		return nil
	})
}

var (
	apiNames   = []string{"completions", "chat", "responses", "messages", "embeddings", "rerank"}
	apiChoices = strings.Join(apiNames, ", ")

	anAPI = option.Kind[loadgen.API]{Name: "API", Parse: func(text string) (loadgen.API, error) {
		if slices.Contains(apiNames, text) {
			return loadgen.API(text), nil
		}
		return "", errors.New("give one of " + apiChoices)
	}}
	aRate = option.Kind[float64]{Name: "X", Parse: func(text string) (float64, error) {
		if strings.EqualFold(text, "inf") {
			return 0, nil // other clients' word for a closed loop
		}
		return option.Positive.Parse(text)
	}}
	aPrice = option.Kind[float64]{Name: "DOLLARS", Parse: func(text string) (float64, error) {
		return option.Positive.Parse(strings.TrimPrefix(text, "$"))
	}}
	aTemperature = option.Number("a number of 0 or more", func(f float64) bool { return f >= 0 && !math.IsInf(f, 1) })
)

// bindObject adds a flag whose JSON objects add up.
func bindObject(flags *pflag.FlagSet, target *map[string]any, name, usage string) {
	option.BindFunc(flags, name, "JSON", usage, func(text string) error {
		object, err := option.ParseJSONObject(text)
		*target = jsontext.Merge(*target, object)
		return err
	})
}
