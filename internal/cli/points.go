package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/report"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// pointFlags are what sweep and search share: each point's settings, the folder and the server.
type pointFlags struct {
	sweep.Config
	workload workloadFlags
}

func (f *pointFlags) addFolderFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.Dir, "out-dir", "", "save each point in `DIR`; the same command resumes there")
	flags.BoolVar(&f.Overwrite, "overwrite", false, "measure again the points that were saved with other settings")
	flags.StringVar(&f.Serve, "serve", "",
		"start the server with this shell `COMMAND`, which finds $PORT, $CONC and more in its environment")
	option.Bind(flags, &f.ReadyTimeout, "ready-timeout", option.Duration,
		"how long a started server has to become healthy (default 30m); a search waits 30s, or this, for any other")
}

func (f *pointFlags) addRunFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	addModelFlags(flags, &f.Base)
	addSimFlag(flags)
	addLengthFlags(flags, &f.Base)
	addBurstinessFlag(flags, &f.Base)
	f.workload.addFlags(flags)
	addSeedFlags(flags, &f.Base)
	addBodyFlags(flags, &f.Base)
	addVerdictFlags(flags, &f.Base)
	addConnectionFlags(flags, &f.Base)
}

// resolve fills in what comes from the environment, and sends progress to standard error.
func (f *pointFlags) resolve(cmd *cobra.Command) error {
	if cmd.Flags().Changed("serve") && f.Serve == "" {
		return errors.New("--serve is empty: give the command that starts the server")
	}
	if f.Serve != "" && !cmd.Flags().Changed("url") {
		if port := os.Getenv("PORT"); port != "" {
			f.Base.URL = "http://" + net.JoinHostPort("127.0.0.1", port)
		} else {
			f.AnyPort = true
		}
	}
	f.Log = func(text string) { fmt.Fprintln(cmd.ErrOrStderr(), console.Message(text)) }
	f.Measure = func(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
		return console.MeasureIn(ctx, cmd, cfg)
	}
	if err := f.workload.applyWithoutStages(cmd, &f.Base); err != nil {
		return err
	}
	return console.ReadEnvironment(&f.Base)
}

// limitConcurrency makes --concurrency the limit on open sessions, if the points are rates.
func (f *pointFlags) limitConcurrency(cmd *cobra.Command) error {
	switch {
	case len(f.Rates) == 0 && cmd.Flags().Changed("burstiness"):
		return errors.New("--burstiness shapes the arrivals of a rate: give --rate too")
	case len(f.Rates) == 0:
		return nil
	case !cmd.Flags().Changed("concurrency"):
	case slices.Min(f.Concurrency) < slices.Max(f.Concurrency):
		return errors.New("with --rate, --concurrency is a limit on open sessions: give one number, or none")
	default:
		f.Base.Concurrency = f.Concurrency[0]
	}
	f.Concurrency = nil
	return nil
}

// writeReport only warns of a failure, because every point is safe by then.
func (f *pointFlags) writeReport(stderr io.Writer) {
	path := filepath.Join(f.Dir, "report.html")
	if err := report.Write(path, f.Dir); err != nil {
		fmt.Fprintln(stderr, display.Printable("warning: no report was written: "+err.Error()))
		return
	}
	fmt.Fprintln(stderr, "Report:", display.Printable(path))
}
