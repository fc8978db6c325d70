package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/inferencex"
	"github.com/goloadgen/go-loadgen/internal/report"
	"github.com/goloadgen/go-loadgen/internal/sweep"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const defaultTokens = 1024

// pointFlags are what sweep and search share: each point's settings, the folder and the server.
type pointFlags struct {
	cfg      loadgen.Config
	workload workloadFlags
	options  sweep.Options

	datasetDigest string
}

func (f *pointFlags) addFolderFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.Dir, "out-dir", "", "save each point in `DIR`; the same command resumes there")
	flags.BoolVar(&f.options.Overwrite, "overwrite", false, "measure again the points that were saved with other settings")
	flags.StringVar(&f.options.Serve, "serve", "", "start the server with this shell `COMMAND`, which finds $PORT, $CONC and more in its environment")
	bind(flags, &f.options.ReadyTimeout, "ready-timeout", aDuration, "how long a started server has to become healthy (default 30m)")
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
func (f *pointFlags) resolve(cmd *cobra.Command) (err error) {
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
	f.options.ReadyTimeout = cmp.Or(f.options.ReadyTimeout, 30*time.Minute)
	if err := readEnvironment(&f.cfg); err != nil {
		return err
	}
	if _, err := f.workload.workload(cmd, f.cfg); err != nil {
		return err
	}
	if f.workload.dataset != "" {
		f.datasetDigest, err = fileDigest(f.workload.dataset)
	}
	return err
}

func fileDigest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%.8x", hash.Sum(nil)), err
}

// shape returns the lengths that --isl and --osl give. A dataset has its own.
func (f *pointFlags) shape() inferencex.Shape {
	if f.workload.dataset != "" {
		return inferencex.Shape{OSL: f.workload.osl}
	}
	return inferencex.Shape{ISL: cmp.Or(f.workload.isl, defaultTokens), OSL: cmp.Or(f.workload.osl, defaultTokens)}
}

// plainPoints makes points that are just what run would measure.
func (f *pointFlags) plainPoints(cmd *cobra.Command) sweep.Maker {
	return func(shape inferencex.Shape, concurrency int) sweep.Point {
		w := f.workload
		w.isl, w.osl = shape.ISL, shape.OSL
		p := sweep.Point{Config: f.cfg, Work: f.work(w)}
		p.Config.Concurrency = concurrency
		p.Setup = func(cfg *loadgen.Config) (sweep.RowFunc, error) {
			cfg.Workload = flagWorkload{w, &f.workload.tokenizer, cmd, *cfg}
			return nil, nil
		}
		return p
	}
}

// work returns what w asks for, as it is saved for resume. Folders that earlier releases
// wrote are compared with it, so a new key must be left out at its default.
func (f *pointFlags) work(w workloadFlags) map[string]any {
	work := map[string]any{"isl": w.isl, "osl": w.osl, "range_ratio": cmp.Or(w.rangeRatio, 1), "tokenizer": lastName(w.tokenizer.value)}
	putUnlessZero(work, "chat_template", w.chatTemplate)
	putUnlessZero(work, "token_ids", w.tokenIDs)
	putUnlessZero(work, "prefix_len", w.prefixLen)
	putUnlessZero(work, "prefixes", w.prefixes)
	putUnlessZero(work, "dataset", f.datasetDigest)
	if len(w.chatOptions.Args) > 0 {
		work["chat_template_kwargs"] = w.chatOptions.Args
	}
	if template := w.chatOptions.Template; template != "" {
		work["chat_template_file"] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(template)))
	}
	return work
}

func putUnlessZero[T comparable](work map[string]any, key string, value T) {
	if value != *new(T) {
		work[key] = value
	}
}

// lastName is the same for a file or a folder wherever a resumed sweep finds it.
func lastName(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return filepath.Base(path)
}

// open takes the folder for a sweep that tells its progress on standard error.
func (f *pointFlags) open(cmd *cobra.Command) (*sweep.Sweep, error) {
	options, stderr := f.options, cmd.ErrOrStderr()
	options.Note = func(text string) { fmt.Fprintln(stderr, printableLines(text)) }
	options.OnOutcome = newOutcomeLog(stderr).print
	options.Measure = func(ctx context.Context, cfg loadgen.Config) (*loadgen.Result, error) {
		return measureIn(ctx, cmd, cfg)
	}
	return sweep.Open(options)
}

// writeReport only warns of a failure, because every point is safe by then.
func (f *pointFlags) writeReport(stderr io.Writer) {
	path := filepath.Join(f.options.Dir, "report.html")
	if err := report.Write(path, f.options.Dir); err != nil {
		fmt.Fprintln(stderr, printable("warning: no report was written: "+err.Error()))
		return
	}
	fmt.Fprintln(stderr, "Report:", printable(path))
}
