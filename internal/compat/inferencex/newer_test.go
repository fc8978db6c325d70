package inferencex

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const newerForm = `new:
  image: engine:2
  model: acme/large
  model-prefix: lg
  runner: cluster:new
  precision: fp4
  framework: dynamo
  multinode: true
  srt-recipe-dir: lg/b300
  scenarios:
    video-generation: [{ spec: clip.yaml }]
    fixed-seq-len:
    - isl: 8192
      osl: 1024
      require-power: true
      search-space:
      - conc-list: [4, 8]
        srt-recipe: a.yaml:zip_override_wide[1]
        prefill: { num-worker: 2, tp: 1, ep: 1, dwdp-size: 4, dp-attn: false }
        decode: { num-worker: 1, gpus-per-worker: 16, tp: 8, ep: 1, dp-attn: false }
    agentic-coding:
    - dram-utilization: 0.5
      search-space:
      - conc-list: [2]
        num-nodes: 1
        power: true
        kv-offloading: dram
        kv-offload-backend: { name: pool }
        worker: { tp: 2, ep: 1, dp-attn: false, additional-settings: [A=1] }
`

func loadNewer(t *testing.T, config string, allowUnknown bool) (jobs []Job, warnings []string, err error) {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "runners.yaml"), labRunners+"clusters:\n  new: { gpus-per-node: 4, available-cpu-dram-mib: 1_000_000, arch: arm }\n")
	master, err := Load(Files{
		Configs: []string{write(t, filepath.Join(dir, "master.yaml"), config)}, AllowUnknown: allowUnknown,
		Warn: func(p Problem) { warnings = append(warnings, p.Message) },
	})
	if err == nil {
		jobs, err = master.Jobs()
	}
	return jobs, warnings, err
}

func TestNewerFormBesideTheOld(t *testing.T) {
	jobs, warnings, err := loadNewer(t, newerForm+singleNode, false)
	if err != nil || len(warnings) != 1 || !strings.HasPrefix(warnings[0], "video-generation is skipped") {
		t.Fatalf("got %v, and the warnings %q", err, warnings)
	}
	want := slices.Concat([]string{
		"lg_8k1k 2xtp1-dwdp4+1xtp8 [4 8] on 24", "lg_p1x2_d0x2_conc2_kvdram-pool 1xtp2-kvdram-pool [2] on 2",
	}, summarize(mustExpand(t, singleNode)))
	if got := summarize(jobs); !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
	for i, variables := range [][]string{
		{"SRT_RECIPE=benchmarks/multi_node/srt-slurm-recipes/lg/b300/a.yaml:zip_override_wide[1]", "REQUIRE_POWER=true", "PREFILL_DWDP_SIZE=4"},
		{"NODE_COUNT=1", "POWER=true", "TOTAL_CPU_DRAM_GB=262", "DECODE_NUM_WORKERS=0"},
	} {
		for _, variable := range variables {
			if env := jobs[i].Env("lab"); !slices.Contains(env, variable) {
				t.Errorf("%s is not in %q", variable, env)
			}
		}
	}
}

func TestOffloadWithNoBudget(t *testing.T) {
	jobs := mustExpand(t, edit(t, singleNode, "0.95", ""))
	if gb, ok := jobs[5].Fields()["total-cpu-dram-gb"]; ok {
		t.Errorf("got a budget of %v GB", gb)
	}
}

func TestInvalidNewerConfigs(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"lg/b300", "../b300", "relative path"},
		{"a.yaml", "/a.yaml", "relative path"},
		{"  srt-recipe-dir: lg/b300\n", "", "needs srt-recipe-dir"},
		{"wide[1]", "wide", "if it has a selector"},
		{"[4, 8]", "[4, 8, 4]", "repeats a value"},
		{"isl: 8192", "isl: 1024", "require-power needs isl 8192"},
		{"tp: 1,", "tp: 2,", "dwdp-size above 1"},
		{"num-nodes: 1", "num-nodes: 0", "num-nodes must be from 1"},
		{"num-nodes: 1", "decode: {}", "worker does both phases"},
		{"multinode: true", "multinode: true\n  disagg: true\n  kv-p2p-transfer: nixl", "worker does both phases"},
	} {
		_, _, err := loadNewer(t, edit(t, newerForm, c.old, c.replacement), true)
		wantError(t, err, c.want)
	}
}

func TestAllowUnknown(t *testing.T) {
	oneScenario, _, _ := strings.Cut(multiNode, "    agentic")
	config := edit(t, singleNode, "tp: 2,", "tp: 2, turbo: 4,") + edit(t, oneScenario, "fixed-seq-len", "speech")
	_, _, err := loadNewer(t, config, false)
	wantError(t, err, "--allow-unknown")
	jobs, warnings, err := loadNewer(t, config, true)
	if err != nil || len(warnings) != 2 || !slices.Equal(summarize(jobs), summarize(mustExpand(t, singleNode))) {
		t.Errorf("got %q, the warnings %q and %v", summarize(jobs), warnings, err)
	}
}
