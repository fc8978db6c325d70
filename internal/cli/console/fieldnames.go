package console

import (
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// flagNames turns the fields that the library's messages name into the flags that set them.
// A name must come before any other that it starts with.
var flagNames = strings.NewReplacer(
	// Package loadgen: the run.
	"Config.Requests", "--requests",
	"Config.Duration", "--duration",
	"Config.StartAt", "--start-at",
	"Config.Salt", "--salt",
	"Config.Rates", "--rate",
	"Config.Rate", "--rate",
	"Config.GPUPrice", "--gpu-price",
	"Config.PowerURLs", "--power-url",
	"Config.PowerLog", "--power-log",
	"Config.GPUs", "--gpus",
	"Config.OnRecord", "--records",

	// Package loadgen: the server and the workloads.
	"Config.URL", "--url",
	"Config.APIKey", "OPENAI_API_KEY",
	"Config.API", "--api",
	"Config.MaxTokensField", "--max-tokens-field",
	"Synthetic.Batch", "--batch",
	"Config.Model", "--model",
	"Config.AnyModel", "--any-model",
	"Config.AnyLength", "--any-length",
	"Config.ResetCache", "--reset-cache",
	"Config.MetricsURLs", "--metrics-url",
	"Config.TLS.RootCAs", "--ca-cert",
	"Config.TLS.InsecureSkipVerify", "--insecure",
	"TokenizerFinder.Name", "--tokenizer",
	"Synthetic.Tokenizer", "--tokenizer",
	"Synthetic.PrefixLen", "--prefix-len",
	"Class.SystemLen", "--system-len",
	"Synthetic.ChatTemplate", "--chat-template",
	"Dataset.ChatTemplate", "--chat-template",
	"ChatOptions.Template", "--chat-template-file",

	// Package replay.
	"Source.Columns", "--columns",
	"Source.TimeUnit", "--time-unit",
	"Source.BlockSize", "--block-size",
	"Options.MaxContext", "--max-context-length",

	// Packages results, compare and report.
	"Options.AllowUnlike", "--allow-unlike",
	"Options.Statistic", "--statistic",
	"the output path would overwrite", "--out would overwrite",

	// Package sweep.
	"Config.Dir", "--out-dir",
	"Config.Overwrite", "--overwrite",
	"Config.Serve", "--serve",
	"Config.ReadyTimeout", "--ready-timeout",
	"Config.Repeat", "--repeat",
	"Config.Peak", "--peak",
	"Config.MaxDuration", "--max-duration",
	"Config.SLO", "--slo",
)

// Message returns the library's words as the command shows them.
func Message(text string) string { return display.PrintableLines(flagNames.Replace(text)) }
