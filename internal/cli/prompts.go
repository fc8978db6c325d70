package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func newPromptsCommand() *cobra.Command {
	var (
		cfg      loadgen.Config
		workload workloadFlags
	)
	cmd := &cobra.Command{
		Use:   "prompts",
		Short: "Print what run would send",
		Long: `Print what run would send, as JSON Lines: prompt, input_tokens, output_tokens.
A mix adds class, and a conversation turn; random words stand in for the replies.

It needs no server, and asks one about its model and tokenizer only if given --url or
--tokenizer server. Give --salt to get the same prompts twice. run --dataset reads the output.`,
		Example: `  loadgen prompts --tokenizer Qwen/Qwen3-8B --isl 8k --chat-template --requests 100 > prompts.jsonl
  loadgen prompts --tokenizer server --url http://127.0.0.1:8000 --api chat --isl 64`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			workload.tokenizer.NoServer = !cmd.Flags().Changed("url")
			if err := workload.applyWithoutStages(cmd, &cfg); err != nil {
				return err
			}
			if err := console.ReadEnvironment(&cfg); err != nil {
				return err
			}
			cfg.Workload = announcing{cfg.Workload, cmd}
			return printPrompts(cmd, cfg)
		},
	}
	flags := cmd.Flags()
	workload.addFlags(flags)
	option.Bind(flags, &cfg.Requests, "requests", option.Count, "prompts to print (default 10 × concurrency, or all of a dataset)")
	option.Bind(flags, &cfg.Concurrency, "concurrency", option.Count, "the run's concurrency, which sets the default of --requests")
	option.Bind(flags, &cfg.Warmup, "warmup", option.CountOrZero, "warm-up prompts to print first")
	addSeedFlags(flags, &cfg)
	addModelFlags(flags, &cfg)
	addConnectionFlags(flags, &cfg)
	return cmd
}

// announcing prints a workload's warnings, which a dry run has no result to carry.
type announcing struct {
	loadgen.Workload
	cmd *cobra.Command
}

func (a announcing) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	plan, err := a.Workload.Prepare(ctx, setup)
	console.PrintWarnings(a.cmd.ErrOrStderr(), &loadgen.Result{Warnings: plan.Warnings})
	return plan, err
}

type promptLine struct {
	Prompt       any            `json:"prompt,omitempty"`
	Messages     any            `json:"messages,omitempty"`
	Inputs       []string       `json:"inputs,omitempty"`
	Tools        *loadgen.Tools `json:"tools,omitempty"`
	ExtraBody    map[string]any `json:"extra_body,omitempty"`
	InputTokens  int            `json:"input_tokens,omitzero"`
	OutputTokens int            `json:"output_tokens"`
	Warmup       bool           `json:"warmup,omitzero"`
	Class        string         `json:"class,omitzero"`
	Turn         int            `json:"turn,omitzero"`
}

func printPrompts(cmd *cobra.Command, cfg loadgen.Config) error {
	out := bufio.NewWriterSize(cmd.OutOrStdout(), 256<<10)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	sessions := 0
	for req, err := range loadgen.Requests(cmd.Context(), cfg) {
		if err != nil {
			_ = out.Flush()
			return err
		}
		line := newPromptLine(req)
		if cmd.Flags().Changed("dataset") {
			line.ExtraBody = req.ExtraBody
		}
		if req.Turn <= 1 {
			sessions++
		}
		line.Warmup = sessions <= cfg.Warmup
		if encoder.Encode(line) != nil {
			break // Flush has the error
		}
	}
	if err := out.Flush(); err != nil {
		return console.Failure{Err: fmt.Errorf("cannot write the prompts: %w", err)}
	}
	return nil
}

// newPromptLine gives a lone user message as the prompt, which is how --api chat takes it.
func newPromptLine(req loadgen.Request) promptLine {
	line := promptLine{Tools: req.Tools, InputTokens: req.InputTokens, OutputTokens: req.OutputTokens, Class: req.Class, Turn: req.Turn}
	for _, input := range req.Inputs {
		line.Inputs = append(line.Inputs, input.String())
	}
	switch {
	case strings.HasPrefix(req.RawPrompt.String(), `"messages":`):
		line.Messages = json.RawMessage(gjson.Get("{"+req.RawPrompt.String()+"}", "messages").Raw)
	case req.Inputs != nil && req.Prompt == nil:
	case req.TokenIDs != nil:
		line.Prompt = req.TokenIDs
	case req.Messages == nil:
		line.Prompt = req.Prompt.String()
	case len(req.Messages) == 1 && req.Messages[0].Role == "user":
		line.Prompt = req.Messages[0].Content.String()
	default:
		var messages []tokenizer.Message
		for _, message := range req.Messages {
			messages = append(messages, tokenizer.Message{Role: message.Role, Content: message.Content.String()})
		}
		line.Messages = messages
	}
	return line
}
