//go:build integration

package tokenizer_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/files"
	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

var (
	textCount = flag.Int("texts", 2000, "generated texts, and runs of ids, to compare with Python for each tokenizer")
	seed      = flag.Uint64("seed", 1, "seed of the generated texts")
	allChars  = flag.Bool("all-characters", false, "also compare every code point")
	ownFolder = flag.String("tokenizer", "", "compare the tokenizer in this folder, in place of the usual ones")
)

// A question and an answer are what testdata/reference.py reads and writes.
type question struct {
	Folder string   `json:"folder"`
	Texts  []string `json:"texts"`
	Runs   [][]int  `json:"runs"`
	Timed  bool     `json:"timed"`
}

type answer struct {
	Sizes                      [2]int
	Encoded                    [][]int
	Decoded                    []string
	LoadSeconds, EncodeSeconds float64
}

func askPython(t testing.TB, q question) answer {
	t.Helper()
	python := exec.CommandContext(t.Context(), fixture.Python(t), filepath.Join("testdata", "reference.py"))
	var stderr strings.Builder
	python.Stdin, python.Stderr = strings.NewReader(marshal(t, q)), &stderr
	out, err := python.Output()
	if err != nil {
		t.Fatalf("reference.py: %v\n%s", err, &stderr)
	}
	return unmarshal[answer](t, string(out))
}

// unzipped copies a family's tokenizer to a folder that Python can load.
func unzipped(t testing.TB, name string) string {
	t.Helper()
	dir := fixture.Shared(t, "data", "tokenizers", name)
	copied := fileSet{"tokenizer_config.json": readFile(t, filepath.Join(dir, "tokenizer_config.json"))}
	zipped, _ := filepath.Glob(filepath.Join(dir, "*.gz"))
	for _, path := range zipped {
		data, err := files.Read(path, 1<<30)
		if err != nil {
			t.Fatal(err)
		}
		copied[strings.TrimSuffix(filepath.Base(path), ".gz")] = string(data)
	}
	return copied.write(t)
}

func compareWithPython(t *testing.T, tok *tokenizer.Tokenizer, folder string, count int) {
	g := generator{rand.New(rand.NewPCG(*seed, 0)), tok.Len(), tok.Decode}
	q := question{Folder: folder}
	for range count {
		q.Texts, q.Runs = append(q.Texts, g.text()), append(q.Runs, g.run())
	}
	if *allChars {
		q.Texts = append(q.Texts, everyCharacter()...)
	}
	want, failures := askPython(t, q), 0
	fail := func(format string, args ...any) {
		t.Errorf(format, args...)
		if failures++; failures == 3 {
			t.FailNow()
		}
	}
	if got := [2]int{tok.VocabSize(), tok.Len()}; got != want.Sizes {
		fail("VocabSize and Len are %v, want %v", got, want.Sizes)
	}
	for i, text := range q.Texts {
		if got, want := tok.EncodeSpecial(text), want.Encoded[i]; !slices.Equal(got, want) {
			same := 0
			for same < min(len(got), len(want)) && got[same] == want[same] {
				same++
			}
			got, want = got[same:min(same+8, len(got))], want[same:min(same+8, len(want))]
			fail("EncodeSpecial(%+.100q), from token %d:\n got %v %+q\nwant %v %+q", text, same, got, tok.Decode(got), want, tok.Decode(want))
		}
	}
	for i, run := range q.Runs {
		if got := tok.Decode(run); got != want.Decoded[i] {
			fail("Decode(%v)\n got %+q\nwant %+q", run, got, want.Decoded[i])
		}
	}
}

func TestIntegrationFamiliesMatchPython(t *testing.T) {
	if *ownFolder != "" {
		compareWithPython(t, load(t, *ownFolder), *ownFolder, *textCount)
		return
	}
	for _, name := range families {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compareWithPython(t, family(t, name), unzipped(t, name), *textCount)
		})
	}
}

// Small vocabularies cover the steps and options that none of the families has.
func TestIntegrationPipelinesMatchPython(t *testing.T) {
	flagged := added(t, "<s>,special", "<w>,single_word", "<l>,lstrip", "<r>,rstrip", "<n>,normalized", "</s>,lstrip,rstrip",
		"e\u0301,normalized", "cab,single_word,normalized", "\n\n", "<|im_", "<|im_end|>,special")
	pipelines := map[string]string{
		"gpt2":         byteLevel(t, ``),
		"llama3":       byteLevel(t, bosAndEOS),
		"prefix space": byteLevel(t, flagged+`,"pre_tokenizer":{"type":"ByteLevel","add_prefix_space":true,"trim_offsets":true}`),
		"llama2":       letters(t, strings.Join([]string{flagged, llamaNormalizer, llamaDecoder, bosAndEOS}, ","), ``),
		"gemma": letters(t, flagged+`,`+llamaDecoder+`,"normalizer":`+replaceSpace+
			`,"pre_tokenizer":{"type":"Split","pattern":{"String":" "},"behavior":"MergedWithPrevious","invert":false}`, ``),
		"fused unknown": letters(t, llamaNormalizer, `"byte_fallback":false`),
		"unknown":       letters(t, llamaNormalizer, `"byte_fallback":false,"fuse_unk":false`),
		"no unknown":    letters(t, llamaNormalizer, `"byte_fallback":false,"unk_token":null`),
		"ignore merges": letters(t, split(t, `[a-c]+`, "Isolated", false), `"ignore_merges":true`),
		"replace regex": letters(t, `"normalizer":{"type":"Replace","pattern":{"Regex":" {2,}|\\s+$"},"content":"-"}`, ``),
		"possessive":    letters(t, split(t, `'(?i:[sdmt]|ll)|[^\r\n\p{L}\p{N}]?+\p{L}++| ?[^\s\d]*+a|\D+?(?=b)`, "Removed", true), ``),
	}
	for _, form := range []string{"NFC", "NFD", "NFKC", "NFKD"} {
		pipelines[form] = byteLevel(t, fmt.Sprintf(`%s,"normalizer":{"type":%q}`, flagged, form))
	}
	for _, flag := range []bool{false, true} {
		pipelines[fmt.Sprint("digits ", flag)] = byteLevel(t, fmt.Sprintf(`"pre_tokenizer":{"type":"Sequence","pretokenizers":[
			{"type":"Digits","individual_digits":%t},{"type":"ByteLevel","add_prefix_space":true,"trim_offsets":true}]}`, flag))
		for _, scheme := range []string{"always", "first", "never"} {
			pipelines[fmt.Sprint("metaspace ", scheme, " ", flag)] = letters(t, flagged+","+metaspace(scheme, flag), ``)
		}
		for _, behavior := range []string{"Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"} {
			pipelines[fmt.Sprint(behavior, " ", flag)] = letters(t, split(t, `[-a]`, behavior, flag), ``)
		}
	}
	for name, pipeline := range pipelines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := fileSet{"tokenizer.json": pipeline}.write(t)
			compareWithPython(t, load(t, dir), dir, *textCount/4)
		})
	}
}
