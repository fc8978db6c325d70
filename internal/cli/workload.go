package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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

	tokenizer    tokenizerFlag
	chatTemplate bool
	chatOptions  tokenizer.ChatOptions
}

func (w *workloadFlags) addFlags(flags *pflag.FlagSet) {
	option.Bind(flags, &w.isl, "isl", option.Count, "input tokens, the chat template included; 8k is 8192 (default 1024)")
	option.Bind(flags, &w.osl, "osl", option.Count, "output tokens (default 1024)")
	w.addContentFlags(flags)
}

// addContentFlags adds all but the lengths, for commands that vary them.
func (w *workloadFlags) addContentFlags(flags *pflag.FlagSet) {
	option.Bind(flags, &w.rangeRatio, "range-ratio", aRangeRatio, "lengths are uniform from X × length to length (default 1)")
	w.tokenizer.addFlag(flags)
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

// workload returns what the flags ask for now. It finds the tokenizer when it is prepared,
// since only then is the model known, and keeps it for later workloads.
func (w *workloadFlags) workload(cmd *cobra.Command, cfg loadgen.Config) (loadgen.Workload, error) {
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
	if err := console.ReadEnvironment(&cfg); err != nil {
		return nil, err
	}
	return flagWorkload{*w, &w.tokenizer, cmd, cfg}, w.tokenizer.check(cmd)
}

type flagWorkload struct {
	workloadFlags
	finder *tokenizerFlag // the original, which remembers what it has found
	cmd    *cobra.Command
	cfg    loadgen.Config
}

func (w flagWorkload) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	w.cfg.Model = setup.Model
	onChat := setup.API == loadgen.Chat
	if args, ok := w.cfg.ExtraBody["chat_template_kwargs"].(map[string]any); ok && onChat {
		merged := map[string]any{}
		maps.Copy(merged, w.chatOptions.Args)
		maps.Copy(merged, args)
		w.chatOptions.Args = merged // the server will use them, so the count must
	}
	w.chatTemplate = w.chatTemplate || w.chatOptions.Template != ""
	need := tokenizerNeed{
		template: (onChat || w.chatTemplate) && w.chatOptions.Template == "",
		noServer: w.chatOptions.Template != "" || w.dataset != "" && (onChat || !w.chatTemplate),
		quiet:    w.dataset != "",
	}
	if w.dataset == "" {
		// A server that can tokenize may still be unable to render, or count in a way of its own.
		need.tryServer = func(server *loadgen.ServerTokenizer) error {
			trial := loadgen.Synthetic{Server: server, ISL: 8192, ChatTemplate: w.chatTemplate}
			_, err := trial.Prepare(ctx, setup)
			return err
		}
	}
	found, err := w.finder.find(ctx, w.cmd, w.cfg, need)
	if err != nil {
		return loadgen.Plan{}, err
	}
	plan, err := w.with(found).Prepare(ctx, setup)
	if errors.Is(err, tokenizer.ErrNoTemplate) {
		err = fmt.Errorf("%s: %w: give one with --chat-template-file, or use the server's with --tokenizer server", found.name, tokenizer.ErrNoTemplate)
	}
	plan.Tokenizer = cmp.Or(found.name, plan.Tokenizer)
	return plan, err
}

func (w flagWorkload) with(found foundTokenizer) loadgen.Workload {
	if w.dataset != "" {
		return loadgen.Dataset{
			Path: w.dataset, OSL: w.osl, Tokenizer: found.local, Server: found.server,
			ChatTemplate: w.chatTemplate, ChatOptions: w.chatOptions,
		}
	}
	synthetic := w.synthetic()
	synthetic.Tokenizer, synthetic.Server = found.local, found.server
	return synthetic
}

func (w *workloadFlags) synthetic() loadgen.Synthetic {
	return loadgen.Synthetic{
		ISL: w.isl, OSL: w.osl, RangeRatio: w.rangeRatio, ChatTemplate: w.chatTemplate, ChatOptions: w.chatOptions,
		TokenIDs: w.tokenIDs, PrefixLen: w.prefixLen, Prefixes: w.prefixes,
	}
}
