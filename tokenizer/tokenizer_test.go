package tokenizer_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

func loadJSON(t testing.TB, pipeline string) *tokenizer.Tokenizer {
	t.Helper()
	return load(t, fileSet{"tokenizer.json": pipeline}.write(t))
}

// pieces decodes each token on its own, and joins them with bars.
func pieces(tok *tokenizer.Tokenizer, ids []int) string {
	var texts []string
	for _, id := range ids {
		texts = append(texts, tok.Decode([]int{id}))
	}
	return strings.Join(texts, "|")
}

func TestEncode(t *testing.T) {
	const first = `"pre_tokenizer":{"type":"Metaspace","replacement":"▁","prepend_scheme":"first","split":false}`
	for _, tc := range []struct{ name, members, model, text, want string }{
		{"the lowest rank merges first", ``, ``, "abc", "a|bc"},
		{"the leftmost of equal ranks", ``, ``, "aaa", "aa|a"},
		{"a long word", ``, ``, strings.Repeat("aaabc", 30), strings.Repeat("aa|a|bc|", 29) + "aa|a|bc"},
		{"a token that no merge makes", ``, ``, "cab", "c|ab"},
		{"ignore_merges", ``, `"ignore_merges":true`, "cab", "cab"},
		{"merges as pairs", ``, `"merges":[["a","b"]]`, "abc", "ab|c"},
		{"byte fallback", ``, ``, "éü", "é|<0xC3>|<0xBC>"},
		{"invalid UTF-8", ``, ``, "\xff", "<0xEF>|<0xBF>|<0xBD>"},
		{"fused unknowns", ``, `"byte_fallback":false`, "xyaz", "<unk>|a|<unk>"},
		{"separate unknowns", ``, `"byte_fallback":false,"fuse_unk":false`, "xya", "<unk>|<unk>|a"},
		{"a merge across a space", llamaNormalizer, ``, "ab> c  ", "▁ab|>▁|c|▁▁"},
		{"Prepend after an added token", llamaNormalizer + "," + added(t, "<s>"), ``, "a<s>a", "▁a|<s>|▁a"},
		{"Metaspace only at the start", first + "," + added(t, "<s>"), ``, "a<s>a a", "▁a|<s>|a|▁a"},
		{"the longest added token", added(t, "<x", "<xy>"), ``, "<xy><xa", "<xy>|<x|a"},
		{"lstrip and rstrip", added(t, "<l>,lstrip", "<r>,rstrip"), ``, "a \n<l> <r>\t b", "a|<l>|<0x20>|<r>|b"},
		{"single_word", added(t, "cab,single_word"), ``, "cab-écab", "cab|-|é|c|ab"},
		{"normalized", added(t, "éé,normalized") + `,"normalizer":{"type":"NFC"}`, ``, "e\u0301é", "éé"},
		{"Isolated", split(t, "-", "Isolated", false), ``, "a--b", "a|-|-|b"},
		{"Removed", split(t, "-", "Removed", false), ``, "a--b", "a|b"},
		{"Removed and inverted", split(t, "-", "Removed", true), ``, "a--b", "-|-"},
		{"Contiguous", split(t, "-", "Contiguous", false), ``, "a--b", "a|--|b"},
		{"MergedWithPrevious", split(t, "-", "MergedWithPrevious", false), ``, "a--b", "a-|-|b"},
		{"MergedWithNext", split(t, "-", "MergedWithNext", false), ``, "a--b", "a|-|-b"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tok := loadJSON(t, letters(t, tc.members, tc.model))
			for range 2 { // the second time, single tokens are remembered
				if got := pieces(tok, tok.Encode(tc.text)); got != tc.want {
					t.Fatalf("got %s, want %s", got, tc.want)
				}
			}
		})
	}
}

func TestNFCFollowsPython(t *testing.T) {
	tok := loadJSON(t, byteLevel(t, `"normalizer":{"type":"NFC"}`))
	marks := strings.Repeat("\u0301", 40)
	for text, want := range map[string]string{
		"cafe\u0301 \u212b":    "café Å",
		"\u1100\u1161\u11a8":   "각",
		"a" + marks + "\u0323": "ạ" + marks,            // no U+034F after 30 marks
		"\U00011935\U00011930": "\U00011935\U00011930", // composes from Unicode 13 on
		"x\u1df6\u0323":        "x\u1df6\u0323",        // reordered from Unicode 10 on
	} {
		if got := tok.Decode(tok.Encode(text)); got != want {
			t.Errorf("%+q became %+q, want %+q", text, got, want)
		}
	}
}

func TestDecode(t *testing.T) {
	bytes, llama := load(t, fixture.Tokenizer(t)), loadJSON(t, letters(t, llamaDecoder, ``))
	mark, a, fallback := slices.Index(letterTokens, "▁"), slices.Index(letterTokens, "▁a"), len(letterTokens)
	for _, tc := range []struct {
		name string
		tok  *tokenizer.Tokenizer
		ids  []int
		want string
	}{
		{"a character cut short is one U+FFFD", bytes, []int{0xF0, 0x9F, 0x98, 'a', 0xE4, 0xB8}, "\uFFFDa\uFFFD"},
		{"each stray byte is one", bytes, []int{0xED, 0xA0, 0x80, 0xC0}, "\uFFFD\uFFFD\uFFFD\uFFFD"},
		{"ids with no token", bytes, []int{-1, 'a', bytes.Len()}, "a"},
		{"special tokens", bytes, []int{bytes.Len() - 1}, "<|im_end|>"},
		{"one leading space is stripped", llama, []int{mark, a, a}, " a a"},
		{"fallback bytes", llama, []int{fallback + 0xC3, fallback + 0xBC}, "ü"},
		{"one bad byte spoils its run", llama, []int{fallback + 'x', fallback + 0xC3, a}, "\uFFFD\uFFFD a"},
		{"Metaspace", loadJSON(t, letters(t, metaspace("always", true), ``)), []int{a, a}, "a a"},
	} {
		if got := tc.tok.Decode(tc.ids); got != tc.want {
			t.Errorf("%s: got %+q, want %+q", tc.name, got, tc.want)
		}
	}
}

func TestAffixes(t *testing.T) {
	tok := loadJSON(t, letters(t, bosAndEOS, ``))
	before, after := tok.Affixes()
	if pieces(tok, before) != "<s>" || pieces(tok, after) != "</s>" {
		t.Errorf("Affixes are %v and %v", before, after)
	}
	before[0] = 0 // the caller's own copy
	if got := pieces(tok, tok.EncodeSpecial("ab")); got != "<s>|ab|</s>" {
		t.Errorf("EncodeSpecial gives %s", got)
	}
	if got := pieces(tok, tok.Encode("ab")); got != "ab" {
		t.Errorf("Encode gives %s", got)
	}
}

func TestSizesAndSpecialIDs(t *testing.T) {
	tok := load(t, fixture.Tokenizer(t))
	if tok.VocabSize() != 4761 || tok.Len() != 4764 || !slices.Equal(tok.SpecialIDs(), []int{4761, 4762, 4763}) {
		t.Errorf("VocabSize %d, Len %d, SpecialIDs %v", tok.VocabSize(), tok.Len(), tok.SpecialIDs())
	}
}

func TestWordsAreOnlyThoseThatEncodeAsThemselves(t *testing.T) {
	tok := loadJSON(t, letters(t, llamaNormalizer, `"merges":["▁ a","▁ c"]`)) // nothing makes ▁ab
	var words []string
	for _, word := range tok.Words() {
		words = append(words, word)
	}
	if want := []string{" a", " c"}; !slices.Equal(words, want) {
		t.Errorf("got %q, want %q", words, want)
	}
}

func TestConcurrentUse(t *testing.T) {
	dir := fixture.Tokenizer(t)
	var text strings.Builder
	var want []int
	for id, word := range load(t, dir).Words() {
		text.WriteString(word)
		want = append(want, id)
	}
	tok := load(t, dir)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if got := tok.Encode(text.String()); len(got) != 4505 || !slices.Equal(got, want) {
				t.Errorf("%d words gave other ids, %d of them", len(want), len(got))
			}
			if _, err := tok.Chat(hello, tokenizer.ChatOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

// The plainest statement of BPE, against both ways of merging and the cuts between words.
func TestMergingMatchesItsDefinition(t *testing.T) {
	tok := loadJSON(t, letters(t, ``, ``))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aaabc->▁")), rapid.SampledFrom([]int{0, 100}).Draw(t, "least"), 200, -1).Draw(t, "text")
		symbols := strings.Split(text, "")
		for {
			at, best := -1, len(letterMerges)
			for i := 1; i < len(symbols); i++ {
				if rank := slices.Index(letterMerges, symbols[i-1]+" "+symbols[i]); rank >= 0 && rank < best {
					at, best = i, rank
				}
			}
			if at < 0 {
				break
			}
			symbols = slices.Replace(symbols, at-1, at+1, symbols[at-1]+symbols[at])
		}
		if got, want := pieces(tok, tok.Encode(text)), strings.Join(symbols, "|"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}
