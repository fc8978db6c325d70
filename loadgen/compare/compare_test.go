package compare_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/compare"
	"github.com/goloadgen/go-loadgen/metrics"
)

var defaults compare.Options

type edit func(*loadgen.Result)

func label(name, value string) edit { return func(r *loadgen.Result) { r.Labels[name] = value } }

func invalid(r *loadgen.Result) { r.InvalidReasons = []string{"interrupted"} }

func workload(from, to string) edit {
	return func(r *loadgen.Result) {
		r.Settings.Workload = json.RawMessage(strings.Replace(string(r.Settings.Workload), from, to, 1))
	}
}

func run(tp, concurrency int, slowness float64, edits ...edit) any {
	random := rand.New(rand.NewPCG(uint64(tp*concurrency), math.Float64bits(slowness)))
	r := resultstest.Point{TP: tp, Concurrency: concurrency, Waves: resultstest.Drifting(random, 10, slowness, 0.002, 0)}.Result()
	for _, change := range edits {
		change(r)
	}
	return r
}

// set saves files in a new folder, and returns its path.
func set(t *testing.T, files ...any) string {
	t.Helper()
	dir := t.TempDir()
	for i, content := range files {
		fixture.Save(t, dir, fmt.Sprintf("%d.json", i), content)
	}
	return dir
}

// An outcome is a comparison, with the figures from its JSON.
type outcome struct {
	*compare.Comparison
	Points []struct {
		NewFiles []string `json:"new_files"`
		Changes  []change
	}
}

type change struct {
	Change, Low, High float64
	OldWithFreeze     float64 `json:"old_with_freeze"`
	Basis, Verdict    string
}

func mustCompare(t *testing.T, before, after string, opts compare.Options) (o outcome) {
	t.Helper()
	c, err := compare.Paths(before, after, opts)
	if err != nil {
		t.Fatal(err)
	}
	data, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &o); err != nil {
		t.Fatal(err)
	}
	o.Comparison = c
	return o
}

func rowOf(tp int, tpot float64) string {
	return fmt.Sprintf(`{"conc": 4, "model": "acme/model", "isl": 1024, "osl": 1024, "tp": %d,
		"tput_per_gpu": 600, "output_tput_per_gpu": 300, "mean_tpot": %v}`, tp, tpot)
}

const unlabelled = `{"model_id": "acme/model", "max_concurrency": 4, "completed": 40, "output_throughput": 700}`

func TestVerdicts(t *testing.T) {
	longer := workload(`"isl":1024`, `"isl":8192`)
	for _, tc := range []struct {
		name          string
		before, after []any
		passed        bool
		want          string
	}{
		{"the same", []any{run(2, 4, 1)}, []any{run(2, 4, 1.001)}, true, "Run-to-run noise is unknown"},
		{"slower", []any{run(2, 4, 1)}, []any{run(2, 4, 1.15)}, false, "1 of 1 point got slower"},
		{"slower within the threshold", []any{run(2, 4, 1)}, []any{run(2, 4, 1.03)}, true, "worse, within the threshold"},
		{"faster", []any{run(2, 4, 1)}, []any{run(2, 4, 0.8)}, true, "better"},
		{
			"slower within the noise", []any{run(2, 4, 0.9), run(2, 4, 1), run(2, 4, 1.1)},
			[]any{run(2, 4, 1), run(2, 4, 1.1), run(2, 4, 1.2)}, true, "More repeats would settle it",
		},
		{
			"topologies are separate points", []any{run(2, 4, 1), run(8, 4, 1)},
			[]any{run(8, 4, 1.2), run(2, 4, 1)}, false, "1 of 2 points got slower",
		},
		{"another topology", []any{run(2, 4, 1)}, []any{run(8, 4, 1)}, false, "Missing from the new results:\n  tp2 conc 4"},
		{"a shape is gone", []any{run(2, 4, 1), run(2, 4, 2, longer)}, []any{run(2, 4, 1)}, false, "results:\n  8k/1k conc 4"},
		{"a point is new", []any{run(2, 4, 1)}, []any{run(2, 4, 1), run(2, 8, 1)}, true, "Only in the new results:\n  conc 8"},
		{"an invalid new repeat", []any{run(2, 4, 1)}, []any{run(2, 4, 1), run(2, 4, 0.5, invalid)}, false, "1.json: interrupted"},
		{"an invalid old repeat", []any{run(2, 4, 1), run(2, 4, 9, invalid)}, []any{run(2, 4, 1.2)}, false, "n=1+1"},
		{
			"provenance is ignored", []any{run(2, 4, 1, label("machine", "a"))},
			[]any{run(2, 4, 1, label("image", "server:2"), label("machine", "b"), func(r *loadgen.Result) { r.Settings.Salt = "x" })},
			true, "image: server:1 → server:2",
		},
		{"a label that names the change", []any{run(2, 4, 1, label("v", "1"))}, []any{run(2, 4, 1, label("v", "2"))}, true, "v: 1 → 2"},
		{
			"a label that names the point", []any{run(2, 4, 1, label("config", "a")), run(2, 4, 2, label("config", "b"))},
			[]any{run(2, 4, 1, label("config", "a")), run(2, 4, 2, label("config", "c"))}, false, "results:\n  b conc 4",
		},
		{"rows within the assumed noise", []any{rowOf(2, 0.010)}, []any{rowOf(2, 0.0107)}, true, "rows do not record failures"},
		{"rows beyond it", []any{rowOf(2, 0.010)}, []any{rowOf(2, 0.013)}, false, "(assumed)"},
		{"a row against a result", []any{rowOf(2, 0.006), rowOf(8, 0.001)}, []any{run(2, 4, 1), run(8, 4, 1)}, false, "tp8 conc 4 (n=1+1)"},
		{"a plain file against a result", []any{unlabelled}, []any{run(2, 4, 1)}, true, "mean_ttft_ms is not in both"},
		{"no guess between two topologies", []any{unlabelled}, []any{run(2, 4, 1), run(8, 4, 1)}, false, "1 point missing"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := mustCompare(t, set(t, tc.before...), set(t, tc.after...), defaults)
			if c.Passed != tc.passed || !strings.Contains(c.Text(), tc.want) {
				t.Errorf("want passed=%v and %q in:\n%s", tc.passed, tc.want, c.Text())
			}
		})
	}
}

func TestUnlikeWorkIsRefusedByName(t *testing.T) {
	for want, change := range map[string]edit{
		"api: completions → chat":                func(r *loadgen.Result) { r.Settings.API = loadgen.Chat },
		"isl: 1024 → 8192":                       workload(`"isl":1024`, `"isl":8192`),
		"range_ratio: 1 → 0.8":                   workload(`"range_ratio":1`, `"range_ratio":0.8`),
		"chat_template: unset → true":            workload(`{`, `{"chat_template":true,`),
		"generator: words/1 → words/2":           workload("words/1", "words/2"),
		"extra_body.top_p: unset → 0.5":          func(r *loadgen.Result) { r.Settings.ExtraBody = json.RawMessage(`{"top_p":0.5}`) },
		"actual output length: 1024.0 → 64.0":    func(r *loadgen.Result) { r.OutputTokens /= 16 },
		"simulated: false → true":                func(r *loadgen.Result) { r.Warnings = []loadgen.Warning{{Code: "simulated"}} },
		"model: acme/model → acme/smaller-model": func(r *loadgen.Result) { r.Settings.Model = "acme/smaller-model" },
	} {
		before, after := set(t, run(2, 4, 1)), set(t, run(2, 4, 1, change))
		if _, err := compare.Paths(before, after, defaults); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
		opts := defaults
		opts.AllowUnlike = true
		if text := mustCompare(t, before, after, opts).Text(); !strings.Contains(text, want) || !strings.Contains(text, "mean TPOT") {
			t.Errorf("when allowed, want figures and %q in:\n%s", want, text)
		}
	}
}

// With one point there is nothing to pool, and the interval is Student's on the logarithms.
func TestOnePointIsATTest(t *testing.T) {
	rows := func(logs ...float64) (files []any) {
		for _, x := range logs {
			files = append(files, rowOf(2, 0.01*math.Exp(x)))
		}
		return files
	}
	c := mustCompare(t, set(t, rows(-0.02, 0, 0.02)...), set(t, rows(0.08, 0.1, 0.12)...), defaults)
	const critical = 3.4954 // of t(4), two-sided, at 0.05 over 2 comparisons
	margin, tpot := critical*0.02*math.Sqrt(2.0/3), c.Points[0].Changes[1]
	got, want := []float64{tpot.Low, tpot.Change, tpot.High}, []float64{math.Expm1(0.1 - margin), math.Expm1(0.1), math.Expm1(0.1 + margin)}
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) || tpot.Basis != "repeats" {
		t.Errorf("got %v from %s, want %v from repeats", got, tpot.Basis, want)
	}
}

func TestIgnoredLabelsMakeRepeats(t *testing.T) {
	runs := set(t, run(2, 4, 1, label("trial", "1")), run(2, 4, 1.01, label("trial", "2")))
	opts := defaults
	opts.IgnoreLabels = []string{"Trial"}
	if c := mustCompare(t, runs, runs, opts); len(c.Points) != 1 || len(c.Points[0].NewFiles) != 2 {
		t.Errorf("want one point with two repeats:\n%s", c.Text())
	}
}

func TestTopologiesCanBeComparedOnRequest(t *testing.T) {
	opts := defaults
	opts.IgnoreLabels = []string{"tp"}
	c := mustCompare(t, set(t, run(2, 64, 1)), set(t, run(8, 64, 1)), opts)
	if !c.Passed || !strings.Contains(c.Text(), "topology: tp2 → tp8") {
		t.Errorf("want a pass that names the change:\n%s", c.Text())
	}
}

func TestMarkdownFitsACommentAndStaysText(t *testing.T) {
	rows := func(tpot float64) string {
		all := make([]string, 1500)
		for i := range all {
			all[i] = strings.Replace(rowOf(i%30+1, tpot), `"conc": 4`, fmt.Sprintf(`"conc": %d, "hw": "<img>|[a](http://b) @c %d"`, i/30+1, i%2), 1)
		}
		return "[" + strings.Join(all, ",") + "]"
	}
	text := mustCompare(t, set(t, rows(0.01)), set(t, rows(0.02)), defaults).Markdown()
	if len(text) > 65536 || !strings.HasPrefix(text, "### Failed: 1500 of 1500 points") || !strings.Contains(text, "… and ") {
		t.Errorf("%d bytes, starting %.200q", len(text), text)
	}
	if want := `| &lt;img&gt;\|\[a\](http\://b) @&#8203;c 0 tp1 conc 1 |`; !strings.Contains(text, want) || strings.Contains(text, "<img") {
		t.Errorf("want %q in %.600q", want, text)
	}
}

func TestEditedTopLevelKeysCount(t *testing.T) {
	original, _ := json.Marshal(run(2, 4, 1))
	for _, tc := range []struct {
		key   string
		value any
		want  string
	}{
		{"mean_tpot_ms", 7, "the new results have the warning edited"},
		{"max_concurrency", 8, "Only in the new results:\n  conc 8"},
		{"model_id", "other", "model: acme/model → other"},
		{"backend", "openai-chat", "api: completions → chat"},
	} {
		var file map[string]any
		if err := json.Unmarshal(original, &file); err != nil {
			t.Fatal(err)
		}
		file[tc.key] = tc.value
		c, err := compare.Paths(set(t, string(original)), set(t, file), defaults)
		said := fmt.Sprint(err)
		if err == nil {
			said = c.Text() + c.Markdown()
		}
		if err == nil && c.Passed || !strings.Contains(said, tc.want) {
			t.Errorf("with another %s, want no pass and %q in:\n%s", tc.key, tc.want, said)
		}
	}
}

func inMemory(runs ...any) (all []*loadgen.Result) {
	for _, r := range runs {
		result, _ := r.(*loadgen.Result)
		all = append(all, result)
	}
	return all
}

func TestResultsInMemoryCompareAsTheirFilesDo(t *testing.T) {
	before, after := []any{run(2, 4, 1), run(2, 4, 1.01), run(8, 4, 1)}, []any{run(8, 4, 1), run(2, 4, 1.3)}
	got, err := compare.Results(inMemory(before...), inMemory(after...), defaults)
	if err != nil {
		t.Fatal(err)
	}
	want := mustCompare(t, set(t, before...), set(t, after...), defaults)
	if got.Passed || got.Text() != want.Text() {
		t.Errorf("got:\n%s\nwant a failure, and:\n%s", got.Text(), want.Text())
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	good := inMemory(run(2, 4, 1))
	for _, tc := range []struct {
		after []*loadgen.Result
		opts  compare.Options
		want  string
	}{
		{nil, defaults, "after must have one result"},
		{[]*loadgen.Result{nil}, defaults, "no nil"},
		{[]*loadgen.Result{{}}, defaults, ""},
		{good, compare.Options{Statistic: "mode"}, "Options.Statistic"},
		{good, compare.Options{Threshold: math.NaN()}, "Options.Threshold"},
		{good, compare.Options{Noise: -1}, "Options.Noise"},
	} {
		c, err := compare.Results(good, tc.after, tc.opts)
		if err == nil && c.Passed || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("error %v, want no pass and %q", err, tc.want)
		}
	}
}

func TestAFarLongerWaitForASlotFailsTheGate(t *testing.T) {
	waiting := func(millis ...int) (runs []any) {
		for i, wait := range millis {
			runs = append(runs, run(2, 4, 1+float64(i)/1000, func(r *loadgen.Result) {
				r.Settings.Rate, r.SlotWait = 0.5, new(metrics.Histogram[time.Duration])
				r.SlotWait.Record(time.Duration(wait) * time.Millisecond)
			}))
		}
		return runs
	}
	for _, tc := range []struct {
		name          string
		before, after []any
		passed        bool
	}{
		{"a new queue", waiting(0), waiting(500), false},
		{"a far longer queue", waiting(1000), waiting(3000), false},
		{"a wait shorter than a TTFT", waiting(0), waiting(30), true},
		{"a somewhat longer queue", waiting(1000), waiting(1800), true},
		{"an old repeat waited as long", waiting(10, 2000), waiting(3000, 2000), true},
		{"a queue that is gone", waiting(3000), waiting(0), true},
	} {
		c := mustCompare(t, set(t, tc.before...), set(t, tc.after...), defaults)
		if c.Passed != tc.passed || strings.Contains(c.Text(), "for a slot") == tc.passed {
			t.Errorf("%s: want passed=%v:\n%s", tc.name, tc.passed, c.Text())
		}
	}
}
