package tokenizer_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func load(t testing.TB, path string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// A fileSet maps names to contents.
type fileSet map[string]string

// write puts the files in a new folder.
func (f fileSet) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range f {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func unmarshal[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func marshal(t testing.TB, value any) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// override returns the JSON object base with some members replaced.
func override(t testing.TB, base, members string) string {
	t.Helper()
	object := unmarshal[map[string]json.RawMessage](t, base)
	maps.Copy(object, unmarshal[map[string]json.RawMessage](t, "{"+members+"}"))
	return marshal(t, object)
}

// byteLevel returns the fixture's tokenizer.json, with some members replaced.
func byteLevel(t testing.TB, members string) string {
	t.Helper()
	return override(t, readFile(t, filepath.Join(fixture.Tokenizer(t), "tokenizer.json")), members)
}

var (
	// letterTokens is the vocabulary of letters. The 256 <0xNN> tokens follow it.
	letterTokens = strings.Fields("<unk> <s> </s> ▁ a b c é > - ▁a ab ▁ab bc aa ▁▁ >▁ -- a- -b ▁c cab")
	letterMerges = []string{"▁ a", "b c", "a b", "▁a b", "a a", "> ▁", "▁ ▁", "- -", "a -", "- b", "▁ c"}
)

// letters returns a tokenizer.json in the style of SentencePiece, with some members of it and of
// its model replaced. It has no normalizer, pre-tokenizer or decoder unless members give one.
func letters(t testing.TB, members, modelMembers string) string {
	t.Helper()
	vocab := map[string]int{}
	for _, token := range letterTokens {
		vocab[token] = len(vocab)
	}
	for b := range 256 {
		vocab[fmt.Sprintf("<0x%02X>", b)] = len(vocab)
	}
	model := marshal(t, map[string]any{
		"type": "BPE", "vocab": vocab, "merges": letterMerges, "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true,
	})
	return override(t, `{"model":`+override(t, model, modelMembers)+`}`, members)
}

// added returns the member added_tokens. A token is its content and its flags, joined by commas.
func added(t testing.TB, tokens ...string) string {
	t.Helper()
	var list []map[string]any
	for _, token := range tokens {
		parts := strings.Split(token, ",")
		entry := map[string]any{"id": 0, "content": parts[0]}
		for _, flag := range []string{"single_word", "lstrip", "rstrip", "normalized", "special"} {
			entry[flag] = slices.Contains(parts[1:], flag)
		}
		list = append(list, entry)
	}
	return `"added_tokens":` + marshal(t, list)
}

// Members of tokenizer.json as real models have them.
const (
	replaceSpace    = `{"type":"Replace","pattern":{"String":" "},"content":"▁"}`
	llamaNormalizer = `"normalizer":{"type":"Sequence","normalizers":[{"type":"Prepend","prepend":"▁"},` + replaceSpace + `]}`
	llamaDecoder    = `"decoder":{"type":"Sequence","decoders":[{"type":"Replace","pattern":{"String":"▁"},"content":" "},
		{"type":"ByteFallback"},{"type":"Fuse"},{"type":"Strip","content":" ","start":1,"stop":0}]}`
	bosAndEOS = `"post_processor":{"type":"Sequence","processors":[
		{"type":"ByteLevel","add_prefix_space":true,"trim_offsets":false,"use_regex":true},
		{"type":"TemplateProcessing","pair":[],"single":[{"SpecialToken":{"id":"<s>","type_id":0}},
			{"Sequence":{"id":"A","type_id":0}},{"SpecialToken":{"id":"</s>","type_id":0}}],
		"special_tokens":{"<s>":{"id":"<s>","ids":[1],"tokens":["<s>"]},"</s>":{"id":"</s>","ids":[2],"tokens":["</s>"]}}}]}`
)

func split(t testing.TB, regex, behavior string, invert bool) string {
	t.Helper()
	return fmt.Sprintf(`"pre_tokenizer":{"type":"Split","pattern":{"Regex":%s},"behavior":%q,"invert":%t}`, marshal(t, regex), behavior, invert)
}

func metaspace(scheme string, split bool) string {
	step := fmt.Sprintf(`{"type":"Metaspace","replacement":"▁","prepend_scheme":%q,"split":%t}`, scheme, split)
	return `"pre_tokenizer":` + step + `,"decoder":` + step
}
