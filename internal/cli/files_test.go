package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/sim"
)

func runLine(t *testing.T, line string) (status int, stderr string) {
	t.Helper()
	var text strings.Builder
	status = execute(t.Context(), strings.Fields(line), io.Discard, &text)
	return status, text.String()
}

// enterInputs makes a folder with every kind of input, and makes it the current one.
func enterInputs(t *testing.T) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	vocabulary := fixture.Tokenizer(t)
	if filepath.Ext(vocabulary) != ".json" {
		vocabulary = filepath.Join(vocabulary, "tokenizer.json")
	}
	tokens, err := os.ReadFile(vocabulary)
	check(err)
	secure, err := sim.Start(sim.Options{TLS: true})
	check(err)
	secure.Close()

	t.Setenv("HF_HUB_OFFLINE", "1")
	t.Chdir(t.TempDir())
	const (
		prompt = `{"prompt": "one two three"}`
		row    = `{"timestamp": 0, "input_length": 8, "output_length": 2, "hash_ids": [1]}`
	)
	for path, content := range map[string]string{
		"d.jsonl": prompt, "d.shard-0-of-2.jsonl": prompt, "d.invalid": prompt, "in/shard-0-of-2.json": prompt,
		"in/search.json": prompt, "in/dataset_conc1.json": prompt, "in/report.html": "config: {}",
		"traces/t.jsonl": row, "art/profile_export.jsonl": row, "chat.jinja": "{{ messages }}",
		"tok/tokenizer.json": string(tokens), "tok/tokenizer_config.json": "{}", "ca.pem": string(secure.CertPEM),
		"saved/deep/r.json": "{}",
	} {
		check(os.MkdirAll(filepath.Dir(path), 0o755))
		check(os.WriteFile(path, []byte(content), 0o644))
	}
	check(os.Link("d.jsonl", "hard"))
	for link, target := range map[string]string{
		"soft": "d.jsonl", "down": "saved/deep", "dangling": "new.json", "r.csv": "saved/deep/r.json",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Skip("this system allows no symbolic links:", err)
		}
	}
}

func TestNoCommandWritesOverAnInput(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	enterInputs(t)
	here, _ := os.Getwd()
	const (
		save   = " --base-url URL --model tok --save-result --result-filename "
		aiperf = "compat aiperf profile --scenario inferencex-agentx-mvp --url URL "
	)
	for _, c := range []struct{ line, file, names string }{
		{"run --url URL --dataset d.jsonl --records d.jsonl", "d.jsonl", "--records --dataset"},
		{"run --url URL --dataset d.jsonl --out HERE/d.jsonl", "d.jsonl", "--out --dataset"},
		{"run --url URL --dataset d.jsonl --records hard", "d.jsonl", "--records --dataset"},
		{"run --url URL --dataset d.jsonl --out soft", "d.jsonl", "--out --dataset"},
		{"run --url URL --dataset soft --out d.jsonl", "d.jsonl", "--out --dataset"},
		{"run --url URL --dataset d.jsonl --records down/../../d.jsonl", "d.jsonl", "--records --dataset"},
		{"run --url URL --dataset d.jsonl --records absent/../d.jsonl", "d.jsonl", "--records --dataset"},
		{"run --url URL --dataset d.shard-0-of-2.jsonl --shard 0/2 --out o --records d.jsonl", "d.shard-0-of-2.jsonl", "--records --dataset"},
		{"run --url URL --dataset in/shard-0-of-2.json --shard 0/2 --out in", "in/shard-0-of-2.json", "--out --dataset"},
		{"run --url URL --tokenizer tok --out tok/tokenizer.json", "tok/tokenizer.json", "--out --tokenizer"},
		{"run --url URL --tokenizer tok/tokenizer.json --out tok/tokenizer_config.json", "tok/tokenizer_config.json", "--out --tokenizer"},
		{"run --url URL --model tok --records tok/tokenizer.json", "tok/tokenizer.json", "--records --model"},
		{"run --url URL --chat-template-file chat.jinja --out chat.jinja", "chat.jinja", "--out --chat-template-file"},
		{"run --url URL --ca-cert ca.pem --records ca.pem", "ca.pem", "--records --ca-cert"},
		{"run --url URL --out new.json --records ./new.json", "new.json", "--out --records"},
		{"run --url URL --out new.json --records dangling", "new.json", "--out --records"},
		{"run --url URL --out down/new.json --records saved/deep/new.json", "down/new.json", "--out --records"},
		{"replay traces/t.jsonl --url URL --out traces/t.jsonl", "traces/t.jsonl", "--out argument"},
		{"replay traces --url URL --records traces/t.jsonl", "traces/t.jsonl", "--records argument"},
		{"report saved --out r.csv", "saved/deep/r.json", "--out argument"},
		{"report in/report.html --out in/report.html", "in/report.html", "--out argument"},
		{"sweep --url URL --concurrency 1 --dataset in/dataset_conc1.json --out-dir in", "in/dataset_conc1.json", "--out-dir --dataset"},
		{"sweep in/report.html --url URL --out-dir in", "in/report.html", "--out-dir argument"},
		{"search --url URL --slo p99_ttft<1s --dataset in/search.json --out-dir in", "in/search.json", "--out-dir --dataset"},
		{"sim --port 0 --tokenizer tok --tls tok/tokenizer.json", "tok/tokenizer.json", "--tls --tokenizer"},
		{"compat vllm --dataset-name sharegpt --dataset-path d.jsonl" + save + "hard", "d.jsonl", "--result-filename --dataset-path"},
		{"compat trtllm --dataset-name trtllm_custom --dataset-path d.invalid" + save + "d", "d.invalid", "--result-filename --dataset-path"},
		{"compat inferencex --dataset-name random --result-dir tok" + save + "tokenizer.json", "tok/tokenizer.json", "--result-filename --model"},
		{aiperf + "--input-file art --output-artifact-dir art", "art/profile_export.jsonl", "--output-artifact-dir --input-file"},
	} {
		before, _ := os.ReadFile(c.file)
		status, stderr := runLine(t, strings.NewReplacer("URL", server.URL, "HERE", here).Replace(c.line))
		after, _ := os.ReadFile(c.file)
		output, other, _ := strings.Cut(c.names, " ")
		if status != exitUsage || !strings.Contains(stderr, output+" ") || !strings.Contains(stderr, other) {
			t.Errorf("%s: status %d, want 2 and a message that names %s:\n%s", c.line, status, c.names, stderr)
		}
		if string(before) != string(after) || requests.Swap(0) > 0 {
			t.Errorf("%s: changed %s, or reached the server", c.line, c.file)
		}
	}
}

func TestACommandThatWritesBesideItsInputsRunsTwice(t *testing.T) {
	enterInputs(t)
	for _, line := range []string{
		"run --sim --requests 1 --osl 2 --dataset d.jsonl --tokenizer tok --out tok/r.json --records tok/r.jsonl",
		"run --sim --requests 1 --osl 2 --isl 8 --out twice/r.json --records " + os.DevNull,
		"report twice --out twice/report.html",
	} {
		for range 2 {
			if status, stderr := runLine(t, line); status != exitOK {
				t.Errorf("%s: status %d:\n%s", line, status, stderr)
			}
		}
	}
}
