package perftest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	small = "m-serve-float8-input_output_len:8,4"
	large = "m-serve-pytorch-streaming-float4-maxbs:4-input_output_len:64,8+32,16-reqs:20-con:4-ep:2-gpus:2"
)

func read(t *testing.T, text string) ([]Test, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "list")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Read([]string{path}, false)
}

func TestListsAsTheyAreSaved(t *testing.T) {
	first, second := "perf/test_perf.py::test_perf["+small+"]", "llm/perf/test_perf.py::test_perf["+large+"] TIMEOUT (120) #peak"
	for name, text := range map[string]string{
		"bare ids":      small + "\n" + large + "\n" + small,
		"pytest names":  "# tests: two\n" + first + "\n\n" + second + "\n",
		"Windows":       "\ufeff" + first + "\r\n" + second + "\r\n",
		"CR alone":      first + " #low\r" + second,
		"a spreadsheet": `"` + first + `",,` + "\n,,\n" + `"` + second + `",,`,
		"a list's part": "  - " + first + "\n  - " + second,
		"YAML":          "version: 1\ncore:\n- condition: {terms: {gpu: [a]}}\n  tests:\n  - " + first + "\n- tests:\n  - " + second,
		"two documents": `tests: ["` + first + "\"]\n---\ntest: " + second,
	} {
		tests, err := read(t, text)
		if err != nil || len(tests) != 2 || tests[0].ID != small || tests[1].ID != large {
			t.Errorf("%s: got %+v, %v", name, tests, err)
		}
	}
}

func TestLoadOfAnID(t *testing.T) {
	for id, want := range map[string]string{
		small: "[{8 4}] 512/512 stream false, eos false, tp 1 of 1, 10m0s",
		large: "[{64 8} {32 16}] 4/20 stream true, eos false, tp 2 of 2, 10m0s",
		"m-serve-float8-bs:1+2-input_output_len:8,4-reqs:3-con:9-pp:4-gpus:4": "[{8 4} {8 4}] 3/3 stream false, eos false, tp 1 of 4, 10m0s",
		"qwen3.8_max_fp4_mtp-serve-float4-input_output_len:8,4-tp:2-pp:2":     "[{8 4}] 512/512 stream false, eos true, tp 2 of 4, 1h30m0s",
		"minimax_m3_fp4-serve-float4-input_output_len:8,4-cfg:reuse+mtp3":     "[{8 4}] 512/512 stream false, eos false, tp 1 of 1, 30m0s",
	} {
		c, err := parseID(id)
		got := fmt.Sprintf("%v %d/%d stream %t, eos %t, tp %d of %d, %v",
			c.Runs, c.Concurrency, c.Requests, c.Streaming, c.AllowsEOS(), c.TP, c.GPUs(), c.StartLimit())
		if err != nil || got != want {
			t.Errorf("%s: got %s, %v", id, got, err)
		}
	}
}

func TestSkippedTests(t *testing.T) {
	for _, line := range []string{"m-bench-float8-later:1", large + " SKIP (a bug)", "a/test_b.py::test_c[d]", small + "-prefix:4"} {
		if tests, err := read(t, small+"\n"+line); err != nil || len(tests) != 2 || tests[1].Skipped == "" || tests[1].Runs != nil {
			t.Errorf("%s: got %+v, %v", line, tests, err)
		}
	}
}

func TestBadLines(t *testing.T) {
	for line, want := range map[string]string{
		small + "-turbo:2":                  "--allow-unknown",
		small + "-con:2-reqs:4":             "cannot follow con",
		small + "-con:0":                    "must be like con:256",
		small + "-pp:2-gpus:4":              "tp × pp is 2",
		small + " " + large:                 "not a test's id",
		"m-serve-float8":                    "needs input_output_len",
		"m-serve-float8-input_output_len:8": "must be like input_output_len:128,128",
		"A.PY::TEST_PERF[M]":                "not a test's id",
		"Tests":                             "not a test's id",
		"test_perf[" + small:                "not a test's id",
	} {
		if _, err := read(t, small+"\n"+line); err == nil || !strings.Contains(err.Error(), "list:2: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestAServerIsSizedForItsLongestRun(t *testing.T) {
	tests, err := read(t, "minimax_m3_fp4-serve-float4-input_output_len:2000,500\nminimax_m3_fp4-serve-float4-input_output_len:8000,1000")
	if err != nil {
		t.Fatal(err)
	}
	for n, want := range map[int][]string{
		1: {"MAX_MODEL_LEN=4096", `"enable_chunked_prefill":false`, "KV_FRACTION=0.6"},
		2: {"MAX_MODEL_LEN=9216", `"enable_chunked_prefill":true`, `"max_batch_size":512`},
	} {
		env := strings.Join(Env(tests[:n]), "\n")
		if slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(env, part) }) {
			t.Errorf("want %q in\n%s", want, env)
		}
	}
}
