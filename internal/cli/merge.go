package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/cli/console"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/results"
)

func newMergeCommand() *cobra.Command {
	var out, slo string
	cmd := &cobra.Command{
		Use:   "merge PATH… --out FILE",
		Short: "Add up the results of a run's shards",
		Long: `Add up the results of a run's shards into one ordinary result.

Each path is a shard's file, or a folder of them. A missing, repeated or foreign
shard is an error. Exits 1 if the whole run is invalid or misses an SLO.`,
		Example: "  loadgen merge shards/ --out point.json",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 || out == "" {
				return errors.New("give the shards' files or folder, and --out FILE")
			}
			merged, invalid := results.Merge(out, paths...)
			if merged == nil {
				return invalid
			}
			added, _ := merged.Check(slo) // the flag has checked it, and none gives no clause
			for _, clause := range added {
				if !slices.ContainsFunc(merged.SLO, func(c loadgen.Clause) bool { return c.Class == "" && c.Text == clause.Text }) {
					merged.SLO = append(merged.SLO, clause)
					if clause.Doubt != "" {
						message := display.WeakEvidence(clause.Figure + " " + clause.Doubt)
						merged.Warnings = append(merged.Warnings, loadgen.Warning{Code: "few_samples", Message: message})
					}
				}
			}
			return errors.Join(console.Present(cmd, merged, out), invalid, gate(merged.SLO))
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the result to `FILE`, or - for standard output")
	bindSLO(cmd.Flags(), &slo, "exit 1 unless the whole run meets this too, such as 'p99_ttft<=500ms'")
	return cmd
}
