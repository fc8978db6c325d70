package loadgen_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func datasetFile(t *testing.T, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prompts.jsonl")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDatasetRequests(t *testing.T) {
	tok := smallTokenizer(t)
	plain := datasetFile(t, `{"prompt": "a", "input_tokens": 9, "output_tokens": 5}`, `{"prompt": [7, 8]}`, `{"messages": [{"role": "user", "content": "c"}]}`)
	chat := datasetFile(t, `{"messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "u"}]}`)
	marked := datasetFile(t, `{"prompt": "w", "warmup": true}`, `{"prompt": "a"}`)
	rendered := datasetFile(t, `{"prompt": "<|im_start|>system\ns<|im_end|>\n<|im_start|>user\nu<|im_end|>\n<|im_start|>assistant\n"}`)
	shareGPT := datasetFile(t, `[{"conversations": []},
		{"conversations": [{"from": "gpt", "value": "…"}, {"from": "human", "value": "q"}, {"from": "gpt", "value": " ba bab baba b bi"}, {"from": "human", "value": "r"}]}]`)
	for _, test := range []struct {
		name string
		cfg  loadgen.Config
		want []string // the prompt, its length and the output's
	}{
		{"each once", loadgen.Config{Workload: loadgen.Dataset{Path: plain}}, []string{"a 9 5", "[7 8] 2 1024", "c 0 1024"}},
		{"counted", loadgen.Config{Workload: loadgen.Dataset{Path: plain, Tokenizer: tok, OSL: 3}}, []string{"a 1 5", "[7 8] 2 3", "c 1 3"}},
		{"repeated", loadgen.Config{Workload: loadgen.Dataset{Path: plain, OSL: 3}, Requests: 4}, []string{"a 9 5", "[7 8] 2 3", "c 0 3", "a 9 5"}},
		{"warm-up", loadgen.Config{Workload: loadgen.Dataset{Path: plain, OSL: 3}, Requests: 2, Warmup: 3},
			[]string{"c 0 3", "[8 7] 2 3", "(Warm-up.) a 0 5", "a 9 5", "[7 8] 2 3"}},
		{"marked warm-up", loadgen.Config{Workload: loadgen.Dataset{Path: marked, OSL: 3}, Warmup: 1}, []string{"w 0 3", "a 0 3"}},
		{"marked, but no warm-up", loadgen.Config{Workload: loadgen.Dataset{Path: marked, OSL: 3}}, []string{"a 0 3"}},
		{"chat", loadgen.Config{Workload: loadgen.Dataset{Path: chat, Tokenizer: tok}, API: loadgen.Chat}, []string{"[{system s} {user u}] 31 1024"}},
		{"rendered", loadgen.Config{Workload: loadgen.Dataset{Path: chat, Tokenizer: tok, ChatTemplate: true}},
			[]string{"<|im_start|>system\ns<|im_end|>\n<|im_start|>user\nu<|im_end|>\n<|im_start|>assistant\n 31 1024"}},
		{"rendered already", loadgen.Config{Workload: loadgen.Dataset{Path: rendered, Tokenizer: tok, ChatTemplate: true}},
			[]string{"<|im_start|>system\ns<|im_end|>\n<|im_start|>user\nu<|im_end|>\n<|im_start|>assistant\n 31 1024"}},
		{"rendered already, on chat", loadgen.Config{Workload: loadgen.Dataset{Path: rendered, Tokenizer: tok}, API: loadgen.Chat}, nil},
		{"ShareGPT", loadgen.Config{Workload: loadgen.Dataset{Path: shareGPT, Tokenizer: tok}}, []string{"q 1 5"}},
		{"ShareGPT with an OSL", loadgen.Config{Workload: loadgen.Dataset{Path: shareGPT, OSL: 2}, API: loadgen.Chat}, []string{"[{user q}] 0 2"}},
	} {
		requests, err := dryRun(t, test.cfg)
		var got []string
		for _, req := range requests {
			var prompt any = req.Prompt
			if req.TokenIDs != nil {
				prompt = req.TokenIDs
			} else if req.Messages != nil {
				prompt = req.Messages
			}
			got = append(got, fmt.Sprintf("%v %d %d", prompt, req.InputTokens, req.OutputTokens))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, %v; want %q", test.name, got, err, test.want)
		}
	}
}

func TestDatasetRefusals(t *testing.T) {
	for says, cfg := range map[string]loadgen.Config{
		"holds no prompts":       {Workload: loadgen.Dataset{Path: datasetFile(t, "", "")}},
		"line 2: not valid JSON": {Workload: loadgen.Dataset{Path: datasetFile(t, `{"prompt": "a"}`, "{")}, Requests: 1},
		"is from \"humano\"":     {Workload: loadgen.Dataset{Path: datasetFile(t, `{"conversations": [{"from": "humano", "value": "Hola"}]}`)}},
		"line 1: token ids":      {Workload: loadgen.Dataset{Path: datasetFile(t, `{"prompt": [1]}`)}, API: loadgen.Chat},
		"line 1: a conversation": {Workload: loadgen.Dataset{Path: datasetFile(t, `{"messages": [{"role": "system", "content": "s"}]}`)}},
	} {
		if _, err := dryRun(t, cfg); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestDatasetWarnings(t *testing.T) {
	url := simulate(t, sim.Options{}).URL
	path := datasetFile(t, `{"prompt": "a \"b\"\n", "input_tokens": 2, "output_tokens": 2}`, `{"prompt": "c", "input_tokens": 7, "output_tokens": 2}`)
	for want, cfg := range map[string]loadgen.Config{
		"":                              {Workload: loadgen.Dataset{Path: path}, Requests: 1, Warmup: 3},
		"osl_ignored":                   {Workload: loadgen.Dataset{Path: path, OSL: 5}, Requests: 1},
		"isl_mismatch":                  {Workload: loadgen.Dataset{Path: path}},
		"dataset_repeated isl_mismatch": {Workload: loadgen.Dataset{Path: path}, Requests: 3},
	} {
		cfg.URL = url
		if got := workloadWarnings(t, cfg); got != want {
			t.Errorf("warnings are %q, want %q", got, want)
		}
	}
}

func TestDatasetMayShareItsOwnPrefixes(t *testing.T) {
	shared := strings.Repeat("system ", 200)
	path := datasetFile(t, `{"prompt": "`+shared+`a"}`, `{"prompt": "`+shared+`b"}`, `{"prompt": "`+shared+`c"}`)
	for _, api := range []loadgen.API{loadgen.Completions, loadgen.Chat} {
		cfg := loadgen.Config{URL: simulate(t, sim.Options{}).URL, API: api, Workload: loadgen.Dataset{Path: path, OSL: 1}}
		if first, again := workloadWarnings(t, cfg), workloadWarnings(t, cfg); first != "" || again != "prefix_cache_hit" {
			t.Errorf("on %s, a first run warned of %q and a second of %q", api, first, again)
		}
	}
}

func TestDatasetIsKnownByItsPrompts(t *testing.T) {
	settings := func(lines ...string) string {
		plan, err := loadgen.Dataset{Path: datasetFile(t, lines...)}.Prepare(t.Context(), loadgen.Setup{})
		if err != nil {
			t.Fatal(err)
		}
		return string(plan.Settings)
	}
	if first := settings(`{"prompt": "a"}`); first != settings("", `[{"prompt":"a"}]`) || first == settings(`{"prompt": "b"}`) {
		t.Error("the settings depend on how the file is saved, or not on what it holds")
	}
}
