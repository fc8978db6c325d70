// Package compatcmd is "loadgen compat": the commands that take the flags of other benchmark clients.
package compatcmd

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/compat"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compat",
		Short: "Stand in for another benchmark client",
		Long: `Stand in for another benchmark client: take its flags, send its requests and
give its output. The clients share flag names but not their meanings, so each
has its own command. Time and failure are as loadgen defines them.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newInferenceXCommand(),
		newTRTLLMCommand(),
		newVLLMCommand(),
		newAIPerfCommand(),
	)
	return cmd
}

// run measures what the flags ask for, saves the result and prints the summary.
func (f *clientFlags) run(cmd *cobra.Command, dataset func(*tokenizer.Tokenizer) compat.Dataset) error {
	if err := f.resolve(cmd); err != nil {
		return err
	}
	tok, err := console.LoadTokenizer(cmd, f.Tokenizer)
	if err != nil {
		return err
	}
	f.Dataset = dataset(tok)
	report, runErr := f.Run(cmd.Context(), func(cfg loadgen.Config) (*loadgen.Result, error) {
		if f.noProgress {
			return loadgen.Run(cmd.Context(), cfg)
		}
		return console.Measure(cmd, cfg)
	})
	if errors.Is(runErr, compat.ErrTestRequest) {
		return console.Failure{Err: runErr}
	} else if report == nil {
		return runErr
	}

	// Only InferenceX's client fails for its requests. The others leave that to their callers.
	tolerated := errors.Is(runErr, loadgen.ErrInvalid) && f.Client != compat.InferenceX
	saved, saveErr := f.save(report, runErr == nil || tolerated)
	fmt.Fprint(cmd.OutOrStdout(), report.Summary())
	console.PrintWarnings(f.Log, report.Result)
	if tolerated {
		fmt.Fprintln(f.Log, display.Printable("warning: "+runErr.Error()))
		runErr = nil
	}
	if saveErr != nil {
		return console.Failure{Err: errors.Join(runErr, saveErr)}
	} else if saved != "" {
		fmt.Fprintln(f.Log, "Saved", display.Printable(saved))
	}
	return runErr
}

// resolve fills in what follows from other flags, and finds every mistake that it can before the slow work.
func (f *clientFlags) resolve(cmd *cobra.Command) error {
	f.Log, f.BaseURL = cmd.ErrOrStderr(), f.serverURL()
	f.Config.URL = f.BaseURL
	if err := f.Check(); err != nil {
		return err
	}
	if err := console.ReadEnvironment(&f.Config); err != nil {
		return err
	}
	if err := f.resolveBody(); err != nil {
		return err
	}
	if f.Model == "" && f.Client != compat.VLLM {
		return errors.New("--model is required")
	} else if f.Model == "" {
		if err := f.FindModel(cmd.Context()); err != nil {
			return err
		}
	}
	f.Tokenizer = cmp.Or(f.Tokenizer, f.Model)
	for _, note := range f.notes {
		fmt.Fprintln(f.Log, "warning:", note)
	}
	if !f.saves() {
		return nil
	}
	if f.Detailed {
		fmt.Fprintln(f.Log, "warning: the result will have no generated_texts: loadgen does not keep the text of replies")
	}
	path := f.resultPath(time.Now())
	if err := files.CheckWritable(path); err != nil {
		return fmt.Errorf("%w (check --result-dir and --result-filename)", err)
	}
	// After a failed run, compat.Save writes the other two.
	return console.CheckOutputs(cmd, files.Named("--result-filename", path, path+".invalid", path+".previous")...)
}

func (f *clientFlags) saves() bool { return f.saveResult || f.appendResult }

func (f *clientFlags) resultPath(now time.Time) string {
	if filepath.IsAbs(f.resultName) {
		return f.resultName
	}
	return filepath.Join(f.resultDir, cmp.Or(f.resultName, f.FileName(now)))
}

// save writes the result, if one was asked for, and says where.
func (f *clientFlags) save(report *compat.Report, publish bool) (path string, err error) {
	if !f.saves() {
		return "", nil
	}
	now := time.Now()
	data, err := report.File(now)
	if err != nil {
		return "", err
	}
	path, err = compat.Save(f.resultPath(now), data, publish, f.appendResult)
	if err == nil {
		return path, nil
	}
	err = files.Rescue(err, path, data)
	if errors.Is(err, files.ErrLost) {
		fmt.Fprintf(f.Log, "%s\n", data)
		err = fmt.Errorf("%w; the result is printed above", err)
	}
	return "", err
}
