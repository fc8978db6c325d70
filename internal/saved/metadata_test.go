package saved_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/saved"
)

const sglang = `{"tag": null, "backend": "sglang-oai", "dataset_name": "random", "request_rate": Infinity, "max_concurrency": 8, ` +
	`"sharegpt_output_len": null, "random_input_len": 100, "random_output_len": 50, "random_range_ratio": 1.0, ` +
	`"server_info": {"model_path": "acme/model", "tp_size": 4, "ep_size": 1, "dp_size": 1, "version": "1.0"}, "duration": 10.0, ` +
	`"completed": 200, "total_input_tokens": 20000, "total_output_tokens": 10000, "output_throughput": 1000.0, "total_throughput": 3000.0, ` +
	`"mean_e2e_latency_ms": 400.0, "p99_e2e_latency_ms": 500.0, "mean_ttft_ms": 57.0, "concurrency": 7.9, "accept_length": 2.5}`

func TestSGLangLinesAreFoundAmongOtherJSONLines(t *testing.T) {
	second := strings.NewReplacer("Infinity", "5", "57.0", "58.0", `"tag": null`, `"tag": "b", "errors": ["", "timeout"]`).Replace(sglang)
	runs, err := saved.Load([]string{folder(t, map[string]any{"sglang.jsonl": "\r\n" + sglang + "\r\n" + second, "records.jsonl": `{"index": 0}` + "\n{"})})
	if err != nil || len(runs) != 2 {
		t.Fatalf("got %d runs and %v", len(runs), err)
	}
	for i, want := range []string{
		"acme/model completions 100/50 conc 8 map[topology:tp4 version:1.0] 0 400 500 3000 2.5",
		"acme/model completions 100/50 conc 8 5 req/s map[tag:b topology:tp4 version:1.0] 1 400 500 3000 2.5",
	} {
		r, figures := runs[i], runs[i].Figures
		got := fmt.Sprintln(r.Model(), r.Work["api"], r.Shape(), r.Pace, r.Labels, r.Failed,
			figures["mean_e2el_ms"], figures["p99_e2el_ms"], figures["total_token_throughput"], figures["accept_length"])
		if got != want+"\n" {
			t.Errorf("got %swant %s", got, want)
		}
	}
}

func TestPlaceholdersOfWholeRepliesAreNoFigures(t *testing.T) {
	runs, err := saved.Load([]string{folder(t, map[string]any{"a.jsonl": strings.Replace(sglang, "57.0", `-1000.0, "mean_tpot_ms": 28.6`, 1)})})
	if err != nil {
		t.Fatal(err)
	}
	if figures := runs[0].Figures; figures["mean_tpot_ms"] != 0 || figures["mean_e2el_ms"] != 400 {
		t.Errorf("got %v", figures)
	}
}

func TestMetadataBecomesLabels(t *testing.T) {
	const metadata = `{"Framework": "one", "tp": "2", "gpus": 2, "kv-dtype": "fp8", "label": null, "run_number": "1", "std_itl_ms": "3",`
	runs, err := saved.Load([]string{folder(t, map[string]any{"a.json": metadata + serving[1:]})})
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(runs[0].Labels, runs[0].GPUs); got != "map[framework:one gpus:2 kv_dtype:fp8 topology:tp2] 2" {
		t.Errorf("got %s", got)
	}
}

func TestTextInPlaceOfAFigureIsRefused(t *testing.T) {
	for from, to := range map[string]string{"Infinity": `"n/a"`, "57.0": `"57,0"`, "400.0": `"400 ms"`} {
		_, err := saved.Load([]string{folder(t, map[string]any{"a.jsonl": strings.Replace(sglang, from, to, 1)})})
		if err == nil || !strings.Contains(err.Error(), to) {
			t.Errorf("%s gave %v", to, err)
		}
	}
}
