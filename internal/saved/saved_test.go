package saved_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	serving = `{"date": "20260102-030405", "backend": "vllm", "model_id": "acme/model", "num_prompts": 40, "request_rate": "inf",
		"max_concurrency": 4, "duration": 50, "completed": 40, "total_input_tokens": 40000, "total_output_tokens": 20000,
		"output_throughput": 400, "total_token_throughput": 1200, "mean_ttft_ms": 120, "p99.9_ttft_ms": 300, "mean_tpot_ms": 10}`
	row = `{"hw": "b200", "conc": 4, "model": "acme/model", "isl": 1024, "osl": 512, "spec_decoding": "mtp", "tp": 4, "pp": 1, "ep": 4,
		"dp_attention": "true", "tput_per_gpu": 300, "output_tput_per_gpu": 100, "mean_ttft": 0.12, "p99.9_ttft": 0.3, "mean_tpot": 0.01}`
	disaggregatedRow = `{"conc": 64, "model": "acme/model", "isl": 8192, "osl": 1024, "prefill_tp": 4, "prefill_num_workers": 2,
		"decode_tp": 16, "decode_ep": 16, "decode_num_workers": 1, "num_prefill_gpu": 8, "num_decode_gpu": 16,
		"tput_per_gpu": 50, "output_tput_per_gpu": 25, "mean_ttft": 0.12}`
	agentic = `{"conc": 8, "model": "acme/model", "tp": 8, "kv_offloading": "dram", "kv_offload_backend": {"name": "lmcache"},
		"num_requests_successful": 90, "request_accounting": {"records_error_dropped": 1}, "request_metrics": {
		"latency": {"ttft": {"mean": 0.12}, "tpot": {}},
		"throughput": {"output": {"tokens_per_second": 400}, "total": {"tokens_per_second": 1200}}}}`
)

func native(slowness float64) *loadgen.Result {
	return resultstest.Point{TP: 2, Concurrency: 4, Waves: resultstest.Steady(slowness)}.Result()
}

func encoded(t *testing.T, r *loadgen.Result) string {
	t.Helper()
	data, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func folder(t *testing.T, files map[string]any) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		fixture.Save(t, dir, name, content)
	}
	return dir
}

func load(t *testing.T, paths ...string) []*saved.Run {
	t.Helper()
	runs, err := saved.Load(paths)
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func TestEveryKindOfFileGivesTheSameTerms(t *testing.T) {
	for _, tc := range []struct{ name, content, want string }{
		{"serving", serving, "benchmark_serving.py, conc 4, , ~1000/500"},
		{"gzipped", fixture.Gzip(serving), "benchmark_serving.py, conc 4, , ~1000/500"},
		{"Python's NaN", strings.Replace(serving, `"inf"`, `Infinity, "std_itl_ms": NaN`, 1), "benchmark_serving.py, conc 4, , ~1000/500"},
		{"open loop", strings.Replace(serving, `"inf"`, `2.5, "burstiness": 1`, 1), "benchmark_serving.py, conc 4 2.5 req/s, , ~1000/500"},
		{"row", "\ufeff[" + row + "]", "InferenceX row, conc 4, tp4-ep4-dpa-mtp, 1k/512"},
		{"disaggregated", disaggregatedRow, "InferenceX row, conc 64, 2xtp4+1xtp16-ep16, 8k/1k"},
		{"agentic", agentic, "InferenceX agentic, conc 8, tp8-kvdram-lmcache, agentic-coding"},
	} {
		r := load(t, folder(t, map[string]any{"a.json": tc.content}))[0]
		if got := fmt.Sprintf("%s, %v, %s, %s", r.Source, r.Pace, r.Topology(), r.Shape()); got != tc.want || !r.Valid() {
			t.Errorf("%s: read as %q, invalid for %q; want %q", tc.name, got, r.Invalid, tc.want)
		}
		for figure, want := range map[string]float64{"output_throughput": 400, "total_token_throughput": 1200, "mean_ttft_ms": 120} {
			if got := r.Figures[figure]; math.Abs(got-want) > 1e-9 {
				t.Errorf("%s: %s is %v, want %v", tc.name, figure, got, want)
			}
		}
		if value, ok := r.Figures["mean_e2el_ms"]; ok {
			t.Errorf("%s: a missing figure reads as %v", tc.name, value)
		}
	}
}

func TestSpacesAroundALabelAreIgnored(t *testing.T) {
	spaced := strings.NewReplacer(`"b200"`, `" b200 ", "image": " "`, `"mtp"`, `"mtp\t"`, `"true"`, `" true"`, `"acme/model"`, `"acme/model "`)
	want := load(t, folder(t, map[string]any{"a.json": row}))[0]
	got := load(t, folder(t, map[string]any{"a.json": spaced.Replace(row)}))[0]
	if !maps.Equal(got.Labels, want.Labels) || !maps.Equal(got.Work, want.Work) {
		t.Errorf("got %q and %q, want %q and %q", got.Labels, got.Work, want.Labels, want.Work)
	}
}

func TestEachRunCountsOnce(t *testing.T) {
	shard := native(2)
	shard.Settings.Shard = loadgen.Shard{Index: 1, Count: 2}
	dir := folder(t, map[string]any{
		"point.json": native(1), "agg_point.json": row, "point_rep2.json": native(1.01), "backup/point.json": native(1),
		"shards/1.json": shard, "replaced/point.json": native(3), ".hidden.json": "{", ".git/x.json": "{",
		"search.json": `{"best_concurrency": 4}`, "report.html": "<html>", "logs/server.log": "", "records.jsonl": "{",
	})
	if runs := load(t, dir, filepath.Join(dir, "point.json")); len(runs) != 2 || runs[0].Topology() != "tp2" {
		t.Errorf("got %d runs of %s, want the 2 repeats of tp2", len(runs), runs[0].Topology())
	}
}

func TestARowLendsItsTopologyToItsSource(t *testing.T) {
	for _, rowName := range []string{"agg_a.json", "collected/all.json"} {
		runs := load(t, folder(t, map[string]any{"a.json": serving, rowName: "[" + row + "]"}))
		if r := runs[0]; len(runs) != 1 || r.Source != saved.Serving || r.GPUs != 4 || r.Shape() != "1k/512" {
			t.Errorf("%s: %d runs, the first a %s of %s on %d GPUs", rowName, len(runs), r.Source, r.Shape(), r.GPUs)
		}
	}
}

func TestAppendedResultsAreEachRead(t *testing.T) {
	longer := strings.NewReplacer("40000", "320000", "120", "900").Replace(serving)
	runs := load(t, folder(t, map[string]any{"a.json": serving + "\n" + longer}))
	if workloads := saved.Workloads(runs); len(runs) != 2 || len(workloads) != 2 {
		t.Errorf("%d runs of %d workloads, want 2 of 2", len(runs), len(workloads))
	}
}

func TestFailuresJudgeAFileWithNoVerdict(t *testing.T) {
	for completed, want := range map[string]string{"40": "valid, 0", "39": "valid, 1", "37": "3 of 40 requests failed, 0"} {
		r := load(t, folder(t, map[string]any{"a.json": strings.Replace(serving, `"completed": 40`, `"completed": `+completed, 1)}))[0]
		if got := fmt.Sprintf("%s, %d", append(r.Invalid, "valid")[0], len(r.Warnings)); got != want {
			t.Errorf("%s completed: verdict and warnings are %q, want %q", completed, got, want)
		}
	}
}

func TestTextIsMadePrintable(t *testing.T) {
	r := native(1)
	r.Settings.Model, r.Labels["Note"] = "a\x1b[2J\nb\u202e", strings.Repeat("x", 5000)
	run := load(t, folder(t, map[string]any{"a.json": r}))[0]
	if run.Model() != "a\ufffd[2J b\ufffd" || len(run.Labels["note"]) > 500 || run.Labels["note"] == "" {
		t.Errorf("model %q, label of %d bytes", run.Model(), len(run.Labels["note"]))
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	good, shard := encoded(t, native(1)), native(1)
	shard.Settings.Shard = loadgen.Shard{Index: 1, Count: 2}
	for _, tc := range []struct{ content, want string }{
		{"", "is empty"},
		{good[:len(good)/2], "is cut short"},
		{"<html>", "is not JSON"},
		{strings.Replace(good, `"format":1`, `"format":2`, 1), "use a newer loadgen"},
		{strings.Replace(good, `"count":10`, `"count":11`, 1), "damaged histogram"},
		{strings.Replace(serving, `"output_throughput": 400`, `"output_throughput": "4,00"`, 1), `output_throughput is "4,00"`},
		{"[" + row + `, {"conc": 4, "tput_per_gpu": 1}]`, "entry 2: it does not say how many GPUs"},
		{encoded(t, shard), "loadgen merge"},
		{`{"name": "other"}`, "is not a result"},
	} {
		path := fixture.Save(t, t.TempDir(), "bad.json", tc.content)
		if _, err := saved.Load([]string{path}); err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("error %v, want the file's name and %q", err, tc.want)
		}
	}
	for path, want := range map[string]string{t.TempDir(): "no file in", "no-such-folder": "cannot read no-such-folder"} {
		if _, err := saved.Load([]string{path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestWholeKeepsShardsAndNothingForeign(t *testing.T) {
	shard := native(1)
	shard.Settings.Shard = loadgen.Shard{Index: 1, Count: 2}
	files, err := saved.Whole(folder(t, map[string]any{"shard.json": shard, "plain.json": serving}))
	if err != nil || len(files) != 1 || files[0].Result.TTFT.Max() != shard.TTFT.Max() {
		t.Errorf("got %v, %v; want the shard", files, err)
	}
}

func TestAPlainFileHasTheTopologyInItsName(t *testing.T) {
	for layout, want := range map[string]string{
		"tp4-pp1-dcp1-pcp1-ep4-dpatrue_disagg-false_spec-draft_model":                                              "tp4-ep4-dpa-draft_model",
		"prefill-tp4-pp1-dcp1-pcp1-ep1-dpfalse-nw2_decode-tp8-pp1-dcp1-pcp1-ep8-dpfalse-nw1_disagg-true_spec-none": "2xtp4+1xtp8-ep8",
		"http2": "",
	} {
		if r := load(t, folder(t, map[string]any{"m_1k1k_fp8_vllm_" + layout + "_conc4_lab.json": serving}))[0]; r.Topology() != want {
			t.Errorf("%s is read as %q, want %q", layout, r.Topology(), want)
		}
	}
}

func TestContradictionsAreMarked(t *testing.T) {
	for want, files := range map[string]map[string]any{
		"":            {"a.json": native(1), "b.json": serving, "agg_b.json": row},
		"row_differs": {"a.json": serving, "agg_a.json": strings.Replace(row, `"tput_per_gpu": 300`, `"tput_per_gpu": 200`, 1)},
		"edited":      {"a.json": strings.Replace(encoded(t, native(1)), `"p90_ttft_ms":`, `"p90_ttft_ms":1`, 1)},
	} {
		var codes string
		for _, r := range load(t, folder(t, files)) {
			for _, w := range r.Warnings {
				codes += w.Code
			}
			if _, stale := r.Figures["p95_ttft_ms"]; stale && want == "edited" {
				t.Error("an edited file has a figure from its histogram")
			}
		}
		if codes != want {
			t.Errorf("the warnings are %q, want %q", codes, want)
		}
	}
}
