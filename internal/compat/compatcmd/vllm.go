package compatcmd

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// vllmFlags are the flags of "vllm bench serve".
type vllmFlags struct {
	clientFlags
	random   compat.VLLMRandom
	shareGPT compat.VLLMShareGPT

	inputLen, outputLen, readySeconds int
	loraAssignment                    string
	insecure                          bool
}

func newVLLMCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "vllm",
		Short: "Stand in for vllm bench serve",
		Long: `Stand in for vllm bench serve, with its random and ShareGPT datasets: the same
flags, prompts, request body, printed lines and result file.

As in the original, failed requests are printed, and the exit status stays 0.`,
		Example: `  loadgen compat vllm --model Qwen/Qwen3-8B --random-input-len 1024 --random-output-len 128 \
    --num-prompts 640 --max-concurrency 64 --save-result
  loadgen compat vllm --dataset-name sharegpt --dataset-path ShareGPT.json --request-rate 10`,
	}
	var f vllmFlags
	f.Client, f.dataset = compat.VLLM, "random"
	f.Metrics, f.Config.Percentiles = []string{"ttft", "tpot", "itl"}, []float64{99}
	f.addFlags(cmd.Flags(), []string{"openai", "vllm", "openai-chat"}, []string{"random", "sharegpt"})
	f.addPromptFlags(cmd.Flags())
	f.addRequestFlags(cmd.Flags())
	f.addOtherFlags(cmd.Flags())
	likeArgparse(cmd, f.measure, "bench", "serve")
	return cmd
}

func (f *vllmFlags) addPromptFlags(flags *pflag.FlagSet) {
	option.BindFunc(flags, "random-range-ratio", "X",
		`lengths are uniform within this share above and below the length; or {"input":X,"output":Y} (default 0)`, f.setRangeRatio)
	option.Bind(flags, &f.inputLen, "input-len", option.Count, "overrides --random-input-len")
	option.Bind(flags, &f.outputLen, "output-len", option.Count, "overrides the dataset's output length")
	option.Bind(flags, &f.shareGPT.OSL, "sharegpt-output-len", option.Count, "output tokens, in place of each recorded reply's length")
	flags.BoolVar(&f.shareGPT.InOrder, "disable-shuffle", false, "take the file's conversations in order")
	flags.BoolVar(&f.shareGPT.NoOversample, "no-oversample", false, "send no conversation twice")
	refuse(flags, "random-batch-size=", "batches of prompts are for embedding models", "1")
	refuse(flags, "enable-multimodal-chat", "only text is sent")
	refuse(flags, "skip-tokenizer-init", "both datasets need the tokenizer")
	refuse(flags, "self-timed", "use loadgen replay for traces")
	acceptUnused(flags, `no-stream skip-chat-template chat-template-kwargs= no-reranker hf-name= bfcl-categories=
		custom-output-len= custom-ensure-client-side-data spec-bench-output-len= spec-bench-category=
		speed-bench-dataset-subset= speed-bench-output-len= speed-bench-category=
		blazedit-min-distance= blazedit-max-distance= asr-max-audio-len-sec= asr-min-audio-len-sec=
		prefix-repetition-prefix-len= prefix-repetition-suffix-len= prefix-repetition-num-prefixes= prefix-repetition-output-len=
		timed-trace-chunk-hash-size= timed-trace-sec-multiplier= timed-trace-label-timestamp=
		timed-trace-label-input-length= timed-trace-label-output-length= timed-trace-label-hash-ids=
		random-mm-base-items-per-request= random-mm-num-mm-items-range-ratio= random-mm-limit-mm-per-prompt=
		random-mm-bucket-config= random-mm-video-encode-fps=`)
}

func (f *vllmFlags) addRequestFlags(flags *pflag.FlagSet) {
	f.addSamplingFlags(flags, "temperature", "top-p", "top-k", "min-p", "frequency-penalty", "presence-penalty", "repetition-penalty")
	option.BindFunc(flags, "extra-body", "JSON", "fields to add to every request", func(text string) (err error) {
		f.extraBody, err = option.ParseJSONObject(text)
		return err
	})
	f.Config.Header = http.Header{}
	option.BindFunc(flags, "header", listKind, "KEY=VALUE headers to send", func(text string) error {
		pair, err := parsePair(text)
		f.Config.Header.Set(pair[0], pair[1])
		return err
	})
	flags.StringVar(&f.RequestID, "request-id-prefix", "", "`TEXT` that each x-request-id starts with (default new each run)")
	option.Bind(flags, &f.loraAssignment, "lora-assignment", option.Choice(choiceKind, "random", "round-robin"), "random or round-robin (default random)")
	flags.BoolVar(&f.insecure, "insecure", false, "do not check the server's certificate")
}

func (f *vllmFlags) addOtherFlags(flags *pflag.FlagSet) {
	option.Bind(flags, &f.Warmups, "num-warmups", option.CountOrZero, "copies of the first request to send and finish first")
	option.Bind(flags, &f.readySeconds, "ready-check-timeout-sec", option.CountOrZero, "try the first request for this many seconds before the run")
	option.Bind(flags, &f.Ramp.Strategy, "ramp-up-strategy", option.Choice(choiceKind, "linear", "exponential"), "raise the rate over the run: linear or exponential")
	option.Bind(flags, &f.Ramp.Start, "ramp-up-start-rps", option.CountOrZero, "the first rate")
	option.Bind(flags, &f.Ramp.End, "ramp-up-end-rps", option.CountOrZero, "the last rate")
	flags.StringVar(&f.Label, "label", "", "`TEXT` that the result's name starts with (default --backend)")
	flags.BoolVar(&f.appendResult, "append-result", false, "add the result to its file as a new line")
	refuse(flags, "probe-request-rate=", "start a second loadgen run with --rate beside this one", "0", "0.0")
	refuse(flags, "config=", "give the file's settings as flags")
	f.acceptWithNote(flags, "plot-timeline")
	f.acceptWithNote(flags, "plot-dataset-stats")
	acceptUnused(flags, "timeline-itl-thresholds=")
}

func (f *vllmFlags) setRangeRatio(text string) error {
	if both, err := aFinite.Parse(text); err == nil {
		f.random.InputRatio, f.random.OutputRatio = both, both
		return nil
	}
	var apart struct{ Input, Output *float64 }
	if json.Unmarshal([]byte(text), &apart) != nil || apart.Input == nil || apart.Output == nil {
		return errors.New(`give a number, or both as in '{"input": 0.3, "output": 0.5}'`)
	}
	f.random.InputRatio, f.random.OutputRatio = *apart.Input, *apart.Output
	return nil
}

func (f *vllmFlags) measure(cmd *cobra.Command) error {
	random := f.dataset == "random"
	if random && f.datasetPath != "" {
		return errors.New("the random dataset reads no --dataset-path: add --dataset-name sharegpt, or drop the path")
	}
	f.IgnoreEOS = f.IgnoreEOS || random
	f.RoundRobin = f.loraAssignment == "round-robin"
	f.TestRequest, f.ReadyTimeout = f.readySeconds > 0, time.Duration(f.readySeconds)*time.Second
	f.RequestID = cmp.Or(f.RequestID, "bench-"+strings.ToLower(rand.Text()[:8])+"-")
	if f.insecure {
		f.Config.TLS = &tls.Config{InsecureSkipVerify: true}
	}
	return f.run(cmd, func(tok *tokenizer.Tokenizer) compat.Dataset {
		if random {
			f.random.Tokenizer, f.random.PrefixLen = tok, f.prefixLen
			f.random.ISL, f.random.OSL = cmp.Or(f.inputLen, f.isl), cmp.Or(f.outputLen, f.osl)
			return f.random
		}
		f.shareGPT.Tokenizer, f.shareGPT.Path, f.shareGPT.OSL = tok, f.datasetPath, cmp.Or(f.outputLen, f.shareGPT.OSL)
		return f.shareGPT
	})
}
