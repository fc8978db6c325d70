package configs

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/compat/inferencex"
	"github.com/goloadgen/go-loadgen/internal/compat/perftest"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// asJob gives a test's run the form that filters and topologies are defined on.
func asJob(t perftest.Test, run sweep.Shape) inferencex.Job {
	return inferencex.Job{
		Key: t.ID, Shape: run, Conc: []int{t.Concurrency}, SpecDecoding: "none",
		Parallelism: inferencex.Parallelism{TP: t.TP, PP: t.PP, EP: t.EP},
	}
}

// tests returns the selected tests of TensorRT-LLM's lists, and names those that are skipped.
func (f *selection) tests(cmd *cobra.Command, paths []string) ([]perftest.Test, error) {
	if name := firstGiven(cmd, "recipe", "scenario-type", "runners", "since", "changelog", "traces"); name != "" {
		return nil, fmt.Errorf("--%s is for InferenceX's configs, not for a list of perf tests", name)
	}
	all, err := perftest.Read(paths, f.allowUnknown)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, t := range all {
		ids = append(ids, t.ID)
	}
	if ids, err = inferencex.Match(ids, f.patterns(true)); err != nil {
		return nil, err
	}
	var jobs []inferencex.Job
	for _, t := range all {
		if !slices.Contains(ids, t.ID) {
			continue
		}
		if t.Skipped != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "skipped %s: %s\n", display.Printable(t.ID), t.Skipped)
		} else if len(t.Unknown) > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s has the unknown labels %q, which are ignored\n",
				display.Printable(t.ID), t.Unknown)
		}
		for _, run := range t.Runs {
			jobs = append(jobs, asJob(t, run))
		}
	}
	jobs, err = f.filter.Apply(jobs)
	var tests []perftest.Test
	for _, own := range saved.GroupBy(jobs, func(j inferencex.Job) string { return j.Key }) {
		t := all[slices.IndexFunc(all, func(t perftest.Test) bool { return t.ID == own[0].Key })]
		t.Runs = nil
		for _, job := range own {
			t.Runs = append(t.Runs, job.Shape)
		}
		tests = append(tests, t)
	}
	return tests, err
}

func (f *selection) planTests(cmd *cobra.Command, paths []string, format string) error {
	tests, err := f.tests(cmd, paths)
	if err != nil {
		return err
	}
	columns := []string{
		"isl", "osl", "requests", "conc", "streaming", "ignore_eos", "topology", "gpus", "ready_timeout_s", "id",
	}
	rows, objects := [][]string{columns}, []map[string]any{}
	for _, t := range tests {
		for _, run := range t.Runs {
			row, object := []string{}, map[string]any{"env": perftest.Env([]perftest.Test{t})}
			for i, value := range []any{
				run.ISL, run.OSL, t.Requests, t.Concurrency, t.Streaming, !t.AllowsEOS(),
				asJob(t, run).Topology(), t.GPUs(), t.StartLimit().Seconds(), t.ID,
			} {
				row, object[columns[i]] = append(row, display.Cell(display.Printable(fmt.Sprint(value)))), value
			}
			rows, objects = append(rows, row), append(objects, object)
		}
	}
	switch format {
	case "json":
		return printJSON(cmd.OutOrStdout(), objects)
	case "csv":
		return csv.NewWriter(cmd.OutOrStdout()).WriteAll(rows)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	fmt.Fprintf(table, "\n%s, %s\n", counted(len(tests), "test"), counted(len(objects), "point"))
	return table.Flush()
}

// testPoints returns the points of tests as the harness would run them, except where a flag says otherwise.
func (c conventions) testPoints(paths []string, cfg sweep.Config) (points []sweep.Point, err error) {
	tests, err := c.selection.tests(c.cmd, paths)
	if err != nil {
		return nil, err
	}
	servers := saved.GroupBy(tests, func(t perftest.Test) string { return t.Deployment })
	switch {
	case len(tests) == 0:
		return nil, errors.New("every selected test is skipped")
	case cfg.Serve == "" && len(servers) > 1:
		return nil, fmt.Errorf("the selection needs %d deployments, such as %.200q and %.200q, "+
			"and a running server is one: start each with --serve, or select with --key",
			len(servers), servers[0][0].Deployment, servers[1][0].Deployment)
	case !cfg.ReuseServer:
		servers = slices.Collect(slices.Chunk(tests, 1))
	}
	for _, server := range servers {
		first := len(points)
		for _, t := range server {
			names := map[string]int{}
			for i, run := range t.Runs {
				p := c.testPoint(t, run)
				names[p.Name]++
				if names[p.Name] > 1 {
					p.Name += fmt.Sprint("_run", names[p.Name])
				}
				t.Runs[i] = sweep.Shape{ISL: cmp.Or(c.prompts.ISL, run.ISL), OSL: cmp.Or(c.prompts.OSL, run.OSL)}
				points = append(points, p)
			}
		}
		env := append(perftest.Env(server), "MODEL="+cmp.Or(c.base.Model, server[0].Model))
		for i := range points[first:] {
			points[first+i].Env = env
		}
	}
	return points, nil
}

// harnessTimeout is how long TensorRT-LLM's client waits for a reply.
const harnessTimeout = 6 * time.Hour

func (c conventions) testPoint(t perftest.Test, run sweep.Shape) sweep.Point {
	p := sweep.Point{
		Name:   t.ResultName(run),
		Curve:  t.Deployment + " " + display.Lengths(run.ISL, run.OSL) + display.OnlyIf(t.Streaming, " streaming"),
		Config: c.base,
	}
	if !c.given("ready-timeout") {
		p.ReadyTimeout = t.StartLimit()
	}
	cfg, w := &p.Config, c.prompts
	cfg.Labels = map[string]string{"config": t.Deployment, "topology": asJob(t, run).Topology(), "precision": t.DType}
	if c.machine != "" {
		cfg.Labels["machine"] = c.machine
	}
	maps.Copy(cfg.Labels, c.base.Labels)
	cfg.GPUs, cfg.Concurrency = t.GPUs(), min(t.Concurrency, cmp.Or(cfg.Requests, t.Concurrency))
	if cfg.Duration == 0 {
		cfg.Requests = cmp.Or(cfg.Requests, t.Requests)
	}
	if !c.given("no-stream") {
		cfg.NoStream = !t.Streaming
	}
	if !c.given("ignore-eos") {
		cfg.AllowEOS = t.AllowsEOS()
	}
	if t.UsesChat() {
		cfg.API = cmp.Or(cfg.API, loadgen.Chat)
	}
	cfg.AnyModel = cfg.Model != "" // trtllm-serve lists a folder by its last name
	cfg.Timeout, cfg.IdleTimeout = cmp.Or(cfg.Timeout, harnessTimeout), cmp.Or(cfg.IdleTimeout, harnessTimeout)
	w.ISL, w.OSL = cmp.Or(w.ISL, run.ISL), cmp.Or(w.OSL, run.OSL)
	cfg.Workload, p.BeforeRun = w, sending(harnessPrompts{w, t.UsesArticles()})
	return p
}
