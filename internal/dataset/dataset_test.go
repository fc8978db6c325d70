package dataset

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func read(t *testing.T, content string) (entries []Entry, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prompts.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	for entry, err := range Entries(path) {
		if err != nil {
			return entries, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	lines := []string{
		`{"prompt": "café \"1\"\n", "input_tokens": 5, "output_tokens": 7.0, "messages": null}`,
		`{"prompt": [0, 12], "max_tokens": "3"}`,
		`{"messages": [{"role": "system", "content": ""}, {"role": "user", "content": [{"type": "text", "text": "a"}, {"text": "b"}]}]}`,
		`{"id": "x", "conversations": [{"from": "Human ", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]}`,
		`{"conversations": []}`,
	}
	want := []Entry{
		{Text: "café \"1\"\n", InputTokens: 5, OutputTokens: 7},
		{Kind: IDs, IDs: []int{0, 12}, OutputTokens: 3},
		{Kind: Messages, Messages: []Message{{Role: "system", Content: ""}, {Role: "user", Content: "a\nb"}}},
		{Kind: ShareGPT, Messages: []Message{{Role: "user", Content: "Hi"}, {Role: "assistant", Content: "Hello"}}},
		{Kind: ShareGPT},
	}
	plain := strings.Join(lines, "\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, test := range map[string]struct {
		content     string
		first, step int // of the line numbers
	}{
		"plain":          {plain + "\n", 1, 1},
		"BOM and CRLF":   {"\ufeff" + strings.Join(lines, "\r\n"), 1, 1},
		"blank lines":    {"\n \n" + strings.Join(lines, "\n\t\n") + "\n\n", 3, 2},
		"array":          {"\n[\n" + strings.Join(lines, ",\n") + "\n]\n", 3, 1},
		"one-line array": {"[" + strings.Join(lines, ",") + "]", 1, 0},
		"gzip":           {fixture.Gzip(plain), 1, 1},
		"UTF-16":         {utf16, 1, 1},
	} {
		for i := range want {
			want[i].Line = test.first + i*test.step
		}
		if got, err := read(t, test.content); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v\nwant %+v", name, got, err, want)
		}
	}
}

func TestBadLines(t *testing.T) {
	const good = `{"prompt": "fine"}`
	for bad, says := range map[string]string{
		`{"prompt": "cut`:                        "not valid JSON",
		`{"prompt": "cut"`:                       "not valid JSON",
		`plain text`:                             "not valid JSON",
		`}`:                                      "not valid JSON",
		`"a string"`:                             "not a JSON object",
		`{"input_length": 5}`:                    "it has lengths and no prompt",
		`{"frage": "?"}`:                         `it has no "prompt"`,
		`{"prompt": ""}`:                         `"prompt" is empty`,
		`{"prompt": 3}`:                          `"prompt" must be a string`,
		`{"prompt": ["a"]}`:                      `a list under "prompt"`,
		`{"prompt": [-1]}`:                       `a list under "prompt"`,
		"{\"prompt\": \"caf\xe9\"}":              "the text is not UTF-8",
		`{"prompt": "a", "output_tokens": 0}`:    `"output_tokens" must be`,
		`{"prompt": "a", "output_tokens": 1.5}`:  `"output_tokens" must be`,
		`{"prompt": "a", "max_tokens": "1,024"}`: `"max_tokens" must be`,
		`{"messages": []}`:                       `"messages" is empty`,
		`{"messages": "Hi"}`:                     "the messages must be a list",
		`{"messages": [{"content": "Hi"}]}`:      `message 1 has no "role"`,
		`{"messages": [{"role": "user"}]}`:       "message 1 has no text",
	} {
		for _, content := range []string{
			strings.Repeat(good+"\n", 499) + "\n" + bad + "\n" + good,
			"[\n" + strings.Repeat(good+",\n", 499) + bad + ",\n" + good + "]",
		} {
			if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), "prompts.jsonl: line 501: "+says) {
				t.Errorf("%s in a file that starts with %c: got %v, want line 501: %s", bad, content[0], err, says)
			}
		}
	}
}

func TestOtherColumnsBesideAPromptAreNamedAndNoError(t *testing.T) {
	for name, value := range map[string]string{
		"completion_tokens": "0", "prompt_len": "-1", "isl": `"1k"`, "contents": `"a chapter"`, "passage": `"short"`, "A": `"cat"`,
		"request": `{"prompt": "an earlier wording of it"}`,
	} {
		got, err := read(t, `{"prompt": "hi", "`+name+`": `+value+"}")
		if want := []Entry{{Line: 1, Text: "hi", Unsent: []string{name}}}; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	whole := fixture.Gzip(strings.Repeat(`{"prompt": "a"}`+"\n", 100))
	for content, says := range map[string]string{
		`[{"prompt": "a"}`:                      "ends too early",
		`[{"prompt": "a"},`:                     "ends too early",
		"[{\"prompt\": \"a\"}]\n{\"prompt\":1}": "line 2: more follows the array",
		whole[:len(whole)-4]:                    "unexpected EOF",
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%q: got %v, want %q", content, err, says)
		}
	}
}

func TestOverlap(t *testing.T) {
	a, b := strings.Repeat("a", overlapBlock), strings.Repeat("b", overlapBlock)
	var overlap Overlap
	for _, test := range []struct {
		text string
		want float64
	}{{"", 0}, {a + a, 0}, {a + b, 0.5}, {b + a, 0}, {a + b, 1}} {
		if got := overlap.Add(test.text); got != test.want {
			t.Errorf("%q repeats %v, want %v", test.text, got, test.want)
		}
	}
}

func FuzzEntries(f *testing.F) {
	f.Add(`{"prompt": [1], "max_tokens": "2"}` + "\n" + `{"messages": [{"role": "user", "content": [{"text": "a"}]}]}`)
	f.Add(`[{"conversations": [{"from": "human", "value": "a"}]}]`)
	f.Fuzz(func(t *testing.T, content string) {
		entries, _ := read(t, content)
		for i, entry := range entries {
			if entry.Line < 1 || i > 0 && entry.Line < entries[i-1].Line || entry.OutputTokens < 0 {
				t.Errorf("entry %d is %+v", i, entry)
			}
		}
	})
}
