package inferencex

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const singleNode = `small:
  image: engine:1
  model: acme/small
  model-prefix: sm
  runner: cluster:lab
  precision: fp8
  framework: vllm
  multinode: false
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 1024
      search-space:
      - { tp: 2, conc-start: 4, conc-end: 12 }
      - { tp: 4, ep: 4, dp-attn: true, spec-decoding: mtp, conc-list: [64, 32] }
    agentic-coding:
    - dram-utilization: 0.95
      search-space:
      - { tp: 4, kv-offloading: dram, kv-offload-backend: { name: pool }, conc-list: [8] }
`

const multiNode = `large:
  image: engine:1
  model: acme/large
  model-prefix: lg
  runner: cluster:lab
  precision: fp4
  framework: dynamo
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl
  router: { name: front, version: "2.0" }
  scenarios:
    fixed-seq-len:
    - isl: 1024
      osl: 8192
      search-space:
      - conc-list: [16, 128]
        prefill: { num-worker: 1, tp: 4, ep: 1, dp-attn: false, additional-settings: ["NODES=1"] }
        decode: { num-worker: 2, tp: 8, ep: 8, dp-attn: true }
    agentic-coding:
    - search-space:
      - conc-list: [2, 4]
        prefill: { num-worker: 2, tp: 8, pp: 2, ep: 8, dp-attn: true }
        decode: { num-worker: 0, tp: 8, ep: 1, dp-attn: false }
`

const labRunners = `labels:
  cluster:lab: [lab_0]
hardware:
  cluster:lab: { available-cpu-dram-mib: 2_964_436, gpus-per-node: 8 }
`

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func expandText(t *testing.T, config string, patterns ...string) ([]Job, error) {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "runners.yaml"), labRunners)
	master, err := Load(Files{Configs: []string{write(t, filepath.Join(dir, "master.yaml"), config)}})
	if err != nil {
		return nil, err
	}
	return master.Jobs(patterns...)
}

func mustExpand(t *testing.T, config string) []Job {
	t.Helper()
	jobs, err := expandText(t, config)
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

// edit replaces text that must be there.
func edit(t *testing.T, text, old, replacement string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("there is no %q to replace", old)
	}
	return strings.Replace(text, old, replacement, 1)
}

func summarize(jobs []Job) (lines []string) {
	for _, job := range jobs {
		lines = append(lines, fmt.Sprintf("%s %s %v on %d", job.ExpName(), job.Topology(), job.Conc, job.GPUs()))
	}
	return lines
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v\nwant one with %q", err, want)
	}
}

func TestExpansion(t *testing.T) {
	jobs := mustExpand(t, singleNode+multiNode)
	want := []string{
		"sm_1k1k tp2 [4] on 2", "sm_1k1k tp2 [8] on 2", "sm_1k1k tp2 [12] on 2",
		"sm_1k1k tp4-ep4-dpa-mtp [64] on 4", "sm_1k1k tp4-ep4-dpa-mtp [32] on 4",
		"sm_tp4_conc8_kvdram-pool tp4-kvdram-pool [8] on 4",
		"lg_1024_8192 1xtp4+2xtp8-ep8-dpa [16 128] on 20",
		"lg_p2x8ep8dpa_d0x8_conc2 2xtp8-pp2-ep8-dpa [2] on 32", "lg_p2x8ep8dpa_d0x8_conc4 2xtp8-pp2-ep8-dpa [4] on 32",
	}
	if got := summarize(jobs); !slices.Equal(got, want) {
		t.Fatalf("got  %q\nwant %q", got, want)
	}
	if jobs[5].DRAMGB != 1424 {
		t.Errorf("half a node's DRAM is %d GB, want 1424", jobs[5].DRAMGB)
	}
}

func TestFingerprintHashesPythonsJSON(t *testing.T) {
	config := edit(t, multiNode, "acme/large", `"<é😀>&\x7f"`)
	config = edit(t, config, "dp-attn: true }", "dp-attn: yes, hardware: null, additional-settings: [] }")
	const want = `{"decode":{"additional-settings":[],"dcp-size":1,"dp-attn":true,"ep":8,"hardware":null,"num-worker":2,"pcp-size":1,"pp":1,"tp":8},` +
		`"disagg":true,"framework":"dynamo","image":"engine:1","isl":1024,"kv-p2p-transfer":"nixl","max-model-len":9472,` +
		`"model":"<\u00e9\ud83d\ude00>&\u007f","model-prefix":"lg","osl":8192,"precision":"fp4",` +
		`"prefill":{"additional-settings":["NODES=1"],"dcp-size":1,"dp-attn":false,"ep":1,"num-worker":1,"pcp-size":1,"pp":1,"tp":4},` +
		`"router":{"name":"front","version":"2.0"},"run-eval":false,"runner":"cluster:lab","spec-decoding":"none"}`
	job := mustExpand(t, config)[0]
	if job.Fingerprint() != fmt.Sprintf("%x", sha256.Sum256([]byte(want))) {
		t.Errorf("hashed %s\nwant   %s", canonicalJSON(job.recipe()), want)
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	jobs := mustExpand(t, edit(t, singleNode, "small:", "small: &small")+"newer:\n  <<: *small\n  image: engine:2\n")
	if first, copied := jobs[0], jobs[len(jobs)/2]; len(jobs) != 12 || first.Image != "engine:1" || copied.Image != "engine:2" || copied.Key != "newer" {
		t.Errorf("got %d jobs, with %+v", len(jobs), copied)
	}
}

func TestInvalidConfigs(t *testing.T) {
	for _, c := range []struct{ config, old, replacement, want string }{
		{singleNode, "  image: engine:1\n", "", "master.yaml:1: small: this config has no image"},
		{singleNode, "fp8", "8", ":6: small: precision must be text, not 8; put it in quotes"},
		{singleNode, "tp: 2,", "tp: two,", `:14: small: tp must be a whole number, not "two"`},
		{singleNode, "tp: 2,", "tp: 0,", ":14: small: tp must be from 1"},
		{singleNode, "tp: 2,", "tp: 2, pp: ,", ":14: small: pp must be a whole number, not empty"},
		{singleNode, "tp: 2,", "tp: 2, dcp-size: 4,", "dcp-size 4 does not divide"},
		{singleNode, "tp: 2,", "tp: 2, batch: 4,", `:14: small: this row has the unknown field "batch"`},
		{singleNode, "tp: 2,", "tp: 2, tp: 4,", `:14: not valid YAML: mapping key "tp" already defined`},
		{singleNode, "tp: 2,", "tp: 2, conc-list: [1],", "keep one form"},
		{singleNode, ", conc-end: 12", "", "needs a conc-list"},
		{singleNode, "conc-end: 12", "conc-end: 2", "conc-start 4 is above conc-end 2"},
		{singleNode, "[64, 32]", "[64, -1]", ":15: small: an item of conc-list must be from 1"},
		{singleNode, "mtp", "eagle", "spec-decoding must be one of none, mtp, draft_model"},
		{singleNode, "multinode: false", "multinode: false\n  disagg: true", ":9: small: disagg needs multinode: true"},
		{singleNode, "cluster:lab", "lab", `needs a runner that starts with "cluster:"`},
		{singleNode, "cluster:lab", "cluster:other", `:19: small: DRAM offload needs the hardware of runner "cluster:other"`},
		{singleNode, "0.95", "1.5", ":17: small: dram-utilization must be above 0 and at most 1"},
		{singleNode, "kv-offloading: dram", "kv-offloading: none", "kv-offload-backend needs kv-offloading: dram"},
		{singleNode, " kv-offload-backend: { name: pool },", "", "it needs kv-offload-backend"},
		{singleNode, "tp: 4, kv", "tp: 16, kv", "needs 16 GPUs"},
		{singleNode, "small:", "sm*ll:", "may not contain *"},
		{singleNode, "  model:", "\tmodel:", "line 3 is indented with a tab"},
		{singleNode, singleNode, "# nothing\n", "the file is empty"},
		{singleNode, singleNode, "- a list\n", "a master config must be a mapping, not a list"},
		{singleNode, singleNode, singleNode + "---\n" + multiNode, "a second YAML document"},
		{singleNode, singleNode, "a: &a\n  <<: *a\n", "not valid YAML"},
		{multiNode, "  kv-p2p-transfer: nixl\n", "", ":16: large: this row needs kv-p2p-transfer"},
		{multiNode, `"2.0"`, "image:front", "not an image"},
		{multiNode, "[16, 128]", "[16]\n        router: { name: a, version: b }", ":18: large: router belongs on the config or on its rows"},
		{multiNode, "tp: 4, ep: 1,", "tp: 4,", ":18: large: prefill has no ep"},
		{multiNode, "tp: 4,", "tp: 4, hardware: b200,", "hardware for both prefill and decode"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := expandText(t, edit(t, c.config, c.old, c.replacement))
			wantError(t, err, c.want)
		})
	}
}

func TestKeyInTwoFiles(t *testing.T) {
	dir := t.TempDir()
	_, err := Load(Files{Configs: []string{write(t, filepath.Join(dir, "a.yaml"), singleNode), write(t, filepath.Join(dir, "b.yaml"), "\n"+singleNode)}})
	wantError(t, err, "b.yaml:2: small: this key is also at")
}

func TestPatterns(t *testing.T) {
	jobs, err := expandText(t, singleNode+multiNode, "l?rge", "*")
	if got := distinct(jobs, func(j Job) string { return j.Key }); err != nil || len(jobs) != 9 || !slices.Equal(got, []string{"large", "small"}) {
		t.Errorf("got %d jobs of %q, %v", len(jobs), got, err)
	}
	_, err = expandText(t, singleNode+multiNode, "smal")
	wantError(t, err, `no config key matches "smal"; the nearest are small`)
}

func TestDamagedConfigsNeverPanic(t *testing.T) {
	pieces := []string{"", "~", "[]", "{}", "-1", "0", "1e99", ".nan", "&a", "*a", "<<:", "true", "\n", "99999999999999999999", "'"}
	words := strings.SplitAfter(singleNode+multiNode, " ")
	lab, _ := parseRunners("runners.yaml", []byte(labRunners))
	rapid.Check(t, func(t *rapid.T) {
		damaged := slices.Clone(words)
		damaged[rapid.IntRange(0, len(words)-1).Draw(t, "at")] = rapid.SampledFrom(pieces).Draw(t, "piece") + " "
		master := &Master{configs: map[string]config{}, runners: lab}
		if len(master.add("m.yaml", []byte(strings.Join(damaged, "")))) > 0 {
			return
		}
		jobs, _ := master.Jobs()
		for _, job := range jobs {
			if job.GPUs() < 1 || slices.Min(job.Conc) < 1 || len(job.Env("lab")) == 0 {
				t.Fatalf("accepted %+v", job)
			}
		}
	})
}
