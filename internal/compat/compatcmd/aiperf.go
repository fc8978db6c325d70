package compatcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/compat/agentx"
	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/internal/trace/player"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func newAIPerfCommand() *cobra.Command {
	var f aiperfFlags
	profile := &cobra.Command{
		Use:   "profile",
		Short: "Run aiperf's AgentX scenario",
		Long: `Run aiperf's AgentX scenario with its flags and its AIPERF_HTTP_X_* variables,
and write the files that InferenceX's pipeline reads.`,
		Example: `  loadgen compat aiperf profile --scenario agentx \
    --url http://localhost:8000 --model deepseek-ai/DeepSeek-V4-Pro --concurrency 8 \
    --public-dataset semianalysis_cc_traces_weka_062126`,
	}
	likeArgparse(profile, f.profile)
	f.add(profile.Flags())
	cmd := &cobra.Command{
		Use:   "aiperf",
		Short: "Stand in for aiperf in InferenceX's agentic recipes",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(profile)
	return cmd
}

func (f *aiperfFlags) profile(cmd *cobra.Command) error {
	if err := f.applyScenario(cmd.Flags()); err != nil {
		return err
	}
	source, err := f.resolve()
	if err != nil {
		return err
	}
	resultPath := filepath.Join(f.dir, "loadgen_result.json")
	if err := files.CheckWritable(resultPath); err != nil {
		return fmt.Errorf("%w (choose another --output-artifact-dir)", err)
	}
	outputs := append(console.Glob(f.dir, "profile_export.jsonl", "profile_export_aiperf.json",
		"server_metrics_export.json", "server_metrics_export.csv"), resultPath)
	if err := console.CheckOutputs(cmd, files.Named("--output-artifact-dir", outputs...)...); err != nil {
		return err
	}
	w, point := f.workload, agentx.Point{Scenario: f.scenario, Loader: f.loader}
	w.Corpus, err = player.Load(cmd.Context(), source, trace.Format{}, console.Hub(cmd))
	if err != nil {
		return err
	}
	fmt.Fprintln(cmd.ErrOrStderr(), "Read", w.Corpus)
	w.OnTurn = point.Add
	cfg := w.Configure(f.cfg)
	cfg.Workload = aiperfWorkload{w, f.tokenizer, cmd}
	cfg.Seed, cfg.Grace, cfg.MaxErrorRate = f.cfg.Seed, f.cfg.Grace, w.Scenario.AbortErrorRate // zeros too

	res, runErr := console.Measure(cmd, cfg)
	if res == nil {
		return runErr
	}
	if err := errors.Join(point.WriteArtifacts(f.dir, res), console.Present(cmd, res, resultPath)); err != nil {
		return console.Failure{Err: errors.Join(runErr, err)}
	}
	// For overflows, aiperf marks the submission invalid but lets the job pass.
	if errors.Is(runErr, loadgen.ErrInvalid) && slices.Equal(res.InvalidReasons, []string{player.TooManyOverflows}) {
		return nil
	}
	return runErr
}

// An aiperfWorkload loads the named tokenizer, or else the model's. It may go without: the
// server counts the tokens, and a mismatch draws a warning.
type aiperfWorkload struct {
	player.Workload
	tokenizer string
	cmd       *cobra.Command
}

func (w aiperfWorkload) Prepare(ctx context.Context, setup loadgen.Setup) (loadgen.Plan, error) {
	if w.tokenizer != "builtin" {
		w.Finder = &loadgen.TokenizerFinder{Name: cmp.Or(w.tokenizer, setup.Model)}
		if _, err := console.StartFinder(w.cmd, w.Finder); err != nil {
			reason := display.Printable(console.Message(err.Error()))
			fmt.Fprintln(w.cmd.ErrOrStderr(), "Found no tokenizer, so prompts are made of common words:", reason)
			w.Finder = nil
		}
	}
	return w.Workload.Prepare(ctx, setup)
}
