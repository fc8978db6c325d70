package tokenizer_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/goloadgen/go-loadgen/tokenizer"
)

func FuzzEncode(f *testing.F) {
	bytes := loadJSON(f, byteLevel(f, ``))
	llama := loadJSON(f, letters(f, llamaNormalizer+","+llamaDecoder, ``))
	nfc := loadJSON(f, byteLevel(f, `"normalizer":{"type":"NFC"}`))
	for _, text := range []string{"", " baba's 12\r\n  <|im_end|>", "ab> c\xff", "e\u0323\u0301\u1100\u1161", strings.Repeat("aabc", 40)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		valid := string([]rune(text))
		if got := bytes.Decode(bytes.Encode(text)); got != valid {
			t.Errorf("byte-level gave back %+q", got)
		}
		if got := llama.Decode(llama.Encode(text)); got != strings.ReplaceAll(valid, "▁", " ") {
			t.Errorf("byte fallback gave back %+q", got)
		}
		got, want := norm.NFD.String(nfc.Decode(nfc.Encode(text))), norm.NFD.String(valid)
		if got != want && !strings.Contains(got+want, norm.GraphemeJoiner) {
			t.Errorf("NFC gave %+q, which is not equivalent", got)
		}
	})
}

// Whatever loads must also work.
func FuzzLoad(f *testing.F) {
	const model = `"model":{"vocab":{"a":0,"b":1,"ab":2,"▁":3,"Ġ":4,"<0x41>":5},"merges":["a b"],"unk_token":"a","byte_fallback":false}`
	const config = `{"bos_token":"a","chat_template":"{% for m in messages %}{{- m.content | trim }}{% endfor %}"}`
	for _, members := range []string{
		llamaNormalizer + "," + llamaDecoder + "," + bosAndEOS,
		metaspace("first", true) + "," + added(f, "<s>,lstrip,rstrip", "b,normalized,single_word"),
		split(f, `(?i:'s)|[^\s\p{L}]{1,3}|\s+(?!\S)`, "MergedWithNext", true),
		`"normalizer":{"type":"NFC"},"pre_tokenizer":{"type":"ByteLevel","use_regex":false},"decoder":{"type":"ByteLevel"}`,
	} {
		f.Add("{"+members+","+model+"}", config, "ab <s> é")
	}
	f.Add(ranks(), kimiConfig, "abc[BOS]")
	f.Fuzz(func(t *testing.T, vocabulary, config, text string) {
		tok, err := tokenizer.Parse(vocabulary, config)
		if err != nil {
			return
		}
		if got := tok.Decode(tok.EncodeSpecial(text)); !utf8.ValidString(got) {
			t.Errorf("decoded to invalid UTF-8: %q", got)
		}
		for id, word := range tok.Words() {
			if ids := tok.Encode("a" + word); ids[len(ids)-1] != id {
				t.Errorf("the word %q is %v, not %d", word, ids, id)
			}
		}
		if got, err := tok.Chat(hello, tokenizer.ChatOptions{}); err != nil && got != "" {
			t.Errorf("Chat gave both %q and %v", got, err)
		}
	})
}
