package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/goloadgen/go-loadgen/internal/system/version"
	"github.com/goloadgen/go-loadgen/internal/text/secret"
	"github.com/goloadgen/go-loadgen/internal/wire"
)

// An endpoint is a server's routes, and the way to reach them.
type endpoint struct {
	options wire.Options
	api     API
	root    string // the path before /v1, where /tokenize and /metrics are
	base    string // the path before /completions and /models
	query   string // with its "?"
	secrets secret.Set
}

var routes = map[API]string{Completions: "/completions", Chat: "/chat/completions"}

func newEndpoint(cfg Config) (*endpoint, error) {
	address, err := parseURL(cfg.URL, cfg.APIKey != "" || slices.ContainsFunc(slices.Collect(maps.Keys(cfg.Header)), secret.IsName))
	if err != nil {
		return nil, err
	}
	e := new(endpoint)
	if err := e.route(address, cfg.API); err != nil {
		return nil, err
	}
	header, err := commonHeader(cfg, address.User)
	if err != nil {
		return nil, err
	}
	e.options = wire.Options{
		URL: &url.URL{Scheme: address.Scheme, Host: address.Host}, Header: header,
		TLS: cfg.TLS, Proxy: cfg.Proxy, Dial: cfg.Dial, Timeout: cfg.Timeout, IdleTimeout: cfg.IdleTimeout,
		Secrets: otherSecrets(cfg).WithURL(address),
	}
	e.secrets = e.options.AllSecrets()
	return e, e.options.Validate()
}

// otherSecrets returns those that are not in a header whose name gives them away.
func otherSecrets(cfg Config) (found secret.Set) {
	const minKeyLength = 8
	for name, values := range cfg.Header {
		for _, value := range values {
			// A long value may be a credential under a name of the gateway's own.
			if len(value) >= minKeyLength && !slices.Contains([]string{"Host", "Accept", "Content-Type"}, http.CanonicalHeaderKey(name)) {
				found = found.With(value)
			}
		}
	}
	return append(found.WithFields(cfg.ExtraBody), cfg.APIKey)
}

func parseURL(text string, sendsKey bool) (*url.URL, error) {
	const example = "give one such as http://127.0.0.1:8000"
	text = strings.TrimSpace(text)
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil && strings.Contains(text, "@") { // even the cause may quote part of a password
		return nil, errors.New("the server's URL is not valid: check its host and port, and percent-encode any / ? # or % in its password")
	}
	if err != nil {
		// The url.Error around the cause quotes the URL, password and all.
		return nil, fmt.Errorf("the server's URL is not valid (%w): %s", errors.Unwrap(err), example)
	}
	port, _ := strconv.Atoi(cmp.Or(address.Port(), "80"))
	switch {
	case address.Scheme != "http" && address.Scheme != "https":
		return nil, fmt.Errorf("the server's URL has the scheme %q: use http or https", address.Scheme)
	case address.Hostname() == "":
		return nil, errors.New("the server's URL has no host: " + example)
	case port < 1 || port > 65535:
		return nil, fmt.Errorf("the server's URL has the port %s: ports go from 1 to 65535", address.Port())
	case !hasScheme && (sendsKey || address.User != nil) && !isThisMachine(address.Hostname()):
		return nil, fmt.Errorf("the API key would go to %[1]s in clear text: write https://%[1]s, or http://%[1]s to allow that", address.Host)
	}
	return address, nil
}

func isThisMachine(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && (ip.IsLoopback() || ip.IsUnspecified())
}

func (e *endpoint) route(address *url.URL, asked API) error {
	path := strings.TrimRight(address.EscapedPath(), "/")
	e.api, e.base = cmp.Or(asked, Completions), strings.TrimSuffix(path, "/v1")+"/v1"
	for _, api := range []API{Chat, Completions} {
		if base, whole := strings.CutSuffix(path, routes[api]); whole {
			if asked != "" && asked != api {
				return fmt.Errorf("the URL ends in %s, but the %s API was asked for: drop one of the two", routes[api], asked)
			}
			e.api, e.base = api, base
			break
		}
	}
	e.root = strings.TrimSuffix(e.base, "/v1")
	if address.RawQuery != "" {
		e.query = "?" + strings.ReplaceAll(address.RawQuery, " ", "%20")
	}
	return nil
}

// path returns the request target that generates text.
func (e *endpoint) path() string { return e.base + routes[e.api] + e.query }

// String returns the whole URL that generates text, without credentials.
func (e *endpoint) String() string {
	return e.options.URL.String() + e.base + routes[e.api] + e.secrets.Hide(e.query)
}

func commonHeader(cfg Config, user *url.Userinfo) ([][2]string, error) {
	header := http.Header{"User-Agent": {"loadgen/" + version.String()}}
	if user != nil {
		header.Set("Authorization", "Basic "+secret.Basic(user))
	} else if key := strings.TrimSpace(cfg.APIKey); key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	for name, values := range cfg.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return appendHeader(nil, header)
}

func appendHeader(lines [][2]string, header http.Header) ([][2]string, error) {
	if len(header) == 0 {
		return lines, nil
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("a header has no name, or one that HTTP forbids: write it as 'Name: value'")
		}
		for _, value := range header[name] {
			if !httpguts.ValidHeaderFieldValue(value) {
				return nil, fmt.Errorf("the value of the header %s has a line break or a control character", name)
			}
			lines = append(lines, [2]string{name, value})
		}
	}
	return lines, nil
}
