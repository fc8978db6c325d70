package loadgen

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	hidden = "[hidden]"
	// Hiding anything shorter would garble ordinary words.
	minSecretLength = 4
	// A server may quote only the start of a key, and a long message is cut short.
	minSecretPrefix = 12
)

// secretName matches the names of headers, query parameters and body fields that hold credentials.
var secretName = regexp.MustCompile(`(?i)auth|secret|passw|cookie|credential|signature|key$|^sig$|(^|access|api|session|security|private|[xX])[-_]?token$`)

// secrets are the strings that must reach no result, record or error, longest first.
type secrets []string

func findSecrets(cfg Config, address *url.URL) secrets {
	found := secrets{strings.TrimSpace(cfg.APIKey)}
	for _, u := range []*url.URL{address, cfg.Proxy} {
		if u != nil && u.User != nil {
			password, _ := u.User.Password()
			found = append(found, password, basicToken(u.User))
		}
	}
	for name, values := range cfg.Header {
		for _, value := range values {
			// Any long value may be a credential under a name of the gateway's own.
			if secretName.MatchString(name) || len(value) >= minSecretPrefix && !strings.EqualFold(name, "Host") {
				_, token, _ := strings.Cut(value, " ")
				found = append(found, value, token)
			}
		}
	}
	for name, values := range address.Query() {
		if secretName.MatchString(name) {
			found = append(found, values[0], url.QueryEscape(values[0]))
		}
	}
	for name, value := range cfg.ExtraBody {
		if text, ok := value.(string); ok && secretName.MatchString(name) {
			found = append(found, text)
		}
	}
	found = slices.DeleteFunc(found, func(s string) bool { return len(s) < minSecretLength })
	slices.SortFunc(found, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return found
}

func hasCredentials(header http.Header) bool {
	for name := range header {
		if secretName.MatchString(name) {
			return true
		}
	}
	return false
}

func (s secrets) hide(text string) string {
	for _, secret := range s {
		start := secret[:min(len(secret), minSecretPrefix)]
		for n := len(secret); n >= len(start) && strings.Contains(text, start); n-- {
			text = strings.ReplaceAll(text, secret[:n], hidden)
		}
		for n := len(start); n >= minSecretLength && strings.HasSuffix(text, "…"); n-- { // cut short within it
			text = strings.Replace(text, start[:n]+"…", hidden+"…", 1)
		}
	}
	return text
}

// hideInJSON marshals an object that is known to marshal, with its secrets hidden.
func (s secrets) hideInJSON(object map[string]any) json.RawMessage {
	encoded, _ := json.Marshal(s.hideIn(object))
	return encoded
}

func (s secrets) hideIn(object map[string]any) map[string]any {
	safe := make(map[string]any, len(object))
	for name, value := range object {
		switch typed := value.(type) {
		case map[string]any:
			value = s.hideIn(typed)
		case string:
			if value = s.hide(typed); secretName.MatchString(name) {
				value = hidden
			}
		}
		safe[name] = value
	}
	return safe
}

// hideInError returns err with its secrets hidden. It still unwraps to the same causes.
func (s secrets) hideInError(err error) error {
	if err == nil || s.hide(err.Error()) == err.Error() {
		return err
	}
	return &explainedError{s.hide(err.Error()), []error{err}}
}
