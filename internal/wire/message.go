package wire

import (
	"strings"
	"unicode"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

// MaxMessage is the most bytes that a message has.
const MaxMessage = 500

// AllSecrets returns the strings that no message may show.
func (o *Options) AllSecrets() secret.Set { return o.Secrets.WithHeaders(o.Header).WithURL(o.Proxy) }

// Clean makes a server's text one short, printable line with no secret in it.
func Clean(text string, secrets secret.Set) string {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
	text = secrets.Hide(strings.Join(strings.Fields(text), " "))
	if len(text) > MaxMessage {
		text = strings.ToValidUTF8(text[:MaxMessage-len("…")], "") + "…"
	}
	return text
}
