package prompt

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/goloadgen/go-loadgen/tokenizer"
)

// A toy is a tokenizer whose tokens are the matches of a pattern.
type toy struct {
	pattern  *regexp.Regexp
	bos      bool
	template string // around {}
	trims    bool
	tokens   []string
	ids      map[string]int
}

const (
	anyWord     = `<\w+>| ?[a-z]+|[^a-z]`
	shortWords  = `<\w+>| [a-z]{1,5}|[a-z]{1,4}|[^a-z]`
	spacedWords = `<\w+>| [a-z]+|(?s).`
)

func newToy(pattern, template string, bos, trims bool) *toy {
	return &toy{regexp.MustCompile(pattern), bos, template, trims, []string{"<s>"}, map[string]int{"<s>": 0}}
}

func (c *toy) encode(text string) (ids []int) {
	for _, token := range c.pattern.FindAllString(text, -1) {
		if _, known := c.ids[token]; !known {
			c.ids[token], c.tokens = len(c.tokens), append(c.tokens, token)
		}
		ids = append(ids, c.ids[token])
	}
	return ids
}

func (c *toy) Encode(_ context.Context, text string) ([]int, error) {
	if c.bos {
		text = "<s>" + text
	}
	return c.encode(text), nil
}

func (c *toy) Decode(_ context.Context, ids []int) (string, error) {
	return strings.Join(spell(ids, func(id int) string { return c.tokens[id] }), ""), nil
}

func (c *toy) Render(_ context.Context, messages []tokenizer.Message) (string, error) {
	content := messages[0].Content
	if c.trims {
		content = strings.TrimSpace(content)
	}
	return strings.ReplaceAll(c.template, "{}", content), nil
}

func (c *toy) CountChat(ctx context.Context, messages []tokenizer.Message) (int, error) {
	text, err := c.Render(ctx, messages)
	return len(c.encode(text)), err
}

func (*toy) Candidates() []string {
	words := []string{"of", "the"}
	for chunk := range slices.Chunk(strings.Fields(commonWords), 10) {
		words = append(words, chunk[0])
	}
	return words
}

// seen returns the ids that the model would get.
func (c *toy) seen(ctx context.Context, spec Spec, p Prompt) []int {
	text := strings.Join(p.Pieces, "")
	switch {
	case spec.IDs:
		return ParseIDs(p.Pieces)
	case spec.Template == OnServer:
		text, _ = c.Render(ctx, fromUser(text))
		return c.encode(text)
	}
	ids, _ := c.Encode(ctx, text)
	return ids
}

func mustNew(t *testing.T, counter Counter, spec Spec) *Generator {
	t.Helper()
	g, err := New(t.Context(), counter, spec)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestLengthsAreExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		counter := newToy(
			rapid.SampledFrom([]string{anyWord, shortWords, spacedWords}).Draw(t, "pattern"),
			rapid.SampledFrom([]string{"<s><user>{}<bot>", "##\n\nUser: {}\n\n", "é\n{} <end>"}).Draw(t, "template"),
			rapid.Bool().Draw(t, "bos"), rapid.Bool().Draw(t, "trims"))
		spec := Spec{
			ISL: rapid.IntRange(40, 200).Draw(t, "isl"), OSL: 9, RangeRatio: rapid.Float64Range(0.001, 1).Draw(t, "ratio"),
			PrefixLen: rapid.IntRange(0, 20).Draw(t, "prefix"), Prefixes: 3,
			Template: Template(rapid.IntRange(0, 2).Draw(t, "where")), Seed: rapid.Int64().Draw(t, "seed"),
		}
		spec.IDs = spec.Template != OnServer && rapid.Bool().Draw(t, "ids")
		g, err := New(t.Context(), counter, spec)
		if err != nil {
			t.Fatal(err)
		}
		for index := range 3 {
			p := g.Prompt(index, index%2 == 0)
			ids := counter.seen(t.Context(), spec, p)
			if len(ids) != p.Input || p.Input > spec.ISL || p.Input < int(spec.RangeRatio*float64(spec.ISL)) || p.Output < 1 || p.Output > 9 {
				t.Fatalf("%+v has %d tokens", p, len(ids))
			}
			if wantBOS := counter.bos && spec.Template != OnServer; wantBOS && ids[0] != 0 || slices.Contains(ids[1:], 0) {
				t.Fatalf("%v does not have one BOS", ids)
			}
		}
	})
}

func TestShortest(t *testing.T) {
	counter := newToy(anyWord, "<s><user>{}<bot>", true, false)
	for template, fixed := range map[Template]int{NoTemplate: 1, OnClient: 3, OnServer: 3} {
		for _, ids := range []bool{false, template != OnServer} {
			for isl := fixed; isl < fixed+leadWords+2; isl++ {
				spec := Spec{ISL: isl, OSL: 1, RangeRatio: 1, Template: template, IDs: ids}
				if got := counter.seen(t.Context(), spec, mustNew(t, counter, spec).Prompt(0, false)); len(got) != isl {
					t.Errorf("%+v gave %v", spec, got)
				}
			}
		}
	}
	for says, spec := range map[string]Spec{
		"the chat template takes 3 tokens, so ask for 4":       {ISL: 2, Template: OnClient},
		"and the shared prefix takes 9 tokens, so ask for 11 ": {ISL: 10, PrefixLen: 9, Prefixes: 1},
	} {
		if _, err := New(t.Context(), counter, spec); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: got %v, want %q", spec, err, says)
		}
	}
}

func TestUnsuitableTokenizersAreRefused(t *testing.T) {
	for name, counter := range map[string]*toy{
		"four bytes a token":   newToy(`(?s).{1,4}`, "{}", false, false),
		"tokens of two words":  newToy(` ?[a-z]+e s[a-z]+|`+anyWord, "{}", false, false),
		"a template that says": newToy(anyWord, "{}\n{}", false, false),
	} {
		if _, err := New(t.Context(), counter, Spec{ISL: 4096, OSL: 1, RangeRatio: 1, Template: OnClient}); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func wordsOf(p Prompt) []string { return strings.Fields(strings.Join(p.Pieces, "")) }

func TestPromptsDifferAsEarlyAsTheyCan(t *testing.T) {
	g := mustNew(t, nil, Spec{ISL: 4, OSL: 1, RangeRatio: 1})
	for words, prompts := range map[int]int{1: len(g.spelling.openers), 2: 20_000} {
		starts := map[string]bool{}
		for i := range prompts {
			starts[strings.Join(wordsOf(g.Prompt(i/2, i%2 == 1))[:words], " ")] = true
		}
		if len(starts) != prompts {
			t.Errorf("%d prompts have %d different starts of %d words", prompts, len(starts), words)
		}
	}
}

func TestSaltVariesOnlyTheStart(t *testing.T) {
	spec := Spec{ISL: 60, OSL: 60, RangeRatio: 0.5, Salt: "a"}
	first, again := mustNew(t, nil, spec), mustNew(t, nil, spec)
	spec.Salt = "b"
	salted := mustNew(t, nil, spec)
	spec.Seed++
	seeded := mustNew(t, nil, spec)

	starts := map[string]bool{}
	for i := range 1000 {
		a, b := first.Prompt(i, false), salted.Prompt(i, false)
		if !slices.Equal(wordsOf(a), wordsOf(again.Prompt(i, false))) {
			t.Fatalf("prompt %d does not repeat", i)
		}
		if a.Output != b.Output || !slices.Equal(wordsOf(a)[leadWords:], wordsOf(b)[leadWords:]) {
			t.Fatalf("the salt changed more than the start: %v and %v", a, b)
		}
		if slices.Equal(wordsOf(b)[leadWords:20], wordsOf(seeded.Prompt(i, false))[leadWords:20]) {
			t.Fatalf("the seed does not change the text of prompt %d", i)
		}
		starts[strings.Join(wordsOf(a)[:3], " ")], starts[strings.Join(wordsOf(b)[:3], " ")] = true, true
	}
	if len(starts) != 2000 {
		t.Errorf("2000 prompts with two salts have %d different starts", len(starts))
	}
}

func TestLengthsAreUniform(t *testing.T) {
	g := mustNew(t, nil, Spec{ISL: 20, OSL: 10, RangeRatio: 0.8})
	counts := map[[2]int]int{}
	for i := range 15_000 {
		p := g.Prompt(i, false)
		counts[[2]int{p.Input, p.Output}]++
	}
	for input := 16; input <= 20; input++ {
		for output := 8; output <= 10; output++ {
			if n := counts[[2]int{input, output}]; n < 880 || n > 1120 {
				t.Errorf("%d in and %d out came %d times, want about 1000", input, output, n)
			}
		}
	}
}

func TestSharedPrefixes(t *testing.T) {
	g := mustNew(t, nil, Spec{ISL: 50, OSL: 1, RangeRatio: 1, PrefixLen: 30, Prefixes: 4})
	for words, want := range map[int]int{1: 4, 30: 4, 31: 200} {
		starts := map[string]bool{}
		for i := range 200 {
			starts[strings.Join(wordsOf(g.Prompt(i/2, i%2 == 1))[:words], " ")] = true
		}
		if len(starts) != want {
			t.Errorf("there are %d starts of %d words, want %d", len(starts), words, want)
		}
	}
}

func TestCutsFallBetweenWords(t *testing.T) {
	counter := newToy(anyWord, "<s>é{}<bot>", false, false)
	g := mustNew(t, counter, Spec{ISL: 300_000, OSL: 1, RangeRatio: 1, Template: OnClient, PrefixLen: 100_000, Prefixes: 2})
	for i := range 5 {
		text := []rune(strings.Join(g.Prompt(i, false).Pieces, ""))
		for cut := cutEvery; cut < len(text); cut += cutEvery {
			if text[cut] != ' ' {
				t.Errorf("prompt %d is cut within %q", i, string(text[cut-5:cut+5]))
			}
		}
		if words := strings.Count(string(text), " ") + 1; words != 300_000-3 {
			t.Errorf("prompt %d has %d words", i, words)
		}
	}
}

func TestPromptsShareTheirMemory(t *testing.T) {
	g := mustNew(t, nil, Spec{ISL: 8192, OSL: 1, RangeRatio: 1})
	if allocs := testing.AllocsPerRun(100, func() { g.Prompt(7, false) }); allocs > 2 {
		t.Errorf("a prompt takes %v allocations, want only its lead and its list of pieces", allocs)
	}
}

func BenchmarkPrompt(b *testing.B) {
	g, err := New(b.Context(), nil, Spec{ISL: 8192, OSL: 1024, RangeRatio: 0.8})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		g.Prompt(i, false)
	}
}

func BenchmarkNewWithNoTokenizer(b *testing.B) {
	for b.Loop() {
		if _, err := New(b.Context(), nil, Spec{ISL: 8192, OSL: 1024, RangeRatio: 0.8}); err != nil {
			b.Fatal(err)
		}
	}
}
