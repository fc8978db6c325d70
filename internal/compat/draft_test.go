package compat

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/random/numpy"
	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func loadTokenizer(t testing.TB, path string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

// fitPlainly does the work that a pool saves: it decodes and encodes the whole prompt in every round.
func fitPlainly(tok codec, ids []int, target int, pad func(int) []int) string {
	text := tok.Decode(ids)
	for range maxCorrections {
		switch ids = tok.Encode(text); {
		case len(ids) == target:
			return text
		case len(ids) < target:
			ids = append(ids, pad(target-len(ids))...)
		}
		text = tok.Decode(ids[:target])
	}
	return text
}

// A trial is one prompt: all of one pool, then a stretch of another.
type trial struct {
	tok          *tokenizer.Tokenizer
	prefix, run  *pool
	start, count int
	render       template
}

// check compares the draft with the plainly built prompt, and returns how many bytes it shares.
func (c trial) check(t interface{ Fatalf(string, ...any) }) (shared int) {
	padding := func() func(int) []int {
		random := numpy.NewRandomState(uint32(c.start))
		return func(n int) []int { return random.Ints(0, c.tok.VocabSize(), n) }
	}
	ids := slices.Concat(c.prefix.ids, c.run.ids[c.start:c.start+c.count])
	want := fitPlainly(c.tok, ids, len(ids), padding())

	d := newDraft(c.tok)
	d.take(c.prefix, 0, len(c.prefix.ids))
	d.take(c.run, c.start, c.count)
	d.fit(len(ids), padding())
	if c.render != nil {
		want, _ = c.render(want)
		if err := d.wrap(c.render); err != nil {
			t.Fatalf("%v", err)
		}
	}
	got := d.sample(1)
	if text, tokens := strings.Join(got.prompt, ""), len(c.tok.Encode(want)); text != jsontext.Escape(want) || got.input != tokens {
		t.Fatalf("%d ids from %d: got %d tokens in %d bytes, want %d in %d", c.count, c.start, got.input, len(text), tokens, len(jsontext.Escape(want)))
	}
	for i := 1; i < len(got.prompt); i += 2 {
		shared += len(got.prompt[i])
	}
	return shared
}

// finePool has the shortest blocks, as for a run of very many prompts.
func finePool(tok codec, ids []int) *pool { return newPool(tok, ids, 1<<20, 1000) }

func TestSharedBlocksGiveThePlainlyBuiltPrompt(t *testing.T) {
	tok := loadTokenizer(t, fixture.Tokenizer(t))
	// Loose vowels merge into the word before them, so a prompt needs padding.
	// Loose high bytes decode to three-byte replacement characters, so it needs trimming.
	random := rand.New(rand.NewPCG(1, 2))
	var ids []int
	for _, loose := range []string{"a", "\x80", "ae\xff\n\"1 ", "\xe2\x82\xac"} {
		for range 400 {
			ids = append(ids, 256+random.IntN(1000))
			for random.IntN(3) == 0 {
				ids = append(ids, int(loose[random.IntN(len(loose))]))
			}
		}
	}
	run, shared := finePool(tok, ids), 0
	prefixes := []*pool{finePool(tok, nil), finePool(tok, ids[:9]), finePool(tok, ids[500:900])}
	rapid.Check(t, func(t *rapid.T) {
		c := trial{tok: tok, run: run, prefix: rapid.SampledFrom(prefixes).Draw(t, "prefix")}
		c.start = rapid.IntRange(0, len(ids)).Draw(t, "start")
		c.count = rapid.IntRange(0, len(ids)-c.start).Draw(t, "count")
		if rapid.Bool().Draw(t, "template") {
			c.render = chatTemplate(tok, false)
		}
		shared += c.check(t)
	})
	if shared == 0 {
		t.Error("no prompt shared a block")
	}
}

func TestTemplateThatDropsTheMessageIsRefused(t *testing.T) {
	tok := loadTokenizer(t, fixture.Tokenizer(t))
	d := newDraft(tok)
	d.take(finePool(tok, upTo(1000)), 300, 500)
	d.recode()
	if err := d.wrap(func(string) (string, error) { return "nothing", nil }); err == nil {
		t.Error("got no error")
	}
}
