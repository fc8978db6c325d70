// Package cli is the loadgen command line. Each command has a file, which holds its flags
// and its printing; the work is done by other packages.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/compat/compatcmd"
	"github.com/goloadgen/go-loadgen/internal/compat/configs"
	"github.com/goloadgen/go-loadgen/internal/system/version"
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
