package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/results"
)

func newMergeCommand() *cobra.Command {
	var out, objective string
	cmd := &cobra.Command{
		Use:   "merge PATH… --out FILE",
		Short: "Add up the results of a run's shards",
		Long: `Add up the results of a run's shards into one ordinary result.

Each path is a shard's file, or a folder of them. A missing, repeated or foreign
shard is an error.`,
		Example: "  loadgen merge shards/ --out point.json",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 || out == "" {
				return errors.New("give the shards' files or folder, and --out FILE")
			}
			shards, err := readShards(paths, out)
			if err != nil {
				return err
			}
			merged, invalid := loadgen.Merge(shards)
			if merged == nil {
				return invalid
			}
			if objective == "" {
				return errors.Join(present(cmd, merged, out), invalid)
			}
			merged.SLO, _ = merged.Check(objective) // the flag has checked it
			return errors.Join(present(cmd, merged, out), invalid, gate(merged.SLO))
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write the result to `FILE`, or - for standard output")
	bindObjective(cmd.Flags(), &objective, "exit 1 unless the whole run meets this, such as 'p99_ttft<=500ms'")
	return cmd
}

// readShards passes over an earlier merge at out, so that the same command can be run again.
func readShards(paths []string, out string) (map[string]*loadgen.Result, error) {
	shards := map[string]*loadgen.Result{}
	for _, path := range paths {
		paths, err := results.Whole(path)
		if err != nil {
			return nil, err
		}
		for _, file := range paths {
			switch shard := file.Result.Settings.Shard; {
			case files.Same(file.Path, out) && shard.Count > 0:
				return nil, fmt.Errorf("--out would overwrite shard %v, which is read for the argument %s: write somewhere else",
					shard, path)
			case files.Same(file.Path, out):
			case shards[file.Path] != nil:
				return nil, fmt.Errorf("shard %v is repeated: %s is given twice", shard, file.Path)
			default:
				shards[file.Path] = file.Result
			}
		}
	}
	return shards, nil
}
