package saved

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/goloadgen/go-loadgen/tokenizer"
)

// TokenizerIdentity returns how a sweep's saved points identify a tokenizer, wherever a resumed
// sweep finds its files. tok is nil unless the name is that of files. A name alone will not do,
// since most tokenizers are called tokenizer.json.
func TokenizerIdentity(name string, tok *tokenizer.Tokenizer) map[string]any {
	if absolute, err := filepath.Abs(cmp.Or(name, "auto")); err == nil {
		name = filepath.Base(absolute)
	}
	identity := map[string]any{"tokenizer": name}
	if tok != nil {
		ids := make([]int, tok.Len())
		for id := range ids {
			ids[id] = id
		}
		identity["vocabulary"] = fmt.Sprintf("%.6x", sha256.Sum256([]byte(tok.Decode(ids))))
	}
	return identity
}
