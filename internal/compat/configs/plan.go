package configs

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/option"
	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/compat/perftest"
	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// NewPlanCommand returns "loadgen plan".
func NewPlanCommand() *cobra.Command {
	var (
		selection selection
		format    = "table"
	)
	cmd := &cobra.Command{
		Use:   "plan CONFIG...",
		Short: "Expand InferenceX configs or TensorRT-LLM test lists into jobs",
		Long: `Validate InferenceX master configs, or lists of TensorRT-LLM's perf tests, and
expand them into jobs. Nothing is run.

The JSON is the job list that InferenceX generates. With --since and --changelog
there are only the jobs that the changelog's new entries select, each with its
recipe-fingerprint, and a change that breaks the changelog's rules exits 1.`,
		Example: `  loadgen plan configs/nvidia-master.yaml --key 'qwen3.5-fp8-b200-*'
  loadgen plan configs/*-master.yaml --format json
  loadgen plan --since origin/main --changelog perf-changelog.yaml
  loadgen plan llm_perf_core.yml --key 'minimax_m3_fp4-serve-*'`,
		RunE: func(cmd *cobra.Command, configs []string) error {
			if len(configs) == 0 && selection.changelog == "" && selection.since == "" {
				return errors.New("give a master config, such as configs/nvidia-master.yaml, or --since with --changelog")
			}
			if slices.ContainsFunc(configs, perftest.IsList) {
				return selection.planTests(cmd, configs, format)
			}
			jobs, err := selection.jobs(cmd, configs)
			if err != nil {
				return err
			}
			if len(jobs) == 0 && selection.since != "" {
				note := fmt.Sprintf("No entry added to %s since %s selects a throughput job.", selection.changelog, selection.since)
				fmt.Fprintln(cmd.ErrOrStderr(), display.Printable(note))
			}
			switch out := cmd.OutOrStdout(); format {
			case "json":
				return printJobsJSON(out, jobs, selection.since != "")
			case "csv":
				return printJobsCSV(out, jobs)
			default:
				return printJobsTable(out, jobs)
			}
		},
	}
	selection.addFlags(cmd.Flags())
	option.Bind(cmd.Flags(), &format, "format", option.Choice("FORMAT", "table", "json", "csv"),
		"table, json (one object a job) or csv (one row a point)")
	return cmd
}

func printJobsJSON(out io.Writer, jobs []inferencex.Job, fingerprints bool) error {
	objects := make([]map[string]any, len(jobs))
	for i, job := range jobs {
		objects[i] = job.Fields()
		if fingerprints {
			objects[i]["recipe-fingerprint"] = job.Fingerprint()
		}
	}
	return printJSON(out, objects)
}

func printJSON(out io.Writer, objects any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(objects)
}

func printJobsCSV(out io.Writer, jobs []inferencex.Job) error {
	rows := [][]string{{
		"config_key", "scenario", "multinode", "isl", "osl", "conc", "gpus", "exp_name", "recipe_fingerprint",
	}}
	length := func(tokens int) string { return display.OnlyIf(tokens > 0, strconv.Itoa(tokens)) }
	for _, job := range jobs {
		for _, conc := range job.Conc {
			rows = append(rows, []string{
				display.Cell(display.Printable(job.Key)), job.Scenario, strconv.FormatBool(job.Multinode()),
				length(job.ISL), length(job.OSL), strconv.Itoa(conc), strconv.Itoa(job.GPUs()),
				display.Cell(display.Printable(job.ExpName())), job.Fingerprint(),
			})
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}

func printJobsTable(out io.Writer, jobs []inferencex.Job) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	keys, points := map[string]bool{}, 0
	for i, job := range jobs {
		if i == 0 || job.Key != jobs[i-1].Key {
			fmt.Fprintf(table, "%s\n  Name\tTopology\tGPUs\tConcurrency\tFingerprint\n",
				display.OnlyIf(i > 0, "\n")+display.Printable(job.Key+": "+job.Model+", "+job.Image))
		}
		fmt.Fprintf(table, "  %s\t%s\t%d\t%s\t%.16s\n", display.Printable(job.ExpName()), display.Printable(job.Topology()),
			job.GPUs(), job.ConcList(","), job.Fingerprint())
		keys[job.Key], points = true, points+len(job.Conc)
	}
	fmt.Fprintf(table, "\n%s, %s, %s\n", counted(len(keys), "config"), counted(len(jobs), "job"), counted(points, "point"))
	return table.Flush()
}

// counted is display.Plural with thousands set apart.
func counted(n int, noun string) string {
	return display.Count(n) + " " + noun + display.OnlyIf(n != 1, "s")
}
