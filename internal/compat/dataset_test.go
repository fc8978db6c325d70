package compat

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func mustDraw(t testing.TB, dataset Dataset, seed uint32, count int) *batch {
	t.Helper()
	drawn, err := dataset.draw(t.Context(), seed, count)
	if err != nil {
		t.Fatal(err)
	}
	return drawn
}

func (b *batch) lengths() (inputs, outputs []int) {
	for _, s := range b.samples {
		inputs, outputs = append(inputs, s.input), append(outputs, s.output)
	}
	return inputs, outputs
}

func (b *batch) texts() []string {
	texts := make([]string, len(b.samples))
	for i, s := range b.samples {
		if texts[i] = strings.Join(s.prompt, ""); !b.ids {
			_ = json.Unmarshal([]byte(`"`+texts[i]+`"`), &texts[i])
		}
	}
	return texts
}

// digest is the start of the SHA-256 of the prompts, joined by newlines.
func (b *batch) digest() string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(strings.Join(b.texts(), "\n"))))
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "dataset.json")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// What the tests in this file expect was recorded from the originals' own code, given the same tokenizer.
func TestRandomDatasetsDrawWhatTheOriginalsDo(t *testing.T) {
	tok := loadTokenizer(t, fixture.Tokenizer(t))
	for want, dataset := range map[string]Dataset{
		"[2946 2609 3000 2852 2989 2737] [97 85 95 97 92 89] 31d89e8a8c92": InferenceXRandom{
			Tokenizer: tok, ISL: 3000, OSL: 100, RangeRatio: 0.8, PrefixLen: 100, ChatTemplate: true,
		},
		"[3768 3288 3376 3696 3218 3514] [117 86 77 90 89 119] 1f13c9a4a21c": VLLMRandom{
			Tokenizer: tok, ISL: 3000, OSL: 100, InputRatio: 0.25, OutputRatio: 0.25, PrefixLen: 100,
		},
	} {
		drawn := mustDraw(t, dataset, 7, 6)
		inputs, outputs := drawn.lengths()
		if got := fmt.Sprint(inputs, outputs) + " " + drawn.digest(); got != want {
			t.Errorf("%T:\ngot  %s\nwant %s", dataset, got, want)
		}
	}
}

const conversations = `[
	{"conversations": [{"from": "human", "value": "aaaa"}, {"from": "gpt", "value": "rrrrr"}]},
	{"conversations": [{"from": "human", "value": "only"}]},
	{"conversations": [{"from": "human", "value": "bb"}, {"from": "gpt", "value": "rrrr"}]},
	{"conversations": [{"from": "gpt", "value": "ccccc"}, {"from": "human", "value": "rrrrrr"}, {"from": "gpt", "value": "x"}]},
	{"conversations": [{"from": "human", "value": "dddddd"}, {"from": "gpt", "value": "r"}]},
	{"conversations": [{"from": "human", "value": "eeeeeee"}, {"from": "gpt", "value": "rrrrrrr"}]}
]`

func TestFileDatasets(t *testing.T) {
	tok, shareGPT := loadTokenizer(t, fixture.Tokenizer(t)), writeFile(t, conversations)
	var custom string
	for i, text := range []string{"a", "b", "c", "d", "e"} {
		custom += fmt.Sprintf(`{"input": {"messages": [{"content": "system"}, {"content": %q}], "max_tokens": %d}}`+"\n", text, i+1)
	}
	for want, dataset := range map[string]Dataset{
		"eeeeeee|aaaa|ccccc|aaaa|eeeeeee [7 5 6 5 7]": VLLMShareGPT{Tokenizer: tok, Path: shareGPT},
		"aaaa|ccccc|dddddd|eeeeeee [2 2 2 2]":         VLLMShareGPT{Tokenizer: tok, Path: shareGPT, OSL: 2, InOrder: true, NoOversample: true},
		"e|a|d|b|c [5 1 4 2 3]":                       TRTLLMCustom{Tokenizer: tok, Path: writeFile(t, custom)},
		"eeeee|aaaa |ddddd|bb bb b|ccccc [3 3 3 3 3]": TRTLLMRandom{Tokenizer: tok, ShareGPT: shareGPT, ISL: 5, OSL: 3},
	} {
		drawn := mustDraw(t, dataset, 7, 5)
		_, outputs := drawn.lengths()
		if got := fmt.Sprintf("%s %v", strings.Join(drawn.texts(), "|"), outputs); got != want {
			t.Errorf("%T:\ngot  %s\nwant %s", dataset, got, want)
		}
	}
}

func TestTRTLLMSendsItsIDsOrTheirText(t *testing.T) {
	tok := loadTokenizer(t, fixture.Tokenizer(t))
	random := TRTLLMRandom{Tokenizer: tok, ISL: 6000, OSL: 10, RangeRatio: 0.5, PrefixLen: 50}
	texts := mustDraw(t, random, 1, 8).texts()
	random.SendIDs = true
	drawn := mustDraw(t, random, 1, 8)
	for i, list := range drawn.texts() {
		var ids []int
		if err := json.Unmarshal([]byte("["+list+"]"), &ids); err != nil {
			t.Fatal(err)
		}
		if len(ids) != drawn.samples[i].input || len(ids) < 3050 || len(ids) > 9050 || tok.Decode(ids) != texts[i] {
			t.Errorf("prompt %d has %d ids for %d tokens, or other text", i, len(ids), drawn.samples[i].input)
		}
	}
}

func TestArrivalsAreTheOriginals(t *testing.T) {
	drawn := mustDraw(t, InferenceXRandom{Tokenizer: loadTokenizer(t, fixture.Tokenizer(t)), ISL: 10, OSL: 10, RangeRatio: 0.8}, 7, 3)
	three, seed := &batch{samples: drawn.samples}, loadgen.Config{Seed: 7}
	for _, c := range []struct {
		benchmark Benchmark
		drawn     *batch
		want      string
	}{
		{Benchmark{Client: InferenceX, Rate: 10, Burstiness: 0.5}, drawn, "0.0000 0.0010 0.0510"},
		{Benchmark{Client: VLLM, Rate: 10, Burstiness: 1, Config: seed}, three, "0.0110 0.2202 0.3000"},
		{Benchmark{Client: VLLM, Ramp: Ramp{"exponential", 1, 100}, Burstiness: math.Inf(1)}, three, "1.0000 1.1000 1.1100"},
		{Benchmark{Client: VLLM, Ramp: Ramp{"linear", 2, 8}, Burstiness: math.Inf(1)}, three, "0.5000 0.7000 0.8250"},
	} {
		due := c.benchmark.arrivals(c.drawn)
		if got := fmt.Sprintf("%.4f %.4f %.4f", due[0].Seconds(), due[1].Seconds(), due[2].Seconds()); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestSaltChangesEveryOpeningAndNoLength(t *testing.T) {
	random := InferenceXRandom{Tokenizer: loadTokenizer(t, fixture.Tokenizer(t)), ISL: 200, OSL: 20, RangeRatio: 0.8}
	dryRun := func(salt string) (openings []string, lengths [][2]int) {
		for req, err := range loadgen.Requests(t.Context(), loadgen.Config{Workload: random, Requests: 300, Salt: salt}) {
			if err != nil {
				t.Fatal(err)
			}
			openings, lengths = append(openings, req.RawPrompt.String()[:40]), append(lengths, [2]int{req.InputTokens, req.OutputTokens})
		}
		return openings, lengths
	}
	plain, want := dryRun("a")
	if again, _ := dryRun("b"); !slices.Equal(again, plain) {
		t.Error("the salt changed prompts that are not salted")
	}
	random.Salted = true
	first, got := dryRun("a")
	second, _ := dryRun("b")
	if distinct := slices.Compact(slices.Sorted(slices.Values(append(first, second...)))); len(distinct) != 600 {
		t.Errorf("%d of 600 openings are distinct", len(distinct))
	}
	// A prompt that ends within a three-byte character never settles, and stays up to two tokens off.
	if !slices.EqualFunc(got, want, func(a, b [2]int) bool { return max(a[0]-b[0], b[0]-a[0]) <= 2 && a[1] == b[1] }) {
		t.Errorf("the salt changed lengths:\n%v\n%v", got, want)
	}
}

func TestLongPromptsShareTheirMemory(t *testing.T) {
	drawn := mustDraw(t, InferenceXRandom{Tokenizer: loadTokenizer(t, fixture.Tokenizer(t)), ISL: 8192, OSL: 1, RangeRatio: 0.8}, 0, 500)
	pages, total := map[uintptr]bool{}, 0
	const page = 64
	for _, s := range drawn.samples {
		for _, piece := range s.prompt {
			start := uintptr(unsafe.Pointer(unsafe.StringData(piece)))
			for at := start; at < start+uintptr(len(piece)); at += page {
				pages[at/page] = true
			}
			total += len(piece)
		}
	}
	if held := len(pages) * page; held > total/10 {
		t.Errorf("%d bytes of prompts take %d of memory", total, held)
	}
}
