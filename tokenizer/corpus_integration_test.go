//go:build integration

package tokenizer_test

import (
	"math/rand/v2"
	"strings"
	"unicode"
)

// fragments are what the rules of the pipelines turn on.
var fragments = []string{
	" ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\r", "\t", "\v", "\f", "\x00", "\x1c", "\u0085", "\u00a0", "\u2003", "\u2028", "\u3000",
	"\u180e", "\u200b", "\u200d", "\ufeff", "\ufffd", "▁", "▁▁", "Ġ", "a", "b", "c", "ab", "abc", "cab", " a", " ab", "baba", " the",
	"The", "HTTP", "camelCase", "ǅ", "ʰ", "'s", "'S", "'ſ", "'T", "'re", "'VE", "'m", "'Ll", "'d", "’s", "'", "0", "12", "345", "67890", "²", "٣", "Ⅷ",
	"-", "--", ">", "> ", "</", "/", "//", ".", "...", "_", "$", "(", "){", "\\", "\"", "é", "e\u0301", "\u0301", "\u0323", "\u0345", "\u0344", "\u0f73",
	"\u212b", "ﬁ", "ß", "İ", "\u1100", "\u1161", "\u11a8", "가", "각", "\u09c7", "\u09be", "\u0958", "\U00011935\U00011930", "\u1df6", "\U000113c2",
	"中文", "龥", "龦", "々", "〇", "\U0002ebf0", "ひらがな", "カー", "か\u3099", "ｶﾞ", "привет", "مرحبا", "नमस्ते", "ภาษา", "😀", "👩‍👩‍👧", "🇫🇷", "\U0001fae9",
	"<0x41>", "<s>", "</s>", "<unk>", "<w>", "<l>", "<r>", "<n>", "<|endoftext|>", "<|im_", "<|im_end|>", "<|user|>", "<think>", "[INST]",
}

var blocks = []*unicode.RangeTable{
	unicode.Latin, unicode.Mn, unicode.Mc, unicode.Han, unicode.Hangul, unicode.Greek, unicode.Devanagari,
	unicode.Lu, unicode.Lm, unicode.N, unicode.P, unicode.S, unicode.Z, unicode.Cf,
}

// A generator writes texts and runs of ids to compare tokenizers on.
type generator struct {
	*rand.Rand
	size   int // ids are below it
	decode func([]int) string
}

func (g generator) run() []int {
	ids := make([]int, g.IntN(40))
	for i := range ids {
		switch g.IntN(8) {
		case 0, 1: // bytes and special tokens lie at the two ends
			ids[i] = g.IntN(min(g.size, 1300))
		case 2:
			ids[i] = g.size - 1 - g.IntN(min(g.size, 100))
		default:
			ids[i] = g.IntN(g.size)
		}
	}
	return ids
}

func (g generator) text() string {
	var text strings.Builder
	for range g.IntN(30) {
		switch fragment := fragments[g.IntN(len(fragments))]; g.IntN(40) {
		case 0:
			text.WriteString(g.decode(g.run()))
		case 1:
			text.WriteString(strings.Repeat(fragment, g.IntN(70)))
		case 2, 3:
			text.WriteRune(g.Int32N(0x20000))
		case 4, 5, 6, 7:
			ranges := blocks[g.IntN(len(blocks))].R16
			for range 1 + g.IntN(4) {
				r := ranges[g.IntN(len(ranges))]
				text.WriteRune(rune(r.Lo) + g.Int32N(int32(r.Hi-r.Lo)+1))
			}
		default:
			text.WriteString(fragment)
		}
	}
	return text.String()
}

// everyCharacter puts each code point of the planes in use beside letters, digits, spaces and marks.
func everyCharacter() (texts []string) {
	const setting = "a#B#c 1#2 #!#\u0345#\u0334\n"
	for first := rune(0); first < 0xE1000; first += 64 {
		if first == 0x34000 {
			first = 0xE0000
		}
		var text strings.Builder
		for r := first; r < first+64; r++ {
			text.WriteString(strings.ReplaceAll(setting, "#", string(r)))
		}
		texts = append(texts, text.String())
	}
	return texts
}
