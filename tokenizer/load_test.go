package tokenizer_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

const kimiConfig = `{"tokenizer_class":"TikTokenTokenizer","bos_token":"[BOS]","added_tokens_decoder":{"260":{"content":"[BOS]"}}}`

// ranks returns a tiktoken.model of the 256 bytes and four more tokens.
func ranks() string {
	var tokens []string
	for b := range 256 {
		tokens = append(tokens, string([]byte{byte(b)}))
	}
	var lines strings.Builder
	for rank, token := range append(tokens, "bc", "ab", "abc", "aa") {
		fmt.Fprintln(&lines, base64.StdEncoding.EncodeToString([]byte(token)), rank)
	}
	return lines.String()
}

func TestLoadTakesFilesAsPeopleKeepThem(t *testing.T) {
	pipeline := letters(t, ``, ``)
	for _, tc := range []struct {
		name, path string
		files      fileSet
	}{
		{"folder", "", fileSet{"tokenizer.json": pipeline}},
		{"gzipped", "", fileSet{"tokenizer.json.gz": fixture.Gzip(pipeline), "tokenizer_config.json.gz": fixture.Gzip("{}")}},
		{"any name", "mine.bin", fileSet{"mine.bin": fixture.Gzip(pipeline)}},
		{"byte order mark", "", fileSet{"tokenizer.json": "\uFEFF\r\n" + pipeline}},
		{"no model type", "", fileSet{"tokenizer.json": letters(t, ``, `"type":null`)}},
		{"tiktoken", "", fileSet{"tiktoken.model": ranks(), "tokenizer_config.json": kimiConfig}},
		{"tiktoken with CRLF", "k", fileSet{"k": strings.ReplaceAll(ranks(), "\n", "\r\n\r\n"), "tokenizer_config.json": kimiConfig}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tok := load(t, filepath.Join(tc.files.write(t), tc.path))
			if got := pieces(tok, tok.Encode("bcab")); got != "bc|ab" {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestTiktoken(t *testing.T) {
	tok := load(t, fileSet{"tiktoken.model": ranks(), "tokenizer_config.json": kimiConfig}.write(t))
	if got, want := tok.Encode("[BOS]abcx<|reserved_token_261|>"), []int{260, 258, 'x', 261}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if tok.Len() != 260+256 || !slices.Equal(tok.SpecialIDs(), []int{260}) {
		t.Errorf("Len %d, SpecialIDs %v", tok.Len(), tok.SpecialIDs())
	}
	for _, tc := range []struct{ before, want string }{
		{strings.Repeat("é", 24_998), "ab"},
		{strings.Repeat("é", 24_999), "a|b"},
		{strings.Repeat("x ", 199_999), "ab"},
		{strings.Repeat("x ", 199_999) + "x", "a|b"},
	} {
		if got := pieces(tok, tok.Encode(tc.before+"ab")); !strings.HasSuffix(got, "|"+tc.want) {
			t.Errorf("after %d bytes the text ends in %s, want %s", len(tc.before), got[len(got)-5:], tc.want)
		}
	}
}

func TestLoadNamesWhatIsWrong(t *testing.T) {
	with := func(members, model string) fileSet { return fileSet{"tokenizer.json": letters(t, members, model)} }
	kimi := func(model, config string) fileSet {
		return fileSet{"tiktoken.model": model, "tokenizer_config.json": config}
	}
	for want, given := range map[string]fileSet{
		`holds no tokenizer.json`:                 {},
		`convert it to a tokenizer.json`:          {"tokenizer.model": "\n\x0e"},
		`git lfs pull`:                            {"tokenizer.json": "version https://git-lfs.github.com/spec/v1\n"},
		`neither a tokenizer.json nor`:            {"tokenizer.json": "<html>"},
		`tokenizer.json: line 2: invalid JSON`:    {"tokenizer.json": "{\n\"model\":"},
		`tokenizer_config.json: line 1: invalid`:  {"tokenizer.json": "{}", "tokenizer_config.json": "{,"},
		`no "model"`:                              {"tokenizer.json": `{"bos_token":"<s>"}`},
		`unexpected EOF`:                          {"tokenizer.json.gz": fixture.Gzip(ranks())[:200]},
		`model "Unigram" is not supported`:        with(``, `"type":"Unigram"`),
		`only BPE`:                                with(``, `"type":null,"merges":null`),
		`"dropout" is not supported`:              with(``, `"dropout":0.1`),
		`"end_of_word_suffix" is not supported`:   with(``, `"end_of_word_suffix":"</w>"`),
		`normalizer "Precompiled" is not`:         with(`"normalizer":{"type":"Sequence","normalizers":[{"type":"Precompiled"}]}`, ``),
		`pre-tokenizer "Whitespace" is not`:       with(`"pre_tokenizer":{"type":"Whitespace"}`, ``),
		`after ByteLevel "Digits" is not`:         with(`"pre_tokenizer":{"type":"Sequence","pretokenizers":[{"type":"ByteLevel"},{"type":"Digits"}]}`, ``),
		`post-processor "BertProcessing" is not`:  with(`"post_processor":{"type":"BertProcessing"}`, ``),
		`decoder "WordPiece" is not`:              with(`"decoder":{"type":"WordPiece"}`, ``),
		`Split behavior "Sideways" is not`:        with(split(t, "a", "Sideways", false), ``),
		`\b is not supported`:                     with(split(t, `\ba`, "Isolated", false), ``),
		`merge 2, of "a" and "c", needs a token`:  with(``, `"merges":["a b","a c"]`),
		`merge 1 is not a pair`:                   with(``, `"merges":[["a","b","c"]]`),
		`has the id 4000000000`:                   with(``, `"vocab":{"a":4000000000}`),
		`share the id 0`:                          with(``, `"vocab":{"a":0,"b":0}`),
		`not a whole number`:                      with(``, `"vocab":{"a":"0"}`),
		`unk_token "<unk>" is not in`:             with(``, `"vocab":{"a":0}`),
		`needs the model's tokenizer_config.json`: {"tiktoken.model": ranks()},
		`tokenizer_class "QWenTokenizer" is not`:  kimi(ranks(), `{"tokenizer_class":"QWenTokenizer"}`),
		`line 261 is not a token`:                 kimi(ranks()+"what?\n", kimiConfig),
		`cut short or from another model`:         kimi(ranks(), strings.Replace(kimiConfig, "260", "163584", 1)),
	} {
		if _, err := tokenizer.Load(given.write(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %q, want one with %q", err, want)
		}
	}
}

func TestMissingTokenizerIsErrNotExist(t *testing.T) {
	for _, path := range []string{t.TempDir(), filepath.Join(t.TempDir(), "absent")} {
		if _, err := tokenizer.Load(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("Load(%s): %v", path, err)
		}
	}
}
