package loadgen_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// runAPI sends two requests of 40 tokens in and 8 out, or of three inputs, to a new simulator.
func runAPI(t *testing.T, opts sim.Options, cfg loadgen.Config) (*loadgen.Result, []loadgen.Record) {
	t.Helper()
	opts.Unpaced = true
	server, err := sim.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	workload := loadgen.Synthetic{ISL: 40, OSL: 8}
	if cfg.API == loadgen.Embeddings || cfg.API == loadgen.Rerank {
		workload.Batch = 3
	}
	if cfg.Workload == nil {
		cfg.Workload = workload
	}
	var records []loadgen.Record
	cfg.URL, cfg.Requests, cfg.NoMetrics, cfg.KeepReplies = server.URL, 2, true, true
	cfg.OnRecord = func(r loadgen.Record) { records = append(records, r) }
	res, err := loadgen.Run(t.Context(), cfg)
	if res == nil {
		t.Fatal(err)
	}
	return res, records
}

func TestResponsesAndMessagesMeasureWhatChatDoes(t *testing.T) {
	servers := map[string]sim.Options{
		"reasoning": {ReasoningTokens: 3}, "a call": {ToolCalls: true, ReasoningTokens: 3}, "few events": {TokensPerEvent: 3},
	}
	for _, dialect := range sim.Dialects() {
		servers[string(dialect)] = sim.Options{Dialect: dialect}
	}
	for _, quirk := range []sim.Quirk{sim.CR, sim.Comments, sim.Fields, sim.Multiline, sim.CloseDelimited, sim.EarlyRole, sim.BlankTokens} {
		servers[string(quirk)] = sim.Options{Quirks: []sim.Quirk{quirk}}
	}
	workload := loadgen.Synthetic{ISL: 40, OSL: 8, PrefixLen: 32}
	for name, opts := range servers {
		_, chat := runAPI(t, opts, loadgen.Config{API: loadgen.Chat, Workload: workload})
		for _, cfg := range []loadgen.Config{
			{API: loadgen.Responses}, {API: loadgen.Messages}, {API: loadgen.Responses, NoStream: true}, {API: loadgen.Messages, NoStream: true},
		} {
			t.Run(fmt.Sprint(name, "/", cfg.API, "/", cfg.NoStream), func(t *testing.T) {
				cfg.Workload = workload
				res, records := runAPI(t, opts, cfg)
				got, want := records[1], chat[1]
				if !res.Valid() || got.InputTokens != 40 || got.OutputTokens != 8 || got.CachedTokens != 32 || (got.TTFT == 0) != cfg.NoStream {
					t.Fatalf("got %+v, %q", got, res.InvalidReasons)
				}
				if got.Reply.Text != want.Reply.Text || got.Reply.Reasoning != want.Reply.Reasoning {
					t.Errorf("the reply is %+v, and %+v on chat", got.Reply, want.Reply)
				}
				if calls := got.Reply.ToolCalls; opts.ToolCalls && (len(calls) != 1 || calls[0].ID != "call_sim" ||
					calls[0].Name != "search" || gjson.Get(calls[0].Arguments, "query").Str != want.Reply.ToolCalls[0].Arguments) {
					t.Errorf("the calls are %+v", calls)
				}
				for _, w := range res.Warnings {
					if slices.Contains([]string{"short_output", "long_output", "no_usage", "usage_mismatch", "prefix_cache_hit"}, w.Code) {
						t.Error(w)
					}
				}
			})
		}
	}
}

func TestEachAPIMeetsEachFault(t *testing.T) {
	for fault, kinds := range map[sim.Fault][2]loadgen.ErrorKind{ // of a stream and of a batch
		sim.Unavailable: {loadgen.KindHTTPStatus, loadgen.KindHTTPStatus},
		sim.HTML:        {loadgen.KindMalformed, loadgen.KindMalformed},
		sim.WholeJSON:   {loadgen.KindMalformed, ""},
		sim.ErrorFirst:  {loadgen.KindStreamError, loadgen.KindHTTPStatus},
		sim.EngineError: {loadgen.KindStreamError, loadgen.KindHTTPStatus},
		sim.Empty:       {loadgen.KindEmpty, loadgen.KindEmpty},
		sim.Abort:       {loadgen.KindAborted, loadgen.KindMalformed},
		sim.ShortOutput: {"", loadgen.KindMalformed},
		sim.EarlyEnd:    {loadgen.KindTruncated, loadgen.KindTruncated},
		sim.HalfEvent:   {loadgen.KindTruncated, loadgen.KindTruncated},
		sim.Malformed:   {loadgen.KindMalformed, loadgen.KindMalformed},
	} {
		for i, api := range []loadgen.API{loadgen.Responses, loadgen.Messages, loadgen.Embeddings, loadgen.Rerank} {
			res, records := runAPI(t, sim.Options{Fault: fault, FaultEvery: 2}, loadgen.Config{API: api})
			if !records[0].OK() || records[1].Error != kinds[i/2] {
				t.Errorf("%s on %s gave %+v, want %q", fault, api, records, kinds[i/2])
			}
			if short := fault == sim.ShortOutput && i < 2; res.Warned("short_output") != short {
				t.Errorf("%s on %s has the warnings %v", fault, api, res.Warnings)
			}
		}
	}
}

func TestBatchesHaveInputsAndNoOutput(t *testing.T) {
	for api, tokens := range map[loadgen.API]int64{loadgen.Embeddings: 2 * 3 * 40, loadgen.Rerank: 2 * 3 * (16 + 40)} {
		workload := loadgen.Synthetic{ISL: 40, Batch: 3, Finder: new(loadgen.TokenizerFinder)}
		res, _ := runAPI(t, sim.Options{ContextLength: 56}, loadgen.Config{API: api, Workload: workload})
		saved, _ := json.Marshal(res)
		if err := json.Unmarshal(saved, res); err != nil {
			t.Fatal(err)
		}
		rate, _ := res.Figure("inputs_per_second")
		if !res.Valid() || res.InputTokens != tokens || res.OutputTokens != 0 || rate != 6/res.Duration.Seconds() {
			t.Errorf("%s gave %s", api, saved)
		}
		for _, code := range []string{"no_usage", "isl_mismatch", "no_tokenizer", "prefix_cache_hit"} {
			if res.Warned(code) {
				t.Errorf("%s has the warnings %v", api, res.Warnings)
			}
		}
		for _, absent := range []string{"output_throughput", "mean_ttft", "mean_tpot"} {
			if strings.Contains(string(saved), absent) {
				t.Errorf("%s has a figure for %s", api, absent)
			}
		}
		if summary := res.Summary(); !strings.Contains(summary, "inputs/s") || strings.Contains(summary, "Output") {
			t.Error(summary)
		}
	}
}

func TestADatasetIsSentInBatches(t *testing.T) {
	path := filepath.Join(t.TempDir(), "texts.jsonl")
	if err := os.WriteFile(path, []byte(`[{"prompt":"a"},{"prompt":"b"},{"prompt":"c"},{"prompt":"d"},{"prompt":"e"}]`), 0o600); err != nil {
		t.Fatal(err)
	}
	var got []string
	for req, err := range loadgen.Requests(t.Context(), loadgen.Config{API: loadgen.Embeddings, Workload: loadgen.Dataset{Path: path, Batch: 2}}) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprint(req.Inputs))
	}
	if want := []string{"[a b]", "[c d]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// serveFixed serves fixed replies by method and path, and keeps the last request to each.
func serveFixed(t *testing.T, replies map[string]string) (url string, last *sync.Map) {
	last = new(sync.Map)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		last.Store(r.URL.Path, string(body))
		if reply, ok := replies[r.Method+" "+r.URL.Path]; ok {
			fmt.Fprint(w, reply)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, last
}

func TestTheURLChoosesABatchsDialect(t *testing.T) {
	const scores = `[{"index":0,"score":1},{"index":1,"score":0}]`
	for _, test := range []struct {
		path, reply, want string
		api               loadgen.API
		tei               bool
	}{
		{path: "/rerank", reply: scores, want: `"return_documents":false,"query":"q","documents":["a","b"]`},
		{path: "/rerank", reply: scores, tei: true, want: `"query":"q","texts":["a","b"]`},
		{path: "/v2/rerank", reply: scores, want: `"query":"q","documents":["a","b"]`},
		{path: "/v1/score", reply: scores, want: `"text_1":"q","text_2":["a","b"]`},
		{path: "/v1/ranking", reply: scores, want: `"query":{"text":"q"},"passages":[{"text":"a"},{"text":"b"}]`},
		{path: "/v1/own/route", api: loadgen.Rerank, reply: scores, want: `"return_documents":false,"query":"q","documents":["a","b"]`},
		{path: "/embed", reply: "[[1],[2]]", tei: true, want: `"inputs":["a","b"]`},
	} {
		replies := map[string]string{"POST " + test.path: test.reply, "GET /v1/models": `{"data":[{"id":"m"}]}`}
		if test.tei {
			replies = map[string]string{"POST " + test.path: test.reply, "GET /info": `{"model_id":"m"}`}
		}
		url, last := serveFixed(t, replies)
		runValid(t, loadgen.Config{URL: url + test.path, API: test.api, Requests: 1, Workload: planned{Request: func(int, bool) loadgen.Request {
			return loadgen.Request{Prompt: loadgen.Text{"q"}, Inputs: []loadgen.Text{{"a"}, {"b"}}}
		}}})
		if got, _ := last.Load(test.path); got != `{"model":"m",`+test.want+"}" {
			t.Errorf("%s was sent %s, want %s", test.path, got, test.want)
		}
	}
}

func TestRerankNeedsOnlyTheScoresThatWereAskedFor(t *testing.T) {
	res, _ := runAPI(t, sim.Options{Dialect: sim.SGLang}, loadgen.Config{API: loadgen.Rerank, ExtraBody: map[string]any{"top_n": 2.0}})
	if !res.Valid() || !res.Warned("no_usage") || res.InputTokens != 2*(16+3*40) {
		t.Errorf("%d tokens, %v, %q", res.InputTokens, res.Warnings, res.InvalidReasons)
	}
}

func TestTEIsTokenizerCounts(t *testing.T) {
	url, _ := serveFixed(t, map[string]string{"POST /tokenize": `[[{"id":101},{"id":7},{"id":102}]]`})
	tok, err := loadgen.NewServerTokenizer(t.Context(), loadgen.Config{URL: url, Model: "m"})
	if err != nil {
		t.Fatal(err)
	}
	if ids, err := tok.Encode(t.Context(), "a"); err != nil || !slices.Equal(ids, []int{101, 7, 102}) {
		t.Errorf("got %v, %v", ids, err)
	}
}

func TestTheServerCountsForAnEncodersTokenizer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tokenizer.json")
	if err := os.WriteFile(path, []byte(`{"model":{"type":"WordPiece","vocab":{"a":0}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	workload := loadgen.Synthetic{ISL: 40, Finder: &loadgen.TokenizerFinder{Name: path}}
	if res, _ := runAPI(t, sim.Options{}, loadgen.Config{API: loadgen.Embeddings, Workload: workload}); res.Settings.Tokenizer != "server" {
		t.Errorf("the tokenizer is %q", res.Settings.Tokenizer)
	}
}

func TestA404SaysWhichAPIsTheServerHas(t *testing.T) {
	url, _ := serveFixed(t, map[string]string{"POST /v1/chat/completions": "", "POST /v1/embeddings": ""})
	_, err := loadgen.Run(t.Context(), loadgen.Config{URL: url, Model: "m", API: loadgen.Messages, Workload: loadgen.Synthetic{ISL: 8}})
	if !errors.Is(err, loadgen.ErrInvalid) || !strings.Contains(err.Error(), "has these APIs: chat, embeddings;") {
		t.Error(err)
	}
	res, _ := runAPI(t, sim.Options{Model: "m"}, loadgen.Config{API: loadgen.Messages, Model: "other", AnyModel: true})
	if example := res.Errors[loadgen.KindHTTPStatus].Example; !strings.HasSuffix(example, "does not exist.") {
		t.Errorf("a missing model gave %q", example)
	}
}

func TestMessagesSendsItsVersionUnlessOneIsGiven(t *testing.T) {
	for given, want := range map[string]string{"X-Other": "2023-06-01", "anthropic-version": "mine"} {
		var got sync.Map
		opts := sim.Options{OnRequest: func(r sim.Request) { got.Store(r.Path, strings.Join(r.Header["Anthropic-Version"], "+")) }}
		runAPI(t, opts, loadgen.Config{API: loadgen.Messages, Header: http.Header{given: {"mine"}}})
		if version, _ := got.Load("/v1/messages"); version != want {
			t.Errorf("with %s, the version is %q", given, version)
		}
	}
}

func TestWhatAnAPICannotDoIsRefused(t *testing.T) {
	for want, cfg := range map[string]loadgen.Config{
		"takes one prompt a request": {API: loadgen.Chat, Workload: loadgen.Synthetic{Batch: 2}},
		"is not from 1 to 65536":     {API: loadgen.Rerank, Workload: loadgen.Synthetic{Batch: 1 << 20}},
		"no TTFT or TPOT":            {API: loadgen.Embeddings, Workload: indexed, Goodput: loadgen.Limits{TTFT: time.Second}},
		"for another purpose":        {MaxTokensField: "model", Workload: indexed},
	} {
		cfg.Model = "m"
		if _, err := loadgen.Describe(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
