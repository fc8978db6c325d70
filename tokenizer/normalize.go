package tokenizer

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/unicode/rangetable"
)

type normalizer func(text string) string

func newNormalizer(c *component) (normalizer, error) {
	switch c.Type {
	case "NFC":
		return normalForm{norm.NFC, norm.NFD}.normalize, nil
	case "NFD":
		return normalForm{norm.NFD, norm.NFD}.normalize, nil
	case "NFKC":
		return normalForm{norm.NFKC, norm.NFKD}.normalize, nil
	case "NFKD":
		return normalForm{norm.NFKD, norm.NFKD}.normalize, nil
	case "Replace":
		return c.replacer()
	case "Prepend":
		return func(text string) string {
			if text == "" {
				return ""
			}
			return c.Prepend + text
		}, nil
	}
	return nil, unsupported("normalizer", c.Type)
}

// A normalForm normalizes as Python's tokenizers does, which differs from package norm in
// two ways: it knows only Unicode 9, and it never breaks up a run of over 30 combining
// marks. So norm skips what is already normal and supplies the data, and the rest is done here.
type normalForm struct{ form, decomposed norm.Form }

var unicode9 = rangetable.Assigned("9.0.0")

func (f normalForm) normalize(text string) string {
	var out strings.Builder
	var chars []combining
	for {
		start, _ := f.form.SpanString(text, true) // the error says only that there is more to do
		if start == len(text) {
			if out.Len() == 0 {
				return text
			}
			out.WriteString(text)
			return out.String()
		}
		start, end := f.segmentAround(text, start)
		out.WriteString(text[:start])
		if chars = f.decompose(chars[:0], text[start:end]); f.form != f.decomposed {
			chars = compose(chars)
		}
		for _, c := range chars {
			out.WriteRune(c.char)
		}
		text = text[end:]
	}
}

// segmentAround returns the shortest stretch around text[at] that nothing outside affects.
func (f normalForm) segmentAround(text string, at int) (start, end int) {
	isBoundary := func(i int) bool {
		char := f.form.PropertiesString(text[i:])
		if parts := char.Decomposition(); parts != nil {
			char = f.form.Properties(parts)
		}
		return utf8.RuneStart(text[i]) && char.BoundaryBefore()
	}
	start, end = at, at+1
	for start > 0 && !isBoundary(start) {
		start--
	}
	for end < len(text) && !isBoundary(end) {
		end++
	}
	return start, end
}

// combining is a character with its canonical combining class, which is 0 for a starter.
type combining struct {
	char  rune
	class uint8
}

// decompose appends the parts of text's characters, with each run of marks in order.
func (f normalForm) decompose(chars []combining, text string) []combining {
	for _, r := range text {
		if !unicode.Is(unicode9, r) {
			chars = append(chars, combining{r, 0})
			continue
		}
		for _, part := range f.decomposed.String(string(r)) {
			chars = append(chars, combining{part, norm.NFD.PropertiesString(string(part)).CCC()})
		}
	}
	for start := 0; start < len(chars); {
		end := start
		for end < len(chars) && chars[end].class != 0 {
			end++
		}
		slices.SortStableFunc(chars[start:end], func(a, b combining) int { return cmp.Compare(a.class, b.class) })
		start = end + 1
	}
	return chars
}

// compose joins, in place, each character to the last starter unless one between blocks it.
func compose(chars []combining) []combining {
	kept, starter := chars[:0], -1
	for _, c := range chars {
		if last := len(kept) - 1; starter >= 0 && (last == starter || kept[last].class < c.class) {
			if composite, ok := composePair(kept[starter].char, c.char); ok {
				kept[starter].char = composite
				continue
			}
		}
		if c.class == 0 {
			starter = len(kept)
		}
		kept = append(kept, c)
	}
	return kept
}

func composePair(starter, next rune) (composite rune, ok bool) {
	if !unicode.Is(unicode9, starter) || !unicode.Is(unicode9, next) {
		return 0, false
	}
	joined := norm.NFC.String(string([]rune{starter, next}))
	composite, size := utf8.DecodeRuneInString(joined)
	return composite, size == len(joined)
}
