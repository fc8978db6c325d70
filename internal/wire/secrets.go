package wire

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

const (
	maxMessage = 500 // bytes
	redacted   = "[redacted]"

	// Servers echo keys cut short, escaped or partly starred out, so any run of this many
	// bytes from a secret is hidden, not only the whole of it.
	secretRun = 8
)

// secrets are strings that no message may show.
type secrets []string

func secretsOf(opts *Options) secrets {
	all := secrets(nil).with(opts.Header)
	if opts.Proxy != nil && opts.Proxy.User != nil {
		password, _ := opts.Proxy.User.Password()
		all = append(all, password, basicCredentials(opts.Proxy.User))
	}
	return all
}

// with returns s and the values of those headers that look like credentials.
func (s secrets) with(headers [][2]string) secrets {
	all := slices.Clip(s)
	for _, header := range headers {
		name, value := strings.ToLower(header[0]), strings.TrimSpace(header[1])
		inName := func(word string) bool { return strings.Contains(name, word) }
		if !slices.ContainsFunc([]string{"auth", "key", "token", "secret", "cookie", "password"}, inName) {
			continue
		}
		if _, credentials, ok := strings.Cut(value, " "); ok && inName("authorization") {
			value = strings.TrimSpace(credentials)
		}
		all = append(all, value)
	}
	return all
}

func basicCredentials(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// clean makes a server's text one short, printable line with no secret in it.
func (s secrets) clean(text string) string {
	text = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, text)
	text = s.redact(strings.Join(strings.Fields(text), " "))
	if len(text) > maxMessage {
		text = strings.ToValidUTF8(text[:maxMessage-len("…")], "") + "…"
	}
	return text
}

func (s secrets) redact(text string) string {
	hidden := make([]bool, len(text))
	for _, secret := range s {
		run := min(len(secret), secretRun)
		for i := 0; run > 0 && i+run <= len(text); i++ {
			// A short secret counts only as a word, or the key "x" would spoil every message.
			if strings.Contains(secret, text[i:i+run]) && (run == secretRun || isWord(text, i, i+run)) {
				for j := range run {
					hidden[i+j] = true
				}
			}
		}
	}
	var out strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			out.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			out.WriteString(redacted)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

func isWord(text string, start, end int) bool {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (isDigit(text[i]) || text[i]|0x20-'a' < 26)
	}
	return !inWord(start-1) && !inWord(end)
}

// A cleanError shows a cleaned message, and still unwraps to its cause.
type cleanError struct {
	message string
	cause   error
}

func (e *cleanError) Error() string { return e.message }
func (e *cleanError) Unwrap() error { return e.cause }

func (s secrets) cleanError(err error) error {
	if err == nil {
		return nil
	}
	return &cleanError{s.clean(err.Error()), err}
}
