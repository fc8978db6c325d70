package pattern

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func findAll(p *Pattern, text string) (matches []string) {
	for start, end := p.Find(text); start < end; start, end = p.Find(text) {
		matches, text = append(matches, text[start:end]), text[end:]
	}
	return matches
}

func TestFind(t *testing.T) {
	for _, tc := range []struct{ source, text, want string }{
		{`a|ab`, "ab", "a"},
		{`\s+(?!\S)|\s+`, "a   b \u00a0", "  | | \u00a0"},
		{`a+(?=b)`, "aac aab a", "aa"},
		{`\s+$`, "a b \nc ", " | "},
		{`\p{N}{1,3}`, "12345²", "123|45²"},
		{`(?i:'s|'ll)`, "'S'ſ'Ll't", "'S|'ſ|'Ll"},
		{`(?i:[^a-c])`, "aBd", "d"},
		{`[\p{L}&&[^\p{Han}]]+`, "ab中é\U0002ebf0", "ab|é"},
		{`[ab]?+b`, "b ab", "ab"},
		{`a++[ab]`, "aa aab", "aab"},
		{`[\x{41}-\u0043\]-]`, "AC]-D", "A|C|]|-"},
		{`\p{Lu}`, "\u1c89\ua7ce", "\u1c89"},         // new in Unicode 16, and in 17
		{`\p{Mc}`, "\U0001171e\u0301", "\U0001171e"}, // Mn until Unicode 16
	} {
		p, err := Compile(tc.source)
		if err != nil {
			t.Errorf("%s: %v", tc.source, err)
		} else if got := strings.Join(findAll(p, tc.text), "|"); got != tc.want {
			t.Errorf("%s in %q: got %q, want %q", tc.source, tc.text, got, tc.want)
		}
	}
}

func TestCompileRefuses(t *testing.T) {
	for source, want := range map[string]string{
		`(?<=a)b`:        `group "(?<="`,
		`a(?!bc)`:        "more than one character",
		`\w`:             `\w is not`,
		`\p{Latin}`:      `\p{Latin} is not`,
		`[[:alpha:]]`:    "POSIX",
		`^a`:             `"^" is not`,
		`a{1,3}+`:        `"+" is not`,
		`(?i:é)`:         "ignoring the case",
		`a*`:             "empty text",
		`(a`:             `missing ")"`,
		`a)`:             "unmatched",
		`[b-a]`:          "out of order",
		`a{99999999}`:    "too complex",
		`[ab]*a[ab]{20}`: "too complex",
	} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got the error %q, want one with %q", source, err, want)
		}
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	atom := rapid.SampledFrom([]string{"a", "b", "é", "[ab]", "[^a]", "."})
	count := rapid.SampledFrom([]string{"", "", "?", "*", "+", "+?", "??", "{1,2}"})
	sequence := rapid.Custom(func(t *rapid.T) string {
		return atom.Draw(t, "") + count.Draw(t, "") + atom.Draw(t, "") + atom.Draw(t, "") + count.Draw(t, "")
	})
	rapid.Check(t, func(t *rapid.T) {
		source := sequence.Draw(t, "") + "|(?:" + sequence.Draw(t, "") + "|" + atom.Draw(t, "") + ")+"
		text := rapid.StringOfN(rapid.RuneFrom([]rune("abé\n")), 10, 60, -1).Draw(t, "text")
		p, err := Compile(source)
		if err != nil {
			t.Fatal(source, err)
		}
		if got, want := findAll(p, text), regexp.MustCompile(source).FindAllString(text, -1); !slices.Equal(got, want) {
			t.Fatalf("%s: got %q, want %q", source, got, want)
		}
	})
}

func FuzzCompile(f *testing.F) {
	f.Add(`(?i:'s|'t)|[^\r\n\p{L}&&[^a-z]]?+\d{1,3}|\s+(?!\S)|\x{41}+?$`, "it's 12345  é")
	f.Fuzz(func(t *testing.T, source, text string) {
		if p, err := Compile(source); err == nil {
			if start, end := p.Find(text); end > len(text) || start >= end && start != len(text) {
				t.Errorf("found %d to %d in %d bytes", start, end, len(text))
			}
		}
	})
}
