package compatcmd

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func newTRTLLMCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trtllm",
		Short: "Stand in for TensorRT-LLM's benchmark_serving",
		Long: `Stand in for python -m tensorrt_llm.serve.scripts.benchmark_serving: the same
flags, request body and printed lines.

As in the original, failed requests are printed, and the exit status stays 0.`,
		Example: `  loadgen compat trtllm --model /models/MiniMax-M3 --port 8000 --num-prompts 512 \
    --dataset-name random --random-ids --tokenize-on-client --random-input-len 8000 \
    --random-output-len 1000 --max-concurrency 256 --ignore-eos --non-streaming \
    --no-test-input --percentile-metrics ttft,tpot,itl,e2el`,
	}
	var (
		f                      clientFlags
		random                 compat.TRTLLMRandom
		randomIDs, noTestInput bool
	)
	f.Client, f.Metrics, f.Config.Percentiles = compat.TRTLLM, []string{"ttft", "tpot", "itl"}, []float64{99}
	datasets := []string{"random", "trtllm_custom"}

	flags := cmd.Flags()
	f.addFlags(flags, []string{"openai", "openai-chat"}, datasets)
	option.Bind(flags, &random.RangeRatio, "random-range-ratio", aFinite, "lengths are uniform within this share above and below the length (default 0)")
	flags.BoolVar(&randomIDs, "random-ids", false, "make prompts of token ids, not of the ShareGPT file in --dataset-path")
	flags.BoolVar(&random.SendIDs, "tokenize-on-client", false, "send random prompts as token ids")
	flags.BoolVar(&f.Config.NoStream, "non-streaming", false, "ask for whole replies")
	flags.BoolVar(&noTestInput, "no-test-input", false, "send no test request first")
	f.addSamplingFlags(flags, "temperature", "top-p", "top-k", "min-p")
	f.acceptWithNote(flags, "save-request-time-breakdown")
	acceptUnused(flags, `sharegpt-output-len= download-path= download-timeout=
		random-image-width= random-image-height= random-image-size= random-num-images=`)

	likeArgparse(cmd, func(cmd *cobra.Command) error {
		if err := f.needDataset(datasets...); err != nil {
			return err
		}
		if f.dataset == "random" && !randomIDs {
			random.ShareGPT = f.datasetPath
			if f.datasetPath == "" {
				return errors.New("the random dataset needs --random-ids, or a ShareGPT file in --dataset-path: none is downloaded")
			}
		}
		f.TestRequest = !noTestInput
		if f.API() == loadgen.Chat {
			f.Endpoint = "/v1/chat/completions"
		}
		return f.run(cmd, func(tok *tokenizer.Tokenizer) compat.Dataset {
			if f.dataset == "trtllm_custom" {
				return compat.TRTLLMCustom{Tokenizer: tok, Path: f.datasetPath}
			}
			random.Tokenizer, random.ISL, random.OSL, random.PrefixLen = tok, f.isl, f.osl, f.prefixLen
			return random
		})
	})
	return cmd
}
