package sweep

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/replay"
	"github.com/goloadgen/go-loadgen/loadgen/traffic"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func TestResumeKnowsATokenizerByItsVocabulary(t *testing.T) {
	b := newBench(t)
	original, err := os.ReadFile(filepath.Join(fixture.Tokenizer(t), "tokenizer.json"))
	if err != nil {
		t.Fatal(err)
	}
	gridWith := func(content []byte) Config {
		path := filepath.Join(t.TempDir(), "tokenizer.json")
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
		tok, err := tokenizer.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		b.cfg.Workload = loadgen.Synthetic{ISL: 32, OSL: 3, Tokenizer: tok}
		return b.grid(1)
	}
	b.mustRun(gridWith(original), 1)
	b.mustRun(gridWith(original))
	other := bytes.ReplaceAll(original, []byte("endoftext"), []byte("end"))
	if _, err := b.run(gridWith(other)); err == nil || !strings.Contains(err.Error(), "workload.vocabulary") {
		t.Errorf("got %v", err)
	}
}

func TestDatasetsAndReplaysResumeByTheirContent(t *testing.T) {
	const row = `{"prompt":"%[1]d","output_tokens":2,"timestamp":0,"input_length":%[1]d,"output_length":2,"hash_ids":[1]}`
	for difference, use := range map[string]func(b *bench, path string){
		"workload.dataset": func(b *bench, path string) { b.cfg.Workload = loadgen.Dataset{Path: path} },
		"workload.digest": func(b *bench, path string) {
			recording, err := replay.Load(b.Context(), replay.Source{Path: path})
			if err != nil {
				b.Fatal(err)
			}
			b.cfg = recording.Configure(b.cfg, replay.Options{})
		},
	} {
		b := newBench(t)
		gridWith := func(length int) Config {
			path := filepath.Join(t.TempDir(), "rows.jsonl")
			if err := os.WriteFile(path, fmt.Appendf(nil, row, length), 0o644); err != nil {
				t.Fatal(err)
			}
			use(b, path)
			return b.grid(1, 2)
		}
		b.mustRun(gridWith(64), 1, 2)
		b.mustRun(gridWith(64))
		if _, err := b.run(gridWith(65)); err == nil || !strings.Contains(err.Error(), difference) {
			t.Errorf("got %v, want %s", err, difference)
		}
	}
}

func TestEachFieldOfAClassIdentifiesAMix(t *testing.T) {
	changed := reflect.ValueOf(traffic.Class{
		Name: "a", Share: 2, API: loadgen.Chat, Model: "m", NoStream: new(false), AllowEOS: new(false), MaxTokensField: "n", SLO: "mean_ttft<1s",
		Header: http.Header{"A": {"1"}}, ExtraBody: map[string]any{"top_k": 1}, ISL: traffic.Fixed(2), OSL: traffic.Fixed(2),
		Turns: traffic.Fixed(2), Think: traffic.Fixed(time.Second), SystemLen: 2, Prompts: loadgen.Synthetic{Prefixes: 2},
		Dataset: fixture.Save(t, t.TempDir(), "rows.jsonl", `{"prompt":"a"}`),
	})
	identity := func(class traffic.Class) map[string]any {
		identity, err := digests{datasets: map[string]string{}}.identity(t.Context(), traffic.Mix{class})
		if err != nil {
			t.Fatal(err)
		}
		return identity
	}
	for _, field := range reflect.VisibleFields(changed.Type()) {
		if !field.IsExported() {
			continue
		}
		var class traffic.Class
		reflect.ValueOf(&class).Elem().FieldByIndex(field.Index).Set(changed.FieldByIndex(field.Index))
		if reflect.DeepEqual(identity(class), identity(traffic.Class{})) {
			t.Errorf("a sweep would resume with another %s", field.Name)
		}
	}
}

func TestPointsThatSentARecordedAnswerResumeWithAWarning(t *testing.T) {
	const question, answer = `{"role":"user","content":"Why?"}`, `,{"role":"assistant","content":"Because."}`
	for rest, want := range map[string]int{"": 0, answer: 1} {
		b := newBench(t)
		b.cfg.API = loadgen.Chat
		b.cfg.Workload = loadgen.Dataset{Path: fixture.Save(t, t.TempDir(), "rows.jsonl", `{"messages":[`+question+rest+`]}`), OSL: 2}
		b.tamper = func(res *loadgen.Result) error { // the first release's digest was of all the messages
			sent := strings.NewReplacer(`"role"`, `"Role"`, `"content"`, `"Content"`).Replace(question + rest)
			digest := sha256.Sum256([]byte(`["",null,[` + sent + "],0,0,false]\n"))
			res.Settings.Workload = fmt.Appendf(nil, `{"generator":"dataset/1","sha256":"%x","chat_template":true}`, digest)
			return nil
		}
		b.mustRun(b.grid(1, 2), 1, 2)

		var log string
		b.tamper, b.opts.Log = nil, func(line string) { log += line }
		b.mustRun(b.grid(1, 2, 3), 3)
		if strings.Count(log, "such as dataset_conc1, are not the work") != want {
			t.Errorf("want %d warnings in %q", want, log)
		}
	}
}
