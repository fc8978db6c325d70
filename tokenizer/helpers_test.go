package tokenizer_test

import (
	"testing"

	"github.com/goloadgen/go-loadgen/tokenizer"
)

func load(t testing.TB, path string) *tokenizer.Tokenizer {
	t.Helper()
	tok, err := tokenizer.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return tok
}
