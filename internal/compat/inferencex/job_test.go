package inferencex

import (
	"slices"
	"strings"
	"testing"
)

func TestResultName(t *testing.T) {
	jobs := mustExpand(t, singleNode+multiNode)
	for _, c := range []struct {
		job, conc     int
		machine, want string
	}{
		{3, 64, "lab_0", "sm_1k1k_fp8_vllm_tp4-pp1-dcp1-pcp1-ep4-dpatrue_disagg-false_spec-mtp_conc64_lab_0_recipe-HEX"},
		{0, 4, "../a b", "sm_1k1k_fp8_vllm_tp2-pp1-dcp1-pcp1-ep1-dpafalse_disagg-false_spec-none_conc4_.._a_b_recipe-HEX"},
		{6, 16, "m", "lg_1024_8192_fp4_dynamo_prefill-tp4-pp1-dcp1-pcp1-ep1-dpfalse-nw1_decode-tp8-pp1-dcp1-pcp1-ep8-dptrue-nw2" +
			"_disagg-true_spec-none_conc16_m_recipe-HEX_conc16_gpus_20_ctx_4_gen_16"},
	} {
		job := jobs[c.job]
		if got, want := job.ResultName(c.conc, c.machine), strings.Replace(c.want, "HEX", job.Fingerprint()[:16], 1); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestEnv(t *testing.T) {
	jobs := mustExpand(t, singleNode+multiNode)
	for job, wanted := range map[int][]string{
		3: {"MODEL=acme/small", "TP=4", "EP_SIZE=4", "DP_ATTENTION=true", "CONC=64", "ISL=1024", "MAX_MODEL_LEN=2304", "RANDOM_RANGE_RATIO=0.8"},
		5: {"MAX_MODEL_LEN=0", "IS_AGENTIC=1", "KV_OFFLOAD_BACKEND=pool", "TOTAL_CPU_DRAM_GB=1424"},
		6: {"CONC_LIST=16 128", "CONC=128", "DECODE_NUM_WORKERS=2", "DECODE_GPUS=16", "NODES=1", `ROUTER_METADATA={"name":"front","version":"2.0"}`},
	} {
		for _, want := range wanted {
			if env := jobs[job].Env("lab"); !slices.Contains(env, want) {
				t.Errorf("job %d lacks %s in %q", job, want, env)
			}
		}
	}
}

func TestAggregate(t *testing.T) {
	const result = `{"model_id": "m", "max_concurrency": 16, "total_token_throughput": 1000, "output_throughput": 800,
		"p99.9_ttft_ms": 250, "median_tpot_ms": 20, "loadgen": {}}`
	jobs := mustExpand(t, singleNode+multiNode)
	aggregated := mustExpand(t, edit(t, multiNode, "num-worker: 2, tp: 8, ep", "num-worker: 0, tp: 8, ep"))[0]
	for _, c := range []struct {
		job  Job
		want map[string]any
	}{
		{jobs[3], map[string]any{
			"tput_per_gpu": 250.0, "output_tput_per_gpu": 200.0, "input_tput_per_gpu": 50.0, "dp_attention": "true",
			"p99.9_ttft": 0.25, "median_tpot": 0.02, "median_intvty": 50.0, "conc": 16.0, "model": "m", "loadgen": nil,
		}},
		{jobs[6], map[string]any{"tput_per_gpu": 50.0, "output_tput_per_gpu": 50.0, "input_tput_per_gpu": 50.0, "num_decode_gpu": 16, "decode_tp": 8, "tp": nil}},
		{aggregated, map[string]any{"tput_per_gpu": 250.0, "output_tput_per_gpu": 200.0, "num_decode_gpu": 0, "decode_tp": 0, "decode_pp": 1}},
	} {
		row, err := c.job.Aggregate([]byte(result))
		if err != nil {
			t.Fatal(err)
		}
		for key, want := range c.want {
			if row[key] != want {
				t.Errorf("%s: %s is %v, want %v", c.job.Topology(), key, row[key], want)
			}
		}
	}
}

func TestFilter(t *testing.T) {
	jobs := mustExpand(t, singleNode+multiNode)
	kept, err := Filter{TP: []int{4}, Scenario: FixedLength, Conc: []Span{{1, 32}}}.Apply(jobs)
	want := []string{"sm_1k1k tp4-ep4-dpa-mtp [32] on 4", "lg_1024_8192 1xtp4+2xtp8-ep8-dpa [16] on 20"}
	if got := summarize(kept); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	_, err = Filter{Keys: []string{"s*"}, Shapes: []Shape{{ISL: 8192, OSL: 1024}}}.Apply(jobs)
	wantError(t, err, "no selected job has that shape; they have 1k1k, agentic")
}

func TestPickNamesEachDeployment(t *testing.T) {
	twin := "      - conc-list: [16]\n" +
		"        prefill: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }\n" +
		"        decode: { num-worker: 2, tp: 8, ep: 8, dp-attn: true }\n    agentic-coding:"
	longer := "    - { isl: 8192, osl: 1024, search-space: [{ tp: 2, conc-list: [4] }] }\n    agentic-coding:"
	jobs := mustExpand(t, edit(t, singleNode, "    agentic-coding:", longer)+edit(t, multiNode, "    agentic-coding:", twin))
	var got []string
	for _, deployment := range Deployments(jobs) {
		got = append(got, Pick(jobs, deployment))
	}
	want := []string{
		"--key small --tp 2", "--key small --topology tp4-ep4-dpa-mtp", "--key small --topology tp4-kvdram-pool",
		"--key large --recipe " + jobs[7].Fingerprint()[:16], "--key large --recipe " + jobs[8].Fingerprint()[:16],
		"--key large --topology 2xtp8-pp2-ep8-dpa",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if jobs[7].Variant != 0 || jobs[8].Variant != 1 {
		t.Errorf("the twin rows are variants %d and %d", jobs[7].Variant, jobs[8].Variant)
	}
}
