package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/system/version"
	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

func sendsKey(cfg Config) bool {
	return cfg.APIKey != "" || slices.ContainsFunc(slices.Collect(maps.Keys(cfg.Header)), secret.IsName)
}

// credentials returns what cfg gives in places for credentials. No text may show these.
func credentials(cfg Config, address *url.URL, header [][2]string) secret.Set {
	found := secret.Set{strings.TrimSpace(cfg.APIKey)}
	found = found.WithURL(address).WithURL(cfg.Proxy).WithHeaders(header).WithFields(cfg.ExtraBody)
	for _, page := range slices.Concat(cfg.MetricsURLs, cfg.PowerURLs, cfg.OtherURLs) {
		address, _ := parseURL(page, false) // a bad one is reported where it is used
		found = found.WithURL(address)
	}
	return found
}

// withHeaderValues adds the other headers' values, since a gateway may take its key under any name.
func withHeaderValues(found secret.Set, header http.Header) secret.Set {
	const minKeyLength = 8
	for name, values := range header {
		if slices.Contains([]string{"Host", "Accept", "Content-Type"}, http.CanonicalHeaderKey(name)) {
			continue
		}
		for _, value := range values {
			if len(value) >= minKeyLength {
				found = found.With(value)
			}
		}
	}
	return found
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
		return nil, errors.New("the server's URL is not valid: " +
			"check its host and port, and percent-encode any / ? # or % in its password")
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
	case strings.Contains(address.Host, ","):
		return nil, errors.New("the server's URL has a comma in its host: start each of several URLs with http:// or https://")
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

// ownPath matches a path that goes on after its version, as servers' own rerank routes do.
var ownPath = regexp.MustCompile(`/v\d+/.`)

func (s *Server) route(address *url.URL, asked API) error {
	path := strings.TrimRight(address.EscapedPath(), "/")
	s.api, s.base = cmp.Or(asked, Completions), strings.TrimSuffix(path, "/v1")+"/v1"
	switch api := protocol.AtPath(path); {
	case api == nil && asked == Rerank && ownPath.MatchString(path):
		s.path, s.base = path, path[:ownPath.FindStringIndex(path)[0]]+"/v1"
	case api == nil:
	case asked != "" && asked != API(api.Name):
		return fmt.Errorf("the URL ends in %s, but the %s API was asked for: drop one of the two", api.Route, asked)
	default:
		s.api, s.path, s.base = API(api.Name), path, strings.TrimSuffix(path, api.Route)
		if api != protocol.Find(api.Name) || api.Ranks { // these routes lie beside /v1 as well as below it
			s.base = strings.TrimSuffix(s.base, "/v1") + "/v1"
		}
	}
	if err := s.api.validate(); err != nil {
		return err
	}
	s.root = strings.TrimSuffix(s.base, "/v1")
	if address.RawQuery != "" {
		s.query = "?" + strings.ReplaceAll(address.RawQuery, " ", "%20")
	}
	return nil
}

// address returns the URL of a path below the root, without the query.
func (s *Server) address(path string) string {
	return s.options.URL.String() + s.root + "/" + strings.TrimPrefix(path, "/")
}

func (s *Server) modelsAddress() string { return s.options.URL.String() + s.base + "/models" }

// apiPath returns the path of an API's requests.
func (s *Server) apiPath(api API) string {
	if api == s.api && s.path != "" {
		return s.path
	}
	return s.base + protocol.Find(string(api)).Route
}

// loadPath returns the target of an API's requests.
func (s *Server) loadPath(api API) string { return s.apiPath(api) + s.query }

// dialect returns the form in which the server speaks an API.
func (s *Server) dialect(api API) *protocol.API {
	path := s.apiPath(api)
	if path == s.root+protocol.RerankTexts.Route && !s.listsModels.Load() {
		return protocol.RerankTexts // the others that have this route all list their models
	}
	return cmp.Or(protocol.AtPath(path), protocol.Find(string(api)))
}

// String returns the whole URL that the load goes to, without credentials.
func (s *Server) String() string {
	return s.options.URL.String() + s.apiPath(s.api) + s.secrets.Hide(s.query)
}

func commonHeader(cfg Config, user *url.Userinfo) http.Header {
	header := http.Header{"User-Agent": {"loadgen/" + version.String()}}
	if user != nil {
		header.Set("Authorization", "Basic "+secret.Basic(user))
	} else if key := strings.TrimSpace(cfg.APIKey); key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
	for name, values := range cfg.Header {
		header[http.CanonicalHeaderKey(name)] = values
	}
	return header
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
