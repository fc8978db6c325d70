package protocol

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestEscapedTextDecodesToItself(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"plain words ", "x", `"`, `\`, "\n", "\x00", "\x1f", " ", "!", "#", "[", "]", "\x7f", "é", "字", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), "")
		want := string([]rune(text))
		var got string
		if err := json.Unmarshal([]byte(`"`+escaped(text)+`"`), &got); err != nil || got != want {
			t.Fatalf("%q came back as %q, %v", text, got, err)
		}
		if plain := !strings.ContainsAny(text, "\"\\\n\x00\x1f") && text == want; plain == needsEscape(text) {
			t.Fatalf("needsEscape(%q) = %v", text, plain)
		}
	})
}
