package loadgen_test

import (
	"math"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func smallTokenizer(t testing.TB) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Load(fixture.Tokenizer(t))
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

// workloadWarnings runs cfg, and returns the codes of the warnings that a workload can cause.
func workloadWarnings(t *testing.T, cfg loadgen.Config) string {
	t.Helper()
	cfg.NoMetrics = true
	var codes []string
	for _, warning := range runValid(t, cfg).Warnings {
		if warning.Code != "simulated" && warning.Code != "client_bound" {
			codes = append(codes, warning.Code)
		}
	}
	slices.Sort(codes)
	return strings.Join(codes, " ")
}

func dryRun(t *testing.T, cfg loadgen.Config) (requests []loadgen.Request, err error) {
	t.Helper()
	for req, err := range loadgen.Requests(t.Context(), cfg) {
		if err != nil {
			return nil, err
		}
		requests = append(requests, req)
	}
	return requests, nil
}

func TestSyntheticIsExactAtTheServer(t *testing.T) {
	tok := smallTokenizer(t)
	url := simulate(t, sim.Options{Tokenizer: sim.Counting(tok, tokenizer.ChatOptions{})}).URL
	for name, test := range map[string]struct {
		api      loadgen.API
		workload loadgen.Synthetic
	}{
		"plain":        {},
		"chat":         {api: loadgen.Chat},
		"template":     {workload: loadgen.Synthetic{ChatTemplate: true}},
		"ids":          {workload: loadgen.Synthetic{TokenIDs: true}},
		"template ids": {workload: loadgen.Synthetic{TokenIDs: true, ChatTemplate: true}},
		"prefixes":     {workload: loadgen.Synthetic{PrefixLen: 64, Prefixes: 3}},
	} {
		t.Run(name, func(t *testing.T) {
			test.workload.Tokenizer, test.workload.ISL, test.workload.OSL = tok, 100, 3
			warnings := workloadWarnings(t, loadgen.Config{
				URL: url, API: test.api, Workload: test.workload, Requests: 12, Warmup: 2,
				OnRecord: func(record loadgen.Record) {
					if record.InputTokens != 100 || record.OutputTokens != 3 {
						t.Errorf("the server counted %d in and %d out", record.InputTokens, record.OutputTokens)
					}
				},
			})
			if warnings != "" {
				t.Errorf("warnings: %s", warnings)
			}
		})
	}
}

func TestSyntheticWarnings(t *testing.T) {
	tok := smallTokenizer(t)
	other, same := simulate(t, sim.Options{}).URL, simulate(t, sim.Options{Tokenizer: sim.Counting(tok, tokenizer.ChatOptions{})}).URL
	batching := simulate(t, sim.Options{TokensPerEvent: 4, Quirks: []sim.Quirk{sim.NoUsage}}).URL
	stopsEarly := map[string]any{"max_tokens": 2}
	for _, test := range []struct {
		name string
		cfg  loadgen.Config
		tok  *tokenizer.Tokenizer
		want string
	}{
		{"another template", loadgen.Config{URL: other, API: loadgen.Chat}, tok, "isl_mismatch"},
		{"no tokenizer", loadgen.Config{URL: same}, nil, "no_tokenizer"},
		{"short replies", loadgen.Config{URL: same, ExtraBody: stopsEarly}, tok, "short_output"},
		{"short replies allowed", loadgen.Config{URL: same, ExtraBody: stopsEarly, AllowEOS: true}, tok, ""},
		{"few events and no usage", loadgen.Config{URL: batching}, tok, "no_usage"},
		{"a first salt", loadgen.Config{URL: same, Salt: "x"}, tok, ""},
		{"the same salt again", loadgen.Config{URL: same, Salt: "x"}, tok, "prefix_cache_hit"},
	} {
		test.cfg.Workload = loadgen.Synthetic{Tokenizer: test.tok, ISL: 100, OSL: 4, RangeRatio: 0.8}
		if got := workloadWarnings(t, test.cfg); got != test.want {
			t.Errorf("%s: warnings are %q, want %q", test.name, got, test.want)
		}
	}
}

func TestSyntheticSettingsHoldTheBounds(t *testing.T) {
	plan, err := loadgen.Synthetic{OSL: 10, RangeRatio: 0.8}.Prepare(t.Context(), loadgen.Setup{Seed: 3, Salt: "x"})
	const want = `{"generator":"words/1","isl":1024,"osl":10,"range_ratio":0.8,"min_isl":819,"min_osl":8,"exact":false,"chat_template":false}`
	if string(plan.Settings) != want {
		t.Errorf("got %s, %v\nwant %s", plan.Settings, err, want)
	}
}

func TestAnotherTemplateIsOtherWork(t *testing.T) {
	tok, seen := smallTokenizer(t), map[string]bool{}
	for _, template := range []string{"", "{{ messages[0].content }} a", "{{ messages[0].content }} b"} {
		workload := loadgen.Synthetic{Tokenizer: tok, ChatTemplate: true, ChatOptions: tokenizer.ChatOptions{Template: template}}
		plan, err := workload.Prepare(t.Context(), loadgen.Setup{})
		if err != nil || seen[string(plan.Settings)] {
			t.Errorf("%q: settings %s, error %v", template, plan.Settings, err)
		}
		seen[string(plan.Settings)] = true
	}
}

func TestTemplateArguments(t *testing.T) {
	tok := smallTokenizer(t)
	options := tokenizer.ChatOptions{Args: map[string]any{"enable_thinking": false}}
	cfg := loadgen.Config{Workload: loadgen.Synthetic{Tokenizer: tok, ISL: 80, ChatTemplate: true, ChatOptions: options}}
	rendered, err := dryRun(t, cfg)
	if err != nil {
		t.Fatal(err)
	}
	if text := rendered[0].Prompt.String(); !strings.HasSuffix(text, "</think>") || len(tok.Encode(text)) != 80 || rendered[0].ExtraBody != nil {
		t.Errorf("on completions: %+v", rendered[0])
	}

	cfg.API = loadgen.Chat
	chat, err := dryRun(t, cfg)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := tok.Chat([]tokenizer.Message{{Role: "user", Content: chat[0].Prompt.String()}}, options)
	if len(tok.Encode(text)) != 80 || chat[0].ExtraBody["chat_template_kwargs"] == nil {
		t.Errorf("on chat: %+v", chat[0])
	}
}

func TestSyntheticRefusals(t *testing.T) {
	tok := smallTokenizer(t)
	for says, cfg := range map[string]loadgen.Config{
		"must not be negative":     {Workload: loadgen.Synthetic{ISL: -1}},
		"above the limit":          {Workload: loadgen.Synthetic{ISL: 1 << 30}},
		"range ratio of NaN":       {Workload: loadgen.Synthetic{RangeRatio: math.NaN()}},
		"prefixes need a length":   {Workload: loadgen.Synthetic{Prefixes: 2}},
		"shared prefix takes 1024": {Workload: loadgen.Synthetic{PrefixLen: 1024}},
		"ids need a tokenizer":     {Workload: loadgen.Synthetic{TokenIDs: true}},
		"template needs a token":   {Workload: loadgen.Synthetic{ChatTemplate: true}},
		"the chat template takes":  {Workload: loadgen.Synthetic{Tokenizer: tok, ISL: 5}, API: loadgen.Chat},
		"only to the completions":  {Workload: loadgen.Synthetic{Tokenizer: tok, TokenIDs: true}, API: loadgen.Chat},
		"need a chat template":     {Workload: loadgen.Synthetic{ChatOptions: tokenizer.ChatOptions{Args: map[string]any{"a": 1}}}},
	} {
		if _, err := dryRun(t, cfg); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestServerTokenizer(t *testing.T) {
	for _, dialect := range []sim.Dialect{sim.VLLM, sim.SGLang, sim.LlamaCpp} {
		for _, api := range []loadgen.API{loadgen.Completions, loadgen.Chat} {
			var calls atomic.Int32
			cfg := loadgen.Config{API: api, APIKey: "key", Requests: 40, URL: simulate(t, sim.Options{
				Dialect: dialect, APIKey: "key", Prefix: "/team", Model: "served",
				OnRequest: func(r sim.Request) {
					if !r.Generates && gjson.GetBytes(r.Body, "model").Str == "served" {
						calls.Add(1)
					}
				},
			}).URL}
			server, err := loadgen.NewServerTokenizer(t.Context(), cfg)
			if err != nil {
				t.Fatal(err)
			}
			cfg.Workload = loadgen.Synthetic{Server: server, ISL: 300, OSL: 2, RangeRatio: 0.5}
			if warnings := workloadWarnings(t, cfg); warnings != "" || calls.Load() == 0 || calls.Load() > 16 {
				t.Errorf("%s on %s: warnings %q after %d calls", dialect, api, warnings, calls.Load())
			}
		}
	}
}

func TestServerWithoutTokenizeRoute(t *testing.T) {
	_, err := loadgen.NewServerTokenizer(t.Context(), loadgen.Config{URL: simulate(t, sim.Options{Dialect: sim.TRTLLM}).URL})
	if err == nil || !strings.Contains(err.Error(), "/tokenize answered HTTP 404") {
		t.Errorf("got %v", err)
	}
}
