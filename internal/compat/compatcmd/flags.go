package compatcmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// clientFlags are the flags that InferenceX's, TensorRT-LLM's and vLLM's clients have from
// their common ancestor. A value set before addFlags is the default.
type clientFlags struct {
	compat.Benchmark

	host string
	port int

	dataset, datasetPath string
	isl, osl, prefixLen  int
	tokenizerMode        string

	sampling, extraBody map[string]any

	noProgress, saveResult, appendResult bool
	resultDir, resultName                string
	notes                                []string // about flags whose output is not written
}

var (
	aFinite       = option.Number("a number", func(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) })
	anyTokenizers = option.Choice(choiceKind, "auto", "hf", "slow", "deepseek_v4", "deepseek_v32")
)

func (f *clientFlags) addFlags(flags *pflag.FlagSet, backends, datasets []string) {
	f.addServerFlags(flags, backends)
	f.addDatasetFlags(flags, datasets)
	f.addLoadFlags(flags)
	f.addOutputFlags(flags)
}

func (f *clientFlags) addServerFlags(flags *pflag.FlagSet, backends []string) {
	f.Backend, f.port = backends[0], 8000
	option.Bind(flags, &f.Backend, "backend", option.Choice(choiceKind, backends...), strings.Join(backends, ", "))
	flags.StringVar(&f.BaseURL, "base-url", "", "the server's `URL`, in place of --host and --port")
	flags.StringVar(&f.host, "host", "127.0.0.1", "the server's `HOST`")
	option.Bind(flags, &f.port, "port", option.Count, "the server's port")
	flags.StringVar(&f.Endpoint, "endpoint", "/v1/completions", "the `PATH` to post to")
	flags.StringVar(&f.Model, "model", "", "the model's `NAME`, or its folder")
	flags.StringVar(&f.ServedModel, "served-model-name", "", "the `NAME` to send (default --model)")
	flags.StringVar(&f.Tokenizer, "tokenizer", "", "a folder, a file or a hub `NAME` (default --model)")
	option.Bind(flags, &f.tokenizerMode, "tokenizer-mode", anyTokenizers, "auto, hf, slow, deepseek_v4 or deepseek_v32; all read the same files")
	flags.Bool("trust-remote-code", false, "accepted; no code from a model is ever run")
}

func (f *clientFlags) addDatasetFlags(flags *pflag.FlagSet, datasets []string) {
	f.Prompts, f.isl, f.osl = 1000, 1024, 128
	option.Bind(flags, &f.dataset, "dataset-name", option.Choice(choiceKind, datasets...), strings.Join(datasets, " or "))
	flags.StringVar(&f.datasetPath, "dataset-path", "", "the dataset's `FILE`")
	option.Bind(flags, &f.Prompts, "num-prompts", option.Count, "requests to measure")
	option.Bind(flags, &f.isl, "random-input-len", option.CountOrZero, "input tokens")
	option.Bind(flags, &f.osl, "random-output-len", option.Count, "output tokens")
	option.Bind(flags, &f.prefixLen, "random-prefix-len", option.CountOrZero, "further tokens that all prompts start with")
	flags.Int64Var(&f.Config.Seed, "seed", 0, "the number `N` that fixes lengths, text and arrivals")
	acceptUnused(flags, "hf-subset= hf-split= hf-output-len= sonnet-input-len= sonnet-output-len= sonnet-prefix-len=")
}

func (f *clientFlags) addLoadFlags(flags *pflag.FlagSet) {
	f.Rate, f.Burstiness = math.Inf(1), 1
	option.Bind(flags, &f.Concurrency, "max-concurrency", option.CountOrZero, "requests open at once (default no limit)")
	option.Bind(flags, &f.Rate, "request-rate", option.PositiveOrInf, "arrivals per second")
	option.Bind(flags, &f.Burstiness, "burstiness", option.PositiveOrInf, "shape of the gaps between arrivals: 1 is Poisson, less is burstier")
	flags.BoolVar(&f.IgnoreEOS, "ignore-eos", false, "force the whole output length")
	option.BindFunc(flags, "logprobs", "N", "log probabilities to ask for with each token", func(text string) error {
		n, err := option.CountOrZero.Parse(text)
		f.Logprobs = &n
		return err
	})
	option.BindFunc(flags, "lora-modules", listKind, "ask for one of these models in each request", func(name string) error {
		f.LoRAs = append(f.LoRAs, name)
		return nil
	})
	flags.BoolVar(&f.Profile, "profile", false, "post to /start_profile before the run, and to /stop_profile after it")
	refuse(flags, "use-beam-search", "the original accepts it but sends no beam search, so drop it")
}

func (f *clientFlags) addOutputFlags(flags *pflag.FlagSet) {
	option.BindFunc(flags, "percentile-metrics", "LIST", "the latencies to report (default "+strings.Join(f.Metrics, ",")+")", func(text string) error {
		f.Metrics = strings.Split(strings.ReplaceAll(text, " ", ""), ",")
		return nil
	})
	var shown []string
	for _, p := range f.Config.Percentiles {
		shown = append(shown, strconv.FormatFloat(p, 'f', -1, 64))
	}
	option.BindFunc(flags, "metric-percentiles", "LIST", "their percentiles (default "+strings.Join(shown, ",")+")", func(text string) (err error) {
		f.Config.Percentiles, err = option.ParseList(text, option.Percentile)
		return err
	})
	option.BindFunc(flags, "goodput", listKind, "count requests within these limits in ms, such as ttft:500 tpot:50", func(text string) error {
		var limits loadgen.Limits // as in the originals, a later limit replaces an earlier one
		err := option.AddLimits(&limits, text)
		all := &f.Config.Goodput
		all.TTFT, all.TPOT, all.E2EL = cmp.Or(limits.TTFT, all.TTFT), cmp.Or(limits.TPOT, all.TPOT), cmp.Or(limits.E2EL, all.E2EL)
		return err
	})
	flags.BoolVar(&f.saveResult, "save-result", false, "write the result to a JSON file")
	flags.BoolVar(&f.Detailed, "save-detailed", false, "add each request's figures to it")
	flags.StringVar(&f.resultDir, "result-dir", "", "its `FOLDER`")
	flags.StringVar(&f.resultName, "result-filename", "", "its `NAME` (default one with the model and the time)")
	option.BindFunc(flags, "metadata", listKind, "KEY=VALUE pairs to add to it", func(text string) error {
		pair, err := parsePair(text)
		f.Metadata = append(f.Metadata, pair)
		return err
	})
	flags.BoolVar(&f.noProgress, "disable-tqdm", false, "show no progress")
}

// addSamplingFlags adds flags that each set the field of the same name in every request.
func (f *clientFlags) addSamplingFlags(flags *pflag.FlagSet, names ...string) {
	f.sampling = map[string]any{}
	for _, name := range names {
		field := strings.ReplaceAll(name, "-", "_")
		option.BindFunc(flags, name, "X", "send this "+field, func(text string) (err error) {
			f.sampling[field], err = aFinite.Parse(text)
			return err
		})
	}
}

// acceptWithNote adds a hidden flag that asks for an output which loadgen does not write.
func (f *clientFlags) acceptWithNote(flags *pflag.FlagSet, name string) {
	addHidden(flags, name, func(string) error {
		f.notes = append(f.notes, "--"+name+" writes nothing here: run loadgen report on the saved result for charts")
		return nil
	})
}

func (f *clientFlags) serverURL() string {
	address := net.JoinHostPort(strings.Trim(f.host, "[]"), strconv.Itoa(f.port))
	return strings.TrimRight(cmp.Or(f.BaseURL, "http://"+address), "/")
}

// resolveBody gathers the fields that flags add to every request.
func (f *clientFlags) resolveBody() error {
	fields := map[string]any{}
	if f.Client == compat.VLLM {
		fields["temperature"] = nil // it leaves that to the server
	}
	maps.Copy(fields, f.sampling)
	for key, value := range f.extraBody {
		// Encoded, a null or an object replaces its field, as in Python, and is not merged.
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		fields[key] = json.RawMessage(encoded)
	}
	f.Config.Temperature, _ = fields["temperature"].(float64)
	f.Config.ExtraBody = fields
	return nil
}

// needDataset is for the two clients whose default dataset is not supported, so that one must be named.
func (f *clientFlags) needDataset(datasets ...string) error {
	if !slices.Contains(datasets, f.dataset) {
		return errors.New("give --dataset-name " + strings.Join(datasets, " or "))
	}
	return nil
}

func parsePair(text string) ([2]string, error) {
	key, value, ok := strings.Cut(text, "=")
	if !ok {
		return [2]string{}, errors.New("give KEY=VALUE")
	}
	return [2]string{strings.TrimSpace(key), strings.TrimSpace(value)}, nil
}
