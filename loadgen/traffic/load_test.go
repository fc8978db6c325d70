package traffic_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
)

func load(t testing.TB, text string) traffic.File {
	t.Helper()
	file, err := traffic.Load(fixture.Save(t, t.TempDir(), "traffic.yaml", text), traffic.Class{})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

const printed = `burstiness: 0.5
classes:
  rag:
    share: 30
    model: my-adapter
    isl: uniform(8192, 32768)
    osl: 256
    header:
      - 'X-Priority: low'
    extra-body:
      top_k: 1
  chat:
    share: 70
    api: chat
    system-len: 1500
    turns: uniform(1, 6)
    think: 5s
    slo: p99_ttft<=2s,p99_tpot<=50ms
stages:
  - {name: climb, duration: 2m0s, rate: 0, to: 40}
  - {duration: 30s, concurrency: 1024}
`

func TestSpellingsOfAFileMeanTheSame(t *testing.T) {
	for name, text := range map[string]string{
		"as printed":   printed,
		"from Windows": "\ufeff" + strings.ReplaceAll(printed, "\n", "\r\n"),
		"from a page":  strings.ReplaceAll(printed, " ", "\u00a0"),
		"as typed": `---
Classes:
  rag: {Share: 30%, model: my-adapter, ISL: "Uniform(8K,32K)", --osl: "256", header: {x-priority: low}, extra_body: '{"top_k": 1}'}
  chat:
    <<: &shared {api: Chat, system_len: 1500}
    share: 70.0
    turns: uniform( 1, 6 )
    think: 5
    slo: [p99_ttft<=2s, p99_tpot<=50ms]
stages:
- {name: climb, duration: 120, rate: 0, to: 40}
- duration: 30 s
  concurrency: 1k
burstiness: .5
---
`,
	} {
		if got := load(t, text).String(); got != printed {
			t.Errorf("%s gave\n%s", name, got)
		}
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	const class, stage = "classes:\n  a:\n    ", "stages:\n  - "
	var many strings.Builder
	for i := range 65 {
		fmt.Fprintf(&many, "  c%d:\n", i)
	}
	for text, want := range map[string]string{
		"# nothing\n":                               "no classes and no stages",
		class + "weight: 3":                         `unknown key "weight": give one of `,
		"clases:\n  a:\n":                           `line 1: unknown key "clases"; the nearest is classes`,
		"just words":                                "line 1: a traffic file has classes and stages",
		"classes:\n\ta:\n":                          "line 2",
		"classes: [a, b]":                           "line 1: classes: give each class under its name",
		"classes:\n" + many.String():                "there are 65, and the limit is 64",
		"classes:\n  a:\n  a:\n":                    `line 3: "a" is given twice`,
		"classes:\n  a: {isl: uniform(1, 2)}":       "line 2: isl: between { and } a comma ends a value",
		"classes:\n  a: {share: 1}\n  b:\n":         `line 3: class "b": give every class a share`,
		"classes: &c\n  a: {<<: *c}\n":              "line 2",
		class + "osl: 1\n    system-lem: 5":         `line 4: unknown key "system-lem"; the nearest is system-len`,
		class + "isl: 1\n    ISL: 2":                `line 4: "isl" is given twice`,
		class + "max-error-rate: 1":                 "line 3: max-error-rate is for the whole run",
		class + "rate: 5":                           "rate is for the whole run",
		class + "isl:":                              "line 3: isl: give one value",
		class + "isl: uniform(9, 2)":                "line 3: isl: min must not be above max",
		class + "api: chats":                        `line 3: api: unknown API "chats"; the nearest is chat`,
		class + "share: -1":                         "line 3: share:",
		class + "slo: p99_tft<1s":                   "line 3: slo:",
		class + "think: 1s":                         `line 2: class "a": a think time is the pause between turns`,
		class + "header: [sk-secret]":               "line 3: header: give names and values",
		class + "extra-body: 7":                     "line 3: extra-body: give names and values",
		class + "dataset: missing.jsonl":            "line 3: dataset:",
		class + "dataset: traffic.yaml\n    isl: 5": "isl shapes generated prompts",
		class + "isl: 1\n---\nstages: []":           "more follows",
		stage + "{rate: 1}":                         "line 2: stage 1: give it a duration",
		stage + "{duration: 1s}":                    "either a rate or a concurrency",
		stage + "{duration: 1s, rte: 1}":            "the nearest is rate",
		stage + "{duration: 1s, rate: 1,5}":         `line 2`,
		"stages:\n" + strings.Repeat("- {duration: 1, rate: 1}\n", 257): "the limit is 256",
	} {
		_, err := traffic.Load(fixture.Save(t, t.TempDir(), "traffic.yaml", text), traffic.Class{})
		wantError(t, err, want)
	}
}

func TestClassesStartFromTheDefaults(t *testing.T) {
	dir := t.TempDir()
	prompts := fixture.Save(t, dir, "prompts.jsonl", `{"prompt": "hello"}`)
	path := fixture.Save(t, dir, "traffic.yaml", "classes:\n  own: {isl: 9, header: 'b: 2'}\n  bare:\n  saved: {dataset: prompts.jsonl}\n")
	file, err := traffic.Load(path, traffic.Class{Prompts: loadgen.Synthetic{ISL: 5, OSL: 7}, Header: http.Header{"A": {"1"}}})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []loadgen.Workload{
		loadgen.Synthetic{ISL: 9, OSL: 7}, loadgen.Synthetic{ISL: 5, OSL: 7}, loadgen.Dataset{Path: prompts, OSL: 7},
	} {
		var cfg loadgen.Config
		class := file.Classes[i]
		class.Name, class.Header = "", nil // so that a plain workload can stand for it
		if err := (traffic.File{Classes: traffic.Mix{class}}).Apply(&cfg); err != nil || !reflect.DeepEqual(cfg.Workload, want) {
			t.Errorf("class %d is %+v, want %+v; error: %v", i, cfg.Workload, want, err)
		}
	}
	if own, bare := file.Classes[0].Header, file.Classes[1].Header; len(own) != 2 || len(bare) != 1 {
		t.Errorf("the headers are %v and %v", own, bare)
	}
}

func TestAClassHasItsOwnTokenizer(t *testing.T) {
	dir := fixture.Tokenizer(t)
	file, err := traffic.Load(fixture.Save(t, dir, "traffic.yaml", "classes:\n  a: {tokenizer: ., chat-template: yes, isl: 50}"), traffic.Class{})
	if err != nil {
		t.Fatal(err)
	}
	if got := requests(t, loadgen.Config{Workload: file.Classes, Requests: 1})[0].Prompt.String(); !strings.HasPrefix(got, "<|im_start|>") {
		t.Errorf("got %q", got)
	}
}

func TestTheExampleFilesRun(t *testing.T) {
	paths, _ := filepath.Glob("../../examples/traffic/*.yaml")
	if len(paths) < 3 {
		t.Fatalf("found only %v", paths)
	}
	for _, path := range paths {
		file, err := traffic.Load(path, traffic.Class{})
		if err != nil {
			t.Fatal(err)
		}
		cfg := loadgen.Config{Requests: 20}
		if err := file.Apply(&cfg); err != nil {
			t.Fatal(err)
		}
		if sent := requests(t, cfg); len(sent) <= 20 || len(cfg.Stages) == 0 {
			t.Errorf("%s has %d stages, and sends %d requests in 20 sessions", path, len(cfg.Stages), len(sent))
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(printed)
	f.Add("classes:\n  a: &a {isl: 5, temperature: 1}\n  b: {<<: *a, header: {a: b}}\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "/") {
			return // it could name any file on this machine
		}
		if file, err := traffic.Load(fixture.Save(t, dir, "traffic.yaml", text), traffic.Class{}); err == nil && file.String() == "" {
			t.Errorf("%q prints as nothing", text)
		}
	})
}
