//go:build integration

package endtoend

import (
	"path/filepath"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

// The simulator starts inside the cluster's own network, where every port is free.
const slurmJob = `
loadgen sim --port 8000 --step 20ms >url &
until [ -s url ]; do sleep 0.1; done
point="--isl 256 --osl 64 --range-ratio 0.5 --concurrency 12 --requests 50 --seed 7"
loadgen run $point --out single.json &
LEAD_SECONDS=6 sbatch --nodes 1 --ntasks-per-node 3 --output job.log "$0" $point
while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done
cat job.log
wait $!
`

func TestIntegrationThreeShardsUnderSlurm(t *testing.T) {
	install(t, "./cmd/loadgen")
	root, dir := fixture.Root(t), t.TempDir()
	t.Log(run(t, dir, filepath.Join(root, ".ci", "with-slurm"), "bash", "-c", slurmJob, filepath.Join(root, "examples", "slurm", "loadgen.sbatch")))

	shards, _ := filepath.Glob(filepath.Join(dir, "results", "job-1", "shard-*-of-3.json"))
	single, merged := readResult(t, dir, "single.json"), readResult(t, dir, "results", "job-1.json")
	if len(shards) != 3 || !merged.Valid() || merged.Completed != 50 {
		t.Errorf("%d shards completed %d requests; reasons %q", len(shards), merged.Completed, merged.InvalidReasons)
	}
	if merged.InputTokens != single.InputTokens || merged.OutputTokens != single.OutputTokens {
		t.Errorf("the shards had %d tokens in and %d out, and one process %d and %d",
			merged.InputTokens, merged.OutputTokens, single.InputTokens, single.OutputTokens)
	}
}
