package pattern

import (
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/rangetable"
)

// The reference tokenizers classify characters by Unicode 16. Go's tables follow the
// compiler, so they are cut down to Unicode 15 and then corrected by the table unicode16.

var unicode15 = sync.OnceValue(func() charset { return fromTable(rangetable.Assigned("15.0.0")) })

// categories holds each two-letter general category.
var categories = sync.OnceValue(func() map[string]charset {
	var corrected charset
	for _, set := range unicode16 {
		corrected = union(corrected, set)
	}
	unchanged := unicode15().intersect(corrected.complement())
	sets := map[string]charset{"Cn": union(unicode15(), corrected).complement()}
	for name, table := range unicode.Categories {
		if len(name) == 2 && name != "LC" && name != "Cn" {
			sets[name] = union(fromTable(table).intersect(unchanged), unicode16[name])
		}
	}
	return sets
})

// scripts lists the scripts that a pattern may name, with what each gained after Unicode 15.
var scripts = map[string]charset{"Han": {{0x2EBF0, 0x2EE5D}}, "Hangul": nil, "Hiragana": nil, "Katakana": nil}

var whitespace = fromTable(unicode.White_Space)

// property returns the set that \p{name} stands for.
func property(name string) (set charset, ok bool) {
	if gained, ok := scripts[name]; ok {
		return union(fromTable(unicode.Scripts[name]).intersect(unicode15()), gained), true
	}
	var members []charset
	for category, set := range categories() {
		if name != "" && strings.HasPrefix(category, name) {
			members = append(members, set)
		}
	}
	return union(members...), members != nil
}

var word = sync.OnceValue(func() charset {
	sets := []charset{fromTable(unicode.Other_Alphabetic).intersect(unicode15()), fromTable(unicode.Join_Control)}
	for _, name := range []string{"L", "M", "Nd", "Nl", "Pc"} {
		set, _ := property(name)
		sets = append(sets, set)
	}
	return union(sets...)
})

// IsWord reports whether r is a word character, as Unicode defines \w.
func IsWord(r rune) bool { return word().contains(r) }
