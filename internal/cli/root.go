// Package cli is the loadgen command line. Each command has a file, which holds its flags
// and its printing; the work is done by other packages.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/compat/compatcmd"
	"github.com/goloadgen/go-loadgen/internal/compat/configs"
	"github.com/goloadgen/go-loadgen/internal/system/version"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/text/secret"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	exitOK          = 0
	exitFailed      = 1 // ran, but invalid or a gate failed
	exitUsage       = 2 // bad usage, or could not start
	exitInterrupted = 130
)

// Main runs the process's command line and returns its exit status.
func Main() int {
	interrupts := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, a run outlives its terminal
		interrupts = append(interrupts, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), interrupts...)
	defer stop()
	return execute(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(stderr, "loadgen:", console.Message(err.Error()))
	if _, failed := errors.AsType[console.Failure](err); ctx.Err() != nil {
		return exitInterrupted
	} else if failed || errors.Is(err, loadgen.ErrInvalid) {
		return exitFailed
	}
	return exitUsage
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "loadgen",
		Short: "Measure an OpenAI-compatible LLM server",
		Long: `Measure an OpenAI-compatible LLM server: time to first token (TTFT), time per
output token (TPOT) and throughput.

Exit status: 0 valid; 1 ran, but invalid or a gate failed; 2 bad usage or could
not start; 130 interrupted.`,
		Example: `  loadgen run --sim
  loadgen run --url http://127.0.0.1:8000 --isl 8k --osl 1k --concurrency 64
  loadgen sweep --concurrency 4..256 --shapes 1k1k,8k1k --out-dir results/new
  loadgen compare results/old results/new`,
		Version:       version.Line(),
		SilenceErrors: true,
		SilenceUsage:  true,

		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			noteRepeatedURL(cmd)
			return console.CheckCommonOutputs(cmd)
		},
	}
	root.SetVersionTemplate("loadgen {{.Version}}\n")
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		console.WithListen(newRunCommand()),
		console.WithListen(newReplayCommand()),
		newFitCommand(),
		newPromptsCommand(),
		newMergeCommand(),
		newCompareCommand(),
		newReportCommand(),
		newSimCommand(),
		console.WithListen(newSweepCommand()),
		console.WithListen(newSearchCommand()),
		configs.NewPlanCommand(),
		configs.NewChangelogCommand(),
		compatcmd.New(),
	)
	showFlagsByTopic(root)
	return root
}

// otherNames are what other clients, or other commands, call a flag.
var otherNames = map[string]string{
	"base-url": "url", "host": "url", "port": "url", "endpoint": "url", "backend": "api", "out": "out-dir", "users": "concurrency",
	"num-prompts": "requests", "request-count": "requests", "request-rate": "rate", "qps": "rate", "rps": "rate",
	"input-len": "isl", "random-input-len": "isl", "output-len": "osl", "random-output-len": "osl", "max-tokens": "osl",
}

func flagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Name == "extra-body" {
		err = fmt.Errorf("--extra-body: %w", invalid.Unwrap()) // pflag would quote it, and broken JSON does not show which part is a key
	}
	key := secret.Set{strings.TrimSpace(os.Getenv("OPENAI_API_KEY"))}
	return fmt.Errorf("%s%s (see %s --help)", key.HideWhole(err.Error()), hint(cmd, err), cmd.CommandPath())
}

// hint says what may have been meant by an unknown flag.
func hint(cmd *cobra.Command, err error) string {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return ""
	}
	typed := strings.ReplaceAll(unknown.GetSpecifiedName(), "_", "-")
	if typed == "api-key" {
		return "; put the key in OPENAI_API_KEY"
	}
	var names, owners []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	for _, other := range cmd.Root().Commands() {
		if other.Flags().Lookup(typed) != nil {
			owners = append(owners, other.Name())
		}
	}
	meant := display.Nearest(cmp.Or(otherNames[typed], typed), names)
	if len(owners) > 0 && meant != typed && !slices.Contains(names, otherNames[typed]) {
		return "; it is a flag of " + strings.Join(owners, ", ")
	}
	return display.OnlyIf(meant != "", "; the nearest is --"+meant)
}

// onlyFlags is for a command that takes no arguments. Cobra would call one an unknown command.
func onlyFlags(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flags().Changed("header"): // the stray word may be a key
		return fmt.Errorf("%s takes only flags, and a word belongs to none: quote each header whole, as in --header 'Name: value'", cmd.CommandPath())
	case strings.Contains(args[0], "://") && cmd.Flags().Lookup("url") != nil: // it may hold a password
		return fmt.Errorf("%s takes only flags: put --url before the server's URL", cmd.CommandPath())
	}
	return fmt.Errorf("%s takes only flags, and %q belongs to none: put its flag before it, or for a switch write --name=false", cmd.CommandPath(), args[0])
}
