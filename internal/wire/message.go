package wire

import (
	"strings"
	"unicode"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

const maxMessage = 500 // bytes

// AllSecrets returns the strings that no message may show.
func (o *Options) AllSecrets() secret.Set { return o.Secrets.WithHeaders(o.Header).WithURL(o.Proxy) }

// clean makes a server's text one short, printable line with no secret in it.
func clean(text string, secrets secret.Set) string {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
	text = secrets.Hide(strings.Join(strings.Fields(text), " "))
	if len(text) > maxMessage {
		text = strings.ToValidUTF8(text[:maxMessage-len("…")], "") + "…"
	}
	return text
}
