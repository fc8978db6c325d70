package loadgen_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/sim"
	"github.com/goloadgen/go-loadgen/loadgen"
)

func trusting(server *sim.Server) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(server.CertPEM)
	return &tls.Config{RootCAs: roots}
}

// mustWork checks that the model list, the load and the metrics page all got through.
func (o outcome) mustWork() {
	o.t.Helper()
	o.is("error, tokens, model and metrics pages", []any{o.err, o.OutputTokens, o.Settings.Model, len(o.Server.Metrics.URLs)}, "[<nil> 64 sim 1]")
}

func (o outcome) mustNotStart(advice string) {
	o.t.Helper()
	if o.Result != nil || o.err == nil || !strings.Contains(o.err.Error(), advice) {
		o.t.Errorf("got the error %v, want one with %q and no result", o.err, advice)
	}
}

func TestOverHTTPS(t *testing.T) {
	server, plain := simulate(t, sim.Options{TLS: true}), simulate(t, sim.Options{})
	onBothReadPaths(t, "TLS", trial{config: loadgen.Config{URL: server.URL}}, func(t *testing.T, tr trial) {
		tr.try(t).mustNotStart("Config.TLS.RootCAs")
		for _, config := range []*tls.Config{trusting(server), {InsecureSkipVerify: true}} {
			tr.config.TLS = config
			o := tr.run(t)
			o.mustWork()
			o.is("handshakes are timed apart", o.Client.Handshake.Count() > 0, true)
		}
		tr.config.URL = strings.Replace(plain.URL, "http", "https", 1)
		tr.try(t).mustNotStart("use http://")
	})
}

func TestFaultsOverHTTPS(t *testing.T) {
	for _, c := range faultCases() {
		if c.config.NoStream || c.config.Timeout > 0 { // a short timeout may end the handshake instead
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			c.server.TLS, c.config.TLS = true, &tls.Config{InsecureSkipVerify: true}
			c.check(c.run(t))
		})
	}
}

func TestOverIPv6(t *testing.T) {
	probe, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	_ = probe.Close()
	onBothReadPaths(t, "IPv6", trial{server: sim.Options{Addr: "[::1]:0"}}, func(t *testing.T, tr trial) { tr.run(t).mustWork() })
}

func TestUnderAPathPrefix(t *testing.T) {
	server := simulate(t, sim.Options{Prefix: "/team a/llm"})
	for _, tail := range []string{"", "/", "/v1", "/v1/", "/v1/completions", "/v1/chat/completions?api-version=1"} {
		trial{config: loadgen.Config{URL: server.URL + tail}}.run(t).mustWork()
	}
}

// tunnel starts a proxy that connects to one address, whichever is asked for, for the user ann.
func tunnel(t *testing.T, to string, tunnels *atomic.Int64) *url.URL {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ann:right-password")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		if r.Header.Get("Authorization") != "" {
			t.Error("the proxy saw the API key")
		}
		server, err := net.Dial("tcp", to)
		if err != nil {
			t.Error(err)
			return
		}
		client, _, _ := http.NewResponseController(w).Hijack()
		tunnels.Add(1)
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		relay := func(dst, src net.Conn) {
			_, _ = io.Copy(dst, src)
			_ = dst.Close()
		}
		go relay(server, client)
		relay(client, server)
	}))
	t.Cleanup(proxy.Close)
	return &url.URL{Scheme: "http", Host: proxy.Listener.Addr().String()}
}

func TestThroughAProxy(t *testing.T) {
	server := simulate(t, sim.Options{TLS: true, APIKey: "open-sesame"})
	tr := trial{config: loadgen.Config{URL: server.URL, TLS: trusting(server), APIKey: "open-sesame"}}
	var tunnels atomic.Int64
	tr.config.Proxy = tunnel(t, strings.TrimPrefix(server.URL, "https://"), &tunnels)
	onBothReadPaths(t, "proxy", tr, func(t *testing.T, tr trial) {
		tr.config.Proxy.User = url.UserPassword("ann", "wrong-password")
		o := tr.try(t)
		o.mustNotStart("407")
		o.mustNotShow("wrong-password")

		tr.config.Proxy.User = url.UserPassword("ann", "right-password")
		o = tr.run(t)
		o.mustWork()
		o.mustNotShow("right-password")
		o.is("every connection is a tunnel", int(tunnels.Load()) >= server.Connections(), true)
	})
}

// mustNotShow checks the result, the records and the error.
func (o outcome) mustNotShow(secret string) {
	o.t.Helper()
	saved, err := json.Marshal([]any{o.Result, o.records})
	if err != nil {
		o.t.Fatal(err)
	}
	text := fmt.Sprintf("%s %+v %+v %v", saved, o.Result, o.records, o.err)
	if at := strings.Index(text, secret); at >= 0 {
		o.t.Errorf("a secret shows in …%s", text[max(0, at-100):at+len(secret)])
	}
}

func TestNoKeyReachesAResultARecordOrAnError(t *testing.T) {
	const key, telltale = "sk-Zq7x/Wv9+0123456789abcdefghij", "Zq7x"
	// Each reply repeats whatever the request held, as careless gateways do.
	replies := map[string]string{
		"a refusal":       "HTTP/1.1 401 Unauthorized\r\n\r\n" + `{"error":{"message":"bad key ECHO"}}`,
		"a long refusal":  "HTTP/1.1 500 Oops\r\n\r\n" + strings.Repeat("ECHO ", 200),
		"a status line":   "HTTP/1.1 400 ECHO\r\n\r\n",
		"a redirect":      "HTTP/1.1 307 Temporary Redirect\r\nLocation: /login?ECHO\r\n\r\n",
		"a page":          "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<html><title>ECHO</title></html>",
		"no HTTP":         "ECHO\r\n\r\n",
		"an error event":  "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {\"error\":\"ECHO\"}\n\n",
		"a bad event":     "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {ECHO\n\n",
		"a finish reason": "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" + `data: {"choices":[{"text":"a","finish_reason":"ECHO"}]}` + "\n\n",
		"a model list":    "HTTP/1.1 200 OK\r\n\r\n" + `{"data":[{"id":"ECHO","owned_by":"ECHO"},{"id":"other"}]}`,
	}
	ways := map[string]func(address string) loadgen.Config{
		"as the key":  func(a string) loadgen.Config { return loadgen.Config{URL: a, APIKey: key} },
		"in a header": func(a string) loadgen.Config { return loadgen.Config{URL: a, Header: http.Header{"X-Api-Key": {key}}} },
		"in a query":  func(a string) loadgen.Config { return loadgen.Config{URL: a + "?key=" + url.QueryEscape(key)} },
		"in the URL": func(a string) loadgen.Config {
			return loadgen.Config{URL: url.UserPassword("ann", key).String() + "@" + a}
		},
	}
	for replyName, reply := range replies {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, strings.ReplaceAll(reply, "ECHO", r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.URL.RawQuery))
		}))
		t.Cleanup(server.Close)
		listing := scripted(t, server.Config.Handler.ServeHTTP)
		for wayName, way := range ways {
			t.Run(replyName+"/"+wayName, func(t *testing.T) {
				for _, address := range []string{server.URL, listing} { // the first fails to start
					o := trial{config: way(strings.TrimPrefix(address, "http://"))}.try(t)
					o.mustNotShow(telltale)
					o.mustNotShow(base64.StdEncoding.EncodeToString([]byte("ann:" + key))[8:16])
				}
			})
		}
	}
}

func TestNoCredentialInAnOddPlaceIsShown(t *testing.T) {
	const key = "Zq7xWv91"
	echoing := scripted(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "not "+key, http.StatusBadRequest) })
	quiet := scripted(t, streaming(`{"choices":[{"text":"a"}]}`, "[DONE]"))
	host := strings.TrimPrefix(echoing, "http://")
	for name, cfg := range map[string]loadgen.Config{
		"a header of any name":     {URL: echoing, Header: http.Header{"X-Tenant": {key}}},
		"deep in the body":         {URL: echoing, ExtraBody: map[string]any{"a": []map[string]string{{"password": key}}}},
		"a list in the body":       {URL: echoing, APIKey: key, ExtraBody: map[string]any{"a": []any{key}}},
		"an unescaped password":    {URL: "http://ann:" + key + "/x@" + host},
		"a page's broken password": {URL: quiet, MetricsURLs: []string{"http://ann:" + key + "/x@" + host}},
		"a page with no scheme":    {URL: quiet, MetricsURLs: []string{"ann:" + key + "@" + host}},
	} {
		t.Run(name, func(t *testing.T) { trial{config: cfg}.try(t).mustNotShow(key) })
	}
}

func TestAKeyThatSpellsTheSimulatorsNameDoesNotHideIt(t *testing.T) {
	if o := (trial{config: loadgen.Config{APIKey: "sk-loadgen-test"}}).try(t); !o.Warned("simulated") {
		t.Error("the result is not marked as simulated")
	}
}

func TestAnOversizedMetricsPageIsNotRead(t *testing.T) {
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(17<<20))
	}))
	t.Cleanup(page.Close)
	o := trial{config: loadgen.Config{MetricsURLs: []string{page.URL}}}.run(t)
	if notes := fmt.Sprint(o.Server.Metrics.Notes); o.err != nil || !strings.Contains(notes, "larger than 16 MiB") {
		t.Errorf("got the error %v and the notes %s", o.err, notes)
	}
}
