package traffic_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/loadgentest"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func requests(t testing.TB, cfg loadgen.Config) (all []loadgen.Request) {
	t.Helper()
	for req, err := range loadgen.Requests(t.Context(), cfg) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, req)
	}
	return all
}

func run(t *testing.T, cfg loadgen.Config) *loadgen.Result {
	t.Helper()
	res, err := loadgen.Run(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return res
}

// A received is one request as the server saw it.
type received struct {
	header http.Header
	body   gjson.Result
}

// recording starts a simulator that does not wait. Read the requests once the run has ended.
func recording(t *testing.T, opts loadgentest.Options) (url string, all *[]received) {
	var mu sync.Mutex
	all, opts.Speed = new([]received), math.Inf(1)
	opts.OnRequest = func(header http.Header, body []byte) {
		mu.Lock()
		defer mu.Unlock()
		*all = append(*all, received{header, gjson.ParseBytes(body)})
	}
	return loadgentest.NewServer(t, opts).URL, all
}

func words(text gjson.Result) float64 { return float64(len(strings.Fields(text.Str))) }

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*want) {
		t.Errorf("%s is %.4g, want %.4g within %g%%", what, got, want, 100*tolerance)
	}
}

func quantile(values []float64, p float64) float64 {
	slices.Sort(values)
	return values[int(p*float64(len(values)))]
}

func TestAServerReceivesWhatTheFileSays(t *testing.T) {
	url, all := recording(t, loadgentest.Options{})
	var mu sync.Mutex
	var starts []time.Time
	cfg := loadgen.Config{URL: url, AnyModel: true, Concurrency: 64, OnRecord: func(r loadgen.Record) {
		if mu.Lock(); r.Turn <= 1 {
			starts = append(starts, r.Due)
		}
		mu.Unlock()
	}}
	// The last stage is a pause, in which a busy machine catches up.
	err := load(t, `
classes:
  chat:
    share: 70
    api: chat
    system-len: 20
    isl: lognormal(median=40, p99=400)
    osl: normal(mean=10, sd=3)
    turns: choice(1:80, 2:15, 4:5)
  rag:
    share: 20
    isl: uniform(100, 400)
    osl: 2
    model: my-adapter
    header: ["x-priority: low"]
  batch:
    share: 10
    isl: lognormal(median=100, p99=1k)
    osl: 1
    extra-body: {priority: 9}
stages:
  - {duration: 1s, rate: 1000, to: 7000}
  - {duration: 1s, rate: 6000}
  - {duration: 10m, rate: 0}
`).Apply(&cfg)
	if err != nil {
		t.Fatal(err)
	}
	run(t, cfg)

	samples, turns := map[string][]float64{}, map[int]float64{}
	for _, r := range *all {
		messages := r.body.Get("messages.#.content").Array()
		switch {
		case len(messages) > 0:
			turns[len(messages)/2]++
			samples["system"] = append(samples["system"], words(messages[0]))
			samples["chat isl"] = append(samples["chat isl"], words(messages[len(messages)-1]))
			samples["chat osl"] = append(samples["chat osl"], r.body.Get("max_tokens").Num)
		case r.header.Get("X-Priority") == "low" && r.body.Get("model").Str == "my-adapter":
			samples["rag isl"] = append(samples["rag isl"], words(r.body.Get("prompt")))
		case r.body.Get("priority").Num == 9:
			samples["batch isl"] = append(samples["batch isl"], words(r.body.Get("prompt")))
		}
	}
	for turn, want := range map[int]float64{1: 7000, 2: 1400, 3: 350, 4: 350, 5: 0} {
		near(t, fmt.Sprint("chats that reach turn ", turn), turns[turn], want, 0.03)
	}
	near(t, "rag's sessions", float64(len(samples["rag isl"])), 2000, 0.03)
	near(t, "batch's sessions", float64(len(samples["batch isl"])), 1000, 0.03)
	for name, want := range map[string][2]float64{
		"system": {20, 20}, "chat isl": {40, 400}, "chat osl": {10, 17}, "rag isl": {250, 397}, "batch isl": {100, 1024},
	} {
		near(t, "the median of "+name, quantile(samples[name], 0.5), want[0], 0.03)
		near(t, "the p99 of "+name, quantile(samples[name], 0.99), want[1], 0.1)
	}

	// When the server gets a request depends on the machine. When it was due does not.
	slices.SortFunc(starts, time.Time.Compare)
	inFirst, _ := slices.BinarySearchFunc(starts, starts[0].Add(time.Second), time.Time.Compare)
	near(t, "the first stage's rate", float64(inFirst), 4000, 0.03)
	near(t, "the second stage's rate", float64(len(starts)-inFirst)/starts[len(starts)-1].Sub(starts[inFirst]).Seconds(), 6000, 0.03)
}

func TestSharesAndPercentilesHoldWhateverTheSeed(t *testing.T) {
	mix := load(t, "classes:\n  a: {share: 89, isl: 1}\n  b: {share: 10, isl: 1, osl: 'lognormal(median=200, p99=2k)'}\n  c: {share: 1, isl: 1}").Classes
	for seed := range int64(20) {
		lengths := map[string][]float64{}
		plan, err := mix.Prepare(t.Context(), loadgen.Setup{Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		for i := range 10_000 {
			class := mix[plan.ClassOf(i, false)].Name
			lengths[class] = append(lengths[class], float64(plan.Request(i, false).OutputTokens))
		}
		near(t, "b's sessions", float64(len(lengths["b"])), 1000, 0.03)
		near(t, "c's sessions", float64(len(lengths["c"])), 100, 0.03)
		near(t, "the median", quantile(lengths["b"], 0.5), 200, 0.03)
		near(t, "the p99", quantile(lengths["b"], 0.99), 2048, 0.1)
	}
}

// A draw that kept long prompts apart would flatter the server's tail.
func TestDrawsAreUnrelatedToTheirNeighboursAndToEachOther(t *testing.T) {
	const sessions = 8000
	coin := parse[int](t, "choice(1, 2)")
	sent := requests(t, loadgen.Config{Workload: traffic.Mix{{ISL: coin, OSL: coin}}, Requests: sessions})
	var runsOfThree, both float64
	for i, req := range sent[2:] {
		if req.InputTokens+sent[i].InputTokens+sent[i+1].InputTokens == 6 {
			runsOfThree++
		}
		if req.InputTokens+req.OutputTokens == 4 {
			both++
		}
	}
	near(t, "three long prompts in a row", runsOfThree, sessions/8, 0.1)
	near(t, "a long prompt with a long reply", both, sessions/4, 0.1)
}

func TestShardsSendWhatOneProcessWould(t *testing.T) {
	mix := load(t, `
classes:
  a: {api: chat, isl: "uniform(5, 30)", osl: "uniform(1, 9)", turns: "uniform(1, 3)", system-len: 8, prefixes: 3}
  b: {isl: 12}`).Classes
	sent := func(seed int64, shards int) (all []string) {
		for i := range shards {
			cfg := loadgen.Config{Workload: mix, Requests: 600, Warmup: 9, Seed: seed, Salt: "s", Concurrency: 3}
			cfg.Shard = loadgen.Shard{Index: i, Count: shards}
			for _, req := range requests(t, cfg) {
				all = append(all, fmt.Sprint(req.Prompt, req.Messages, req.OutputTokens, req.CachedTokens))
			}
		}
		slices.Sort(all)
		return all
	}
	whole := sent(1, 1)
	if !slices.Equal(whole, sent(1, 3)) || slices.Equal(whole, sent(2, 1)) {
		t.Error("the traffic must depend on the seed, and not on the shards")
	}
	if len(slices.Compact(slices.Clone(whole))) != len(whole) {
		t.Error("a request was sent twice")
	}
}

func TestAPlainClassIsItsSynthetic(t *testing.T) {
	var cfg loadgen.Config
	err := traffic.File{Classes: traffic.Mix{{ISL: traffic.Fixed(512)}}}.Apply(&cfg)
	if err != nil || !reflect.DeepEqual(cfg.Workload, loadgen.Synthetic{ISL: 512}) {
		t.Errorf("got %+v, %v", cfg.Workload, err)
	}
}

func TestARangeRatioVariesEachTurn(t *testing.T) {
	class := traffic.Class{Turns: traffic.Fixed(2), Prompts: loadgen.Synthetic{ISL: 10, OSL: 4, RangeRatio: 0.5}}
	cfg := loadgen.Config{Workload: traffic.Mix{class}, Model: "m", Requests: 30}
	lengths := map[int]bool{}
	for _, req := range requests(t, cfg) {
		lengths[req.OutputTokens] = true
	}
	settings, err := loadgen.Describe(t.Context(), cfg)
	if saved := gjson.GetBytes(settings.Workload, "classes.all.prompts.osl").Str; err != nil || len(lengths) != 3 || saved != "uniform(2, 4)" {
		t.Errorf("got the lengths %v, saved as %s: %v", lengths, settings.Workload, err)
	}
}

func TestSingleRequestsNeedNoScript(t *testing.T) {
	mix := traffic.Mix{{Name: "a", ISL: parse[int](t, "uniform(5, 300k)"), SystemLen: 9}, {Name: "b"}}
	plan, err := mix.Prepare(t.Context(), loadgen.Setup{})
	if err != nil || plan.Request == nil {
		t.Fatalf("got %+v, %v", plan, err)
	}
	for i := range 20 {
		if req := plan.Request(i, false); len(strings.Fields(req.Prompt.String())) != req.InputTokens {
			t.Errorf("session %d does not have its %d words", i, req.InputTokens)
		}
	}
}

func TestADatasetInAMixIsSentInOrder(t *testing.T) {
	var lines strings.Builder
	for i := range 40 {
		fmt.Fprintf(&lines, "{\"prompt\": \"number %d\"}\n", i)
	}
	path := fixture.Save(t, t.TempDir(), "prompts.jsonl", lines.String())
	mix := traffic.Mix{{Name: "made", Share: 3}, {Name: "saved", Dataset: path, OSL: parse[int](t, "choice(3, 5)"), Header: http.Header{"A": {"b"}}}}
	next, lengths := 0, map[int]bool{}
	for _, req := range requests(t, loadgen.Config{Workload: mix, Requests: 100}) {
		if req.Class != "saved" {
			continue
		}
		if want := fmt.Sprint("number ", next); req.Prompt.String() != want || req.Header.Get("A") != "b" {
			t.Fatalf("got %q with %v, want %q", req.Prompt, req.Header, want)
		}
		next, lengths[req.OutputTokens] = next+1, true
	}
	if next < 15 || len(lengths) != 2 {
		t.Errorf("sent %d, of the lengths %v", next, lengths)
	}
}

func TestAClassKeepsItsCredentialsOutOfTheResult(t *testing.T) {
	const key, token = "q0123456789abcdef", "tok-fedcba9876543210"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `{"data": [{"id": "m"}]}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		http.Error(w, "no such key as "+r.Header.Get("X-Api-Key")+" or "+gjson.GetBytes(body, "api_key").Str, http.StatusForbidden)
	}))
	defer server.Close()
	mix := traffic.Mix{{Header: http.Header{"X-Api-Key": {key}}, ExtraBody: map[string]any{"api_key": token}}}
	res, err := loadgen.Run(t.Context(), loadgen.Config{URL: server.URL, Workload: mix, Requests: 1, NoMetrics: true})
	saved, _ := json.Marshal(res)
	if text := fmt.Sprint(string(saved), err); !strings.Contains(text, "no such key") || strings.Contains(text, key) || strings.Contains(text, token) {
		t.Errorf("got %s", text)
	}
}

func TestAMergeCountsAClassesOwnSamples(t *testing.T) {
	mix := load(t, "classes: {a: {isl: 8, osl: 2, slo: p90_ttft<=1h}, b: {isl: 8, osl: 2}}").Classes
	url, _ := recording(t, loadgentest.Options{})
	shards := map[string]*loadgen.Result{}
	for i := range 2 {
		shards[fmt.Sprint(i)] = run(t, loadgen.Config{URL: url, Workload: mix, Requests: 40, Concurrency: 2, Salt: "s", Shard: loadgen.Shard{Index: i, Count: 2}})
	}
	res, _ := loadgen.Merge(shards) // invalid, since the shards did not overlap
	if want := fmt.Sprint("needs 29 samples, and has ", res.Groups["class"]["a"].Completed); !strings.Contains(fmt.Sprint(res.Warnings), want) {
		t.Errorf("got %v, want %q", res.Warnings, want)
	}
}
