package cli

import (
	"errors"
	"fmt"
	"image"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

const maxTemplateFile = 1 << 20

// workloadFlags say what a point sends. A zero length was not given, and means 1024.
type workloadFlags struct {
	isl, osl            int
	rangeRatio          float64
	prefixLen, prefixes int
	batch               int
	images              int
	imageSize           image.Point
	tools               *loadgen.Tools
	tokenIDs            bool
	dataset             string
	traffic             trafficFlags

	tokenizer    *loadgen.TokenizerFinder
	chatTemplate bool
	chatOptions  tokenizer.ChatOptions
}

func (w *workloadFlags) addFlags(flags *pflag.FlagSet) {
	bindLength(flags, "isl", &w.isl, &w.traffic.class.ISL,
		"input tokens, the chat template included; 8k is 8192; or a distribution, such as 'lognormal(median=200, p99=2k)' (default 1024)")
	bindLength(flags, "osl", &w.osl, &w.traffic.class.OSL, "output tokens, or a distribution, such as 'uniform(64, 512)' (default 1024)")
	option.Bind(flags, &w.batch, "batch", option.Count, "inputs of --isl each in a request to embed or rerank (default 1)")
	option.Bind(flags, &w.images, "images", option.CountOrZero, "pictures in each request, all different; their tokens are on top of --isl")
	option.BindFunc(flags, "image-size", "WxH", "of those pictures, in pixels (default 512x512)", func(text string) (err error) {
		w.imageSize, err = display.ParseSize(text)
		return err
	})
	option.BindFile(flags, "tools", "JSON tool definitions to send with each request, in any API's form", func(path string) (err error) {
		w.tools, err = loadgen.ReadTools(path)
		return err
	})
	option.Bind(flags, &w.rangeRatio, "range-ratio", aRangeRatio, "lengths are uniform from X × length to length (default 1)")
	w.tokenizer = console.AddTokenizerFlag(flags)
	flags.BoolVar(&w.chatTemplate, "chat-template", w.chatTemplate, "render the model's chat template here, for the completions API")
	bindObject(flags, &w.chatOptions.Args, "chat-template-kwargs",
		`the template's arguments, such as '{"enable_thinking": false}'; repeatable`)
	option.BindFile(flags, "chat-template-file", "a Jinja template to use in place of the tokenizer's", func(path string) error {
		template, err := files.Read(path, maxTemplateFile)
		if w.chatOptions.Template = string(template); err == nil && len(template) == 0 {
			return errors.New("the file is empty")
		}
		return err
	})
	flags.BoolVar(&w.tokenIDs, "token-ids", w.tokenIDs, "send token ids in place of text")
	option.Bind(flags, &w.prefixLen, "prefix-len", option.CountOrZero, "tokens of each prompt that are a shared prefix")
	option.Bind(flags, &w.prefixes, "prefixes", option.Count, "the number of shared prefixes or system prompts (default 1)")
	flags.StringVar(&w.dataset, "dataset", w.dataset, "send the prompts in `FILE`: JSON Lines of prompt or messages, ShareGPT, Alpaca and the like")
	w.traffic.addFlags(flags)
}

var aRangeRatio = option.Number("a number above 0 and at most 1, such as 0.8; 1 means fixed lengths", func(f float64) bool { return f > 0 && f <= 1 })

// apply checks the flags, and gives cfg the workload that they ask for, with any stages.
func (w *workloadFlags) apply(cmd *cobra.Command, cfg *loadgen.Config) error {
	if w.dataset != "" {
		for _, name := range []string{"isl", "range-ratio", "prefix-len", "prefixes", "token-ids", "turns", "system-len"} {
			if cmd.Flags().Changed(name) {
				return fmt.Errorf("--%s shapes generated prompts, and --dataset sends a file's as they are: drop one of the two", name)
			}
		}
		if _, err := os.Stat(w.dataset); err != nil {
			return fmt.Errorf("--dataset: %w", err)
		}
	} else if cmd.Flags().Changed("dataset") {
		return errors.New("--dataset is empty: give a file")
	}
	if _, err := console.StartFinder(cmd, w.tokenizer); err != nil && !errors.Is(err, errors.ErrUnsupported) { // the server's may stand in
		return err
	}
	if w.images == 0 && cmd.Flags().Changed("images") {
		w.imageSize = image.Point{} // a size alone would mean one
	}
	w.traffic.class.Prompts, w.traffic.class.Dataset = w.synthetic(), w.dataset
	return w.traffic.apply(cmd, cfg)
}

func (w *workloadFlags) synthetic() loadgen.Synthetic {
	return loadgen.Synthetic{
		ISL: w.isl, OSL: w.osl, RangeRatio: w.rangeRatio, ChatTemplate: w.chatTemplate, ChatOptions: w.chatOptions,
		TokenIDs: w.tokenIDs, PrefixLen: w.prefixLen, Prefixes: w.prefixes, Batch: w.batch, Finder: w.tokenizer,
		Images: w.images, ImageSize: w.imageSize, Tools: w.tools,
	}
}
