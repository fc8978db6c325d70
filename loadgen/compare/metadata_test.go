package compare_test

import (
	"fmt"
	"testing"
)

func TestMetadataTellsRunsApart(t *testing.T) {
	result := func(day int, framework string, ttft float64) string {
		return fmt.Sprintf(`{"date": "2026010%d-120000", "backend": "vllm", "model_id": "m", "framework": %q, "num_prompts": 2000,
			"completed": 2000, "max_concurrency": 8, "duration": 200, "total_input_tokens": 2000000, "total_output_tokens": 200000,
			"output_throughput": 1000, "mean_ttft_ms": %g, "std_ttft_ms": 2, "mean_tpot_ms": 7, "std_tpot_ms": 0.1}`, day, framework, ttft)
	}
	before, after := set(t, result(1, "one", 40), result(1, "another", 70)), set(t, result(2, "one", 60), result(2, "another", 105))
	if o := mustCompare(t, before, after, defaults); len(o.Points) != 2 || o.Passed {
		t.Errorf("a TTFT that is 50%% worse on both engines gave %+v", o.Points)
	}
}
