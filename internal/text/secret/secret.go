// Package secret keeps credentials out of results, records and errors. A value is secret because
// of where it was given, never because of how it looks.
package secret

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// Servers echo keys cut short, escaped or partly starred out, so Hide takes any run of this
// many bytes from a secret for the secret.
const runLength = 8

var (
	credentialName = regexp.MustCompile(
		`(?i)auth|secret|passw|cookie|credential|signature|key$|^sig$|(^|-|access|api|session|security|private)_?token$`)
	// These words hold one of those, and name no credential: such a key only sorts requests.
	plainWords = regexp.MustCompile(`(?i)(cache|routing|affinity|partition|idempotency)[-_]?key$|authors?([-_]|$)`)
)

// IsName reports whether a header, a query parameter or a body field of this name is a place for a credential.
func IsName(name string) bool {
	return credentialName.MatchString(plainWords.ReplaceAllString(name, ""))
}

// Basic returns the token with which HTTP's Basic scheme sends a user and a password.
func Basic(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// A Set holds strings that no text may show. Its methods never change it.
type Set []string

// With returns s and a header's value, without any scheme such as "Bearer".
func (s Set) With(value string) Set {
	if scheme, token, ok := strings.Cut(strings.TrimSpace(value), " "); ok && len(scheme) < runLength {
		value = token
	}
	s = append(slices.Clip(s), strings.TrimSpace(value))
	for cookie := range strings.SplitSeq(value, ";") {
		if _, token, _ := strings.Cut(cookie, "="); len(token) >= runLength {
			s = append(s, token)
		}
	}
	return s
}

// WithHeaders returns s and the credentials among headers.
func (s Set) WithHeaders(headers [][2]string) Set {
	for _, header := range headers {
		if IsName(header[0]) {
			s = s.With(header[1])
		}
	}
	return s
}

// WithURL returns s and the credentials in a URL, which may be nil.
func (s Set) WithURL(address *url.URL) Set {
	if address == nil {
		return s
	}
	s = slices.Clip(s)
	if address.User != nil {
		password, _ := address.User.Password()
		_, escaped, _ := strings.Cut(address.User.String(), ":")
		s = append(s, password, escaped, Basic(address.User))
	}
	for pair := range strings.SplitSeq(address.RawQuery, "&") {
		name, written, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		if IsName(name) {
			value, _ := url.QueryUnescape(written)
			s = append(s, written, value, url.QueryEscape(value))
		}
	}
	return s
}

// Hide is for a server's words. It returns text with a Mark in place of each secret, or part of one.
func (s Set) Hide(text string) string { return s.hide(text, runLength) }

// HideWhole is for the user's words, which may share a part with a secret by chance. It returns
// text with a Mark in place of each whole secret.
func (s Set) HideWhole(text string) string { return s.hide(text, math.MaxInt) }

func (s Set) hide(text string, longestRun int) string {
	hidden := make([]bool, len(text))
	for _, secret := range s {
		run := min(len(secret), longestRun)
		for i := 0; run > 0 && i+run <= len(text); i++ {
			// A short secret counts only as a word, or the key "x" would spoil every message.
			if strings.Contains(secret, text[i:i+run]) && (run >= runLength || isWord(text, i, i+run)) {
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
			out.WriteString(Mark)
		}
	}
	return strings.ToValidUTF8(out.String(), "")
}

// Alike reports whether two texts are the same, except where one has a Mark.
func Alike(a, b string) bool { return couldHide(a, b) || couldHide(b, a) }

func couldHide(shown, text string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), regexp.QuoteMeta(Mark), ".*")
	matched, _ := regexp.MatchString("(?s)^"+pattern+"$", text) // only invalid UTF-8 fails, and matches nothing
	return matched
}

func isWord(text string, start, end int) bool {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && (text[i]-'0' < 10 || text[i]|0x20-'a' < 26)
	}
	return !inWord(start-1) && !inWord(end)
}

// HideInError returns err with its secrets hidden. It still unwraps to err.
func (s Set) HideInError(err error) error {
	if err == nil {
		return nil
	}
	return &hiddenError{s.Hide(err.Error()), err}
}

type hiddenError struct {
	text  string
	cause error
}

func (e *hiddenError) Error() string { return e.text }
func (e *hiddenError) Unwrap() error { return e.cause }

// WithFields returns s and the strings that a JSON object, at any depth, has in fields for credentials.
func (s Set) WithFields(object map[string]any) Set {
	s = slices.Clip(s)
	mapStrings(object, func(name, text string) string {
		if IsName(name) {
			s = append(s, text)
		}
		return text
	})
	return s
}

// HideInFields returns a copy of a JSON object with each whole secret hidden.
func (s Set) HideInFields(object map[string]any) map[string]any {
	return mapStrings(object, func(_, text string) string { return s.HideWhole(text) })
}

// mapStrings returns a copy of object with each string changed, or nil if it is not JSON.
func mapStrings(object map[string]any, change func(name, text string) string) (copied map[string]any) {
	encoded, _ := json.Marshal(object) // which leaves no Go types but the decoder's
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	_ = decoder.Decode(&copied)

	var walk func(name string, value any) any
	walk = func(name string, value any) any {
		switch typed := value.(type) {
		case string:
			return change(name, typed)
		case []any:
			for i, item := range typed {
				typed[i] = walk(name, item)
			}
		case map[string]any:
			for key, item := range typed {
				typed[key] = walk(key, item)
			}
		}
		return value
	}
	walk("", copied)
	return copied
}
