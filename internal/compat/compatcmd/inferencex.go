package compatcmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func newInferenceXCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inferencex",
		Short: "Stand in for InferenceX's benchmark_serving.py",
		Long: `Stand in for InferenceX's utils/bench_serving/benchmark_serving.py: the same
flags, prompts, request body and result file.

If more than 5% of requests fail, the exit status is 1. That result, or an
interrupted one, is saved with .invalid after its name.`,
		Example: `  loadgen compat inferencex --model Qwen/Qwen3-8B --base-url http://0.0.0.0:8888 \
    --dataset-name random --random-input-len 8192 --random-output-len 1024 \
    --random-range-ratio 0.8 --num-prompts 640 --max-concurrency 64 --num-warmups 128 \
    --ignore-eos --save-result --result-filename point.json`,
	}
	var f clientFlags
	f.Client, f.BestOf = compat.InferenceX, 1
	f.Metrics, f.Config.Percentiles = []string{"ttft", "tpot", "itl", "e2el"}, []float64{90, 99, 99.9}
	random := compat.InferenceXRandom{RangeRatio: 1}

	flags := cmd.Flags()
	f.addFlags(flags, []string{"vllm", "openai", "sglang", "lmdeploy", "scalellm", "openai-chat"}, []string{"random"})
	option.Bind(flags, &random.RangeRatio, "random-range-ratio", option.Share, "lengths are uniform from this share of the length up to the length")
	flags.BoolVar(&random.ChatTemplate, "use-chat-template", false, "render the chat template around each prompt, within its length")
	flags.BoolVar(&random.DSV4, "dsv4", false, "render DeepSeek-V4's format as that template")
	option.Bind(flags, &random.Workers, "random-num-workers", option.CountOrZero, "pad prompts as this many of the original's processes would (default the CPUs, up to 8)")
	option.Bind(flags, &f.Warmups, "num-warmups", option.CountOrZero, "copies of the first request to send and finish first")
	option.Bind(flags, &f.BestOf, "best-of", option.Count, "send this best_of")
	acceptUnused(flags, "sharegpt-output-len=")

	likeArgparse(cmd, func(cmd *cobra.Command) error {
		if err := f.needDataset("random"); err != nil {
			return err
		}
		if strings.HasPrefix(f.tokenizerMode, "deepseek") && random.ChatTemplate && !random.DSV4 {
			return errors.New("in this --tokenizer-mode the template depends on the version of vLLM: add --dsv4, or drop the mode")
		}
		return f.run(cmd, func(tok *tokenizer.Tokenizer) compat.Dataset {
			random.Tokenizer, random.ISL, random.OSL, random.PrefixLen = tok, f.isl, f.osl, f.prefixLen
			return random
		})
	})
	return cmd
}
