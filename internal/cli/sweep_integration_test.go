//go:build integration && unix

package cli

import (
	"math"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func TestIntegrationSweepRealConfigs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		file, key string
		points    int
	}{
		{"gptoss-fp4-h100-vllm.yaml", "gptoss-fp4-h100-vllm", 28},
		{"nvidia-master.yaml", "qwen3.5-fp8-b200-sglang-mtp", 8},
	} {
		t.Run(c.key, func(t *testing.T) {
			s := newSweepSite(t)
			s.run(0, "sweep", fixture.Shared(t, "data", "sweeps", c.file), "--key", c.key, "--out-dir", "out",
				"--requests", "8", "--warmup", "1", "--serve", "loadgen sim --speed inf")
			rows, points := s.files("out/agg_*"), s.files("out/[gq]*.json")
			if len(rows) != c.points || len(points) != c.points {
				t.Fatalf("%s has %d results and %d rows, want %d", c.key, len(points), len(rows), c.points)
			}
			for i, text := range rows {
				row, point := gjson.Parse(text), gjson.Parse(points[i])
				total := row.Get("tput_per_gpu").Num * row.Get("tp").Num
				if point.Get("completed").Int() != 8 || math.Abs(total/point.Get("total_token_throughput").Num-1) > 1e-9 {
					t.Errorf("the row does not follow from its result:\n%s", text)
				}
			}
		})
	}
}

// Beyond the size of the batch, a request queues for a whole reply, which takes 0.6 s.
func TestIntegrationSearchFindsTheSizeOfTheBatch(t *testing.T) {
	s := newSweepSite(t)
	s.run(0, "search", "--slo", "max_ttft<=500ms", "--concurrency", "1..4096", "--isl", "8", "--osl", "31", "--requests", "1", "--out-dir", "out",
		"--serve", "loadgen sim --max-batch 47 --step 20ms")
	answer := gjson.Parse(s.files("out/search.json")[0])
	if answer.Get("best_concurrency").Int() != 47 || answer.Get("points.#").Int() > 10 {
		t.Errorf("want 47 in ten points at most:\n%s", answer)
	}
}

func TestIntegrationSweepAgenticConfig(t *testing.T) {
	s := newSweepSite(t)
	s.run(0, "sweep", fixture.Shared(t, "data", "sweeps", "nvidia-master.yaml"), "--key", "dsv4-fp4-b300-vllm-agentic-mtp", "--topology", "tp4-mtp",
		"--traces", fixture.Shared(t, "data", "traces", "trace_0598.json"), "--duration", "1s", "--speed", "1000", "--out-dir", "out", "--serve", "loadgen sim --speed inf")
	rows := s.files("out/agg_*")
	if len(rows) != 5 {
		t.Fatalf("there are %d aggregates", len(rows))
	}
	for i, conc := range []int64{1, 2, 4, 6, 8} {
		if row := gjson.Parse(rows[i]); row.Get("conc").Int() != conc || row.Get("tp").Int() != 4 || row.Get("num_requests_successful").Int() == 0 {
			t.Errorf("concurrency %d has:\n%s", conc, rows[i])
		}
	}
}

func TestIntegrationSweepServesLlama(t *testing.T) {
	s := newSweepSite(t)
	s.run(0, "sweep", "master.yaml", "--tp", "4", "--requests", "2", "--warmup", "0", "--reuse-server", "--tokenizer", fixture.LlamaTokenizer(t),
		"--out-dir", "out", "--serve", `"$LOADGEN_TEST_LLAMA_SERVER" -m "$LOADGEN_TEST_LLAMA_MODEL" --alias tiny --host 127.0.0.1 --port "$PORT" `+
			`-np "$CONC" -c "$((CONC * MAX_MODEL_LEN))" -t 1 --no-ui --offline`)
	points := s.files("out/sm_*")
	for _, point := range points {
		if codes := gjson.Get(point, `loadgen.warnings.#(code!="client_bound")#.code`).Raw; codes != `["other_model"]` {
			t.Errorf("the warnings are %s", gjson.Get(point, "loadgen.warnings"))
		}
	}
	if len(points) != 2 || s.serving() {
		t.Errorf("there are %d points; a server is left: %t", len(points), s.serving())
	}
}
