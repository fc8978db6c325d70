package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

const maxTemplateFile = 1 << 20

// workloadFlags say what a point sends. A zero length was not given, and means 1024.
type workloadFlags struct {
	isl, osl            int
	rangeRatio          float64
	prefixLen, prefixes int
	tokenIDs            bool
	dataset             string

	tokenizer    *loadgen.TokenizerFinder
	chatTemplate bool
	chatOptions  tokenizer.ChatOptions
}

func (w *workloadFlags) addFlags(flags *pflag.FlagSet) {
	option.Bind(flags, &w.isl, "isl", option.Count, "input tokens, the chat template included; 8k is 8192 (default 1024)")
	option.Bind(flags, &w.osl, "osl", option.Count, "output tokens (default 1024)")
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
	option.Bind(flags, &w.prefixes, "prefixes", option.Count, "the number of shared prefixes (default 1)")
	flags.StringVar(&w.dataset, "dataset", w.dataset, "send the prompts in `FILE`: JSON Lines of prompt or messages, or ShareGPT")
}

var aRangeRatio = option.Number("a number above 0 and at most 1, such as 0.8; 1 means fixed lengths", func(f float64) bool { return f > 0 && f <= 1 })

// workload checks the flags, and returns the Synthetic or Dataset that they ask for.
func (w *workloadFlags) workload(cmd *cobra.Command) (loadgen.Workload, error) {
	if w.dataset != "" {
		for _, name := range []string{"isl", "range-ratio", "prefix-len", "prefixes", "token-ids"} {
			if cmd.Flags().Changed(name) {
				return nil, fmt.Errorf("--%s shapes generated prompts, and --dataset sends a file's as they are: drop one of the two", name)
			}
		}
		if _, err := os.Stat(w.dataset); err != nil {
			return nil, fmt.Errorf("--dataset: %w", err)
		}
	} else if cmd.Flags().Changed("dataset") {
		return nil, errors.New("--dataset is empty: give a file")
	}
	if _, err := console.StartFinder(cmd, w.tokenizer); err != nil {
		return nil, err
	}
	if w.dataset != "" {
		return loadgen.Dataset{
			Path: w.dataset, OSL: w.osl, Finder: w.tokenizer, ChatTemplate: w.chatTemplate, ChatOptions: w.chatOptions,
		}, nil
	}
	return w.synthetic(), nil
}

func (w *workloadFlags) synthetic() loadgen.Synthetic {
	return loadgen.Synthetic{
		ISL: w.isl, OSL: w.osl, RangeRatio: w.rangeRatio, ChatTemplate: w.chatTemplate, ChatOptions: w.chatOptions,
		TokenIDs: w.tokenIDs, PrefixLen: w.prefixLen, Prefixes: w.prefixes, Finder: w.tokenizer,
	}
}
