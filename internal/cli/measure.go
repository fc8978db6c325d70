package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// pointOutput says where one point's result goes, and what it must meet.
type pointOutput struct {
	out, records, slo string
}

func (o *pointOutput) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.out, "out", "", "write the result to `FILE`, or - for standard output; with --shard, a folder (default a new file in results/)")
	flags.StringVar(&o.records, "records", "", "write one JSON line per request to `FILE`")
	bindSLO(flags, &o.slo, "exit 1 unless the run meets this, such as 'p99_ttft<=500ms,p99_tpot<=50ms'")
}

// bindSLO adds --slo, whose clauses add up.
func bindSLO(flags *pflag.FlagSet, slo *string, usage string) {
	option.BindFunc(flags, "slo", anSLO.Name, usage+"; repeatable", func(text string) error {
		clauses, err := anSLO.Parse(strings.TrimSpace(text))
		*slo = strings.TrimPrefix(*slo+","+clauses, ",")
		return err
	})
}

var anSLO = option.Kind[string]{Name: "SLO", Parse: func(text string) (string, error) {
	_, err := new(loadgen.Result).Meets(text)
	return text, err
}}

// measure runs one point, prints its summary and saves it.
func (o *pointOutput) measure(cmd *cobra.Command, cfg loadgen.Config) error {
	path, err := o.resultPath(cfg)
	if err != nil {
		return err
	}
	if cfg.KeepReplies && o.records == "" {
		return errors.New("--keep-replies puts replies in the records: give --records FILE too")
	}
	recordsPath := shardRecordsPath(o.records, cfg.Shard)
	outputs := append(outputFile("--out", path), outputFile("--records", recordsPath)...)
	if err := console.CheckOutputs(cmd, outputs...); err != nil {
		return err
	}
	records := new(recordsFile)
	if recordsPath != "" {
		if records, err = openRecords(recordsPath); err != nil {
			return err
		}
		cfg.OnRecord = func(record loadgen.Record) {
			if !cfg.KeepReplies {
				record.Reply = nil // a conversation keeps it for its history
			}
			records.write(record)
		}
	}
	cfg.SLO = o.slo
	res, runErr := console.Measure(cmd, cfg)
	recordsErr := records.close()
	if res == nil {
		return runErr
	}
	if err := errors.Join(console.Present(cmd, res, path), recordsErr); err != nil {
		return console.Failure{Err: errors.Join(runErr, err)}
	}
	if runErr != nil {
		return runErr
	}
	return gate(res.SLO)
}

// gate fails unless every clause held.
func gate(clauses []loadgen.Clause) error {
	var missed []string
	for _, clause := range clauses {
		if !clause.Held {
			missed = append(missed, clause.Text+display.OnlyIf(clause.Class != "", " for class "+display.Printable(clause.Class)))
		}
	}
	if missed != nil {
		return console.Failuref("the run does not meet %s", strings.Join(missed, ","))
	}
	return nil
}

// outputFile returns nothing for a path that names no file.
func outputFile(flag, path string) []files.File {
	if path == "" || path == console.StandardOutput {
		return nil
	}
	return files.Named(flag, path)
}

// resultPath returns a path that is known to be writable.
func (o *pointOutput) resultPath(cfg loadgen.Config) (string, error) {
	path, shard := o.out, cfg.Shard
	switch {
	case path == console.StandardOutput:
		return path, nil
	case shard.Count > 0 && path == "":
		return "", errors.New("--shard needs --out: a folder in which each shard writes its own file")
	case shard.Count > 0:
		path = filepath.Join(path, fmt.Sprintf("shard-%d-of-%d.json", shard.Index, shard.Count))
	case path == "":
		path = filepath.Join("results", fmt.Sprintf("%s-%d.json", time.Now().Format("20060102-150405"), os.Getpid()))
	}
	if err := files.CheckWritable(path); err != nil {
		return "", fmt.Errorf("%w (choose another --out)", err)
	}
	return path, nil
}

// addMeasureFlags adds the flags that a command which measures one point has after its workload's.
func addMeasureFlags(flags *pflag.FlagSet, cfg *loadgen.Config, output *pointOutput) {
	addSeedFlags(flags, cfg)
	addBodyFlags(flags, cfg)
	output.addFlags(flags)
	flags.BoolVar(&cfg.KeepReplies, "keep-replies", false, "put each reply's text in its line of --records")
	addVerdictFlags(flags, cfg)
	addConnectionFlags(flags, cfg)
	addShardFlags(flags, cfg)
}
