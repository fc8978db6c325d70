package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/report"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

const defaultTokens = 1024

// pointFlags are what sweep and search share: each point's settings, the folder and the server.
type pointFlags struct {
	cfg      loadgen.Config
	workload workloadFlags
	options  sweep.Options

	prompts sweep.Prompts // set by resolve
}

func (f *pointFlags) addFolderFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.Dir, "out-dir", "", "save each point in `DIR`; the same command resumes there")
	flags.BoolVar(&f.options.Overwrite, "overwrite", false, "measure again the points that were saved with other settings")
	flags.StringVar(&f.options.Serve, "serve", "", "start the server with this shell `COMMAND`, which finds $PORT, $CONC and more in its environment")
	option.Bind(flags, &f.options.ReadyTimeout, "ready-timeout", option.Duration,
		"how long a started server has to become healthy (default 30m); a search waits 30s, or this, for any other")
}

func (f *pointFlags) addRunFlags(flags *pflag.FlagSet) {
	addModelFlags(flags, &f.cfg)
	addLengthFlags(flags, &f.cfg)
	f.workload.addFlags(flags)
	addSeedFlags(flags, &f.cfg)
	addBodyFlags(flags, &f.cfg)
	addVerdictFlags(flags, &f.cfg)
	addConnectionFlags(flags, &f.cfg)
}

// resolve checks the flags, and fills in what comes from the environment and from files.
func (f *pointFlags) resolve(cmd *cobra.Command) error {
	if f.options.Dir == "" {
		return errors.New("give --out-dir: the folder that each point is saved in")
	}
	if cmd.Flags().Changed("serve") && f.options.Serve == "" {
		return errors.New("--serve is empty: give the command that starts the server")
	}
	if f.options.Serve != "" && !cmd.Flags().Changed("url") {
		if port := os.Getenv("PORT"); port != "" {
			f.cfg.URL = "http://" + net.JoinHostPort("127.0.0.1", port)
		} else {
			f.options.AnyPort = true
		}
	}
	wait := 30 * time.Minute
	if f.options.Serve == "" {
		wait = 30 * time.Second // there may be nobody to start it again
	}
	f.options.ReadyTimeout = cmp.Or(f.options.ReadyTimeout, wait)
	if err := console.ReadEnvironment(&f.cfg); err != nil {
		return err
	}
	if _, err := f.workload.workload(cmd); err != nil {
		return err
	}
	named, _ := f.workload.tokenizer.Local(cmd.Context(), "", false) // workload has loaded it
	inputs, err := sweep.ReadInputs(f.workload.tokenizer.Name, named.Local, f.workload.dataset)
	f.prompts = f.workload.prompts(cmd, inputs)
	return err
}

// prompts returns what the flags ask for, for points that vary its lengths and its template.
func (w *workloadFlags) prompts(cmd *cobra.Command, inputs sweep.Inputs) sweep.Prompts {
	return sweep.Prompts{
		Asked: w.synthetic(), Inputs: inputs,
		Own: func(asked loadgen.Synthetic, cfg loadgen.Config) loadgen.Workload {
			own := *w
			own.isl, own.osl, own.rangeRatio = asked.ISL, asked.OSL, asked.RangeRatio
			own.chatTemplate, own.chatOptions = asked.ChatTemplate, asked.ChatOptions
			workload, _ := own.workload(cmd) // resolve has checked the flags
			return workload
		},
		Find: func(ctx context.Context, model string, withTemplate bool) (*tokenizer.Tokenizer, string, error) {
			found, err := w.tokenizer.Local(ctx, model, withTemplate)
			return found.Local, found.Name, err
		},
	}
}

// shape returns the lengths that --isl and --osl give. A dataset has its own.
func (f *pointFlags) shape() inferencex.Shape {
	if f.workload.dataset != "" {
		return inferencex.Shape{OSL: f.workload.osl}
	}
	return inferencex.Shape{ISL: cmp.Or(f.workload.isl, defaultTokens), OSL: cmp.Or(f.workload.osl, defaultTokens)}
}

// open takes the folder for a sweep that tells its progress on standard error.
func (f *pointFlags) open(cmd *cobra.Command) (*sweep.Sweep, error) {
	options, stderr := f.options, cmd.ErrOrStderr()
	options.Note = func(text string) { fmt.Fprintln(stderr, display.PrintableLines(text)) }
	options.OnOutcome = newOutcomeLog(stderr).print
	options.Measure = func(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
		return console.MeasureIn(ctx, cmd, cfg)
	}
	return sweep.Open(options)
}

// writeReport only warns of a failure, because every point is safe by then.
func (f *pointFlags) writeReport(stderr io.Writer) {
	path := filepath.Join(f.options.Dir, "report.html")
	if err := report.Write(path, f.options.Dir); err != nil {
		fmt.Fprintln(stderr, display.Printable("warning: no report was written: "+err.Error()))
		return
	}
	fmt.Fprintln(stderr, "Report:", display.Printable(path))
}
