package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestIPv6(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		listener, err := net.Listen("tcp", "[::1]:0")
		if err != nil {
			t.Skip("this machine has no IPv6 loopback:", err)
		}
		wantTwo(t, do(t, serveOn(t, listener, path, answering(goodReply)).client(t), smallRequest))
	})
}

// serveProxy starts a proxy for one server, which wants the user "me" with the password "pa:ss word".
func serveProxy(t *testing.T, path readPath, target *server) *url.URL {
	t.Helper()
	proxy := serve(t, path, func(p *peer) {
		req := p.head()
		if req == nil {
			return
		}
		if req.Header.Get("Proxy-Authorization") != "Basic bWU6cGE6c3Mgd29yZA==" || req.URL.Host != target.opts.URL.Host {
			_, _ = io.Copy(io.Discard, req.Body)
			p.send(sized(http.StatusProxyAuthRequired, "not "+req.Header.Get("Proxy-Authorization")))
			return
		}
		upstream, err := net.Dial("tcp", target.opts.URL.Host)
		if err != nil {
			return
		}
		if req.Method == http.MethodConnect {
			p.send("HTTP/1.1 200 Connection established\r\n\r\n")
		} else {
			_ = req.Write(upstream)
		}
		var relay sync.WaitGroup
		relay.Go(func() { _, _ = io.Copy(p.Conn, upstream) })
		_, _ = io.Copy(upstream, p.in)
		upstream.Close()
		relay.Wait()
	})
	proxy.opts.URL.User = url.UserPassword("me", "pa:ss word")
	return proxy.opts.URL
}

func TestProxy(t *testing.T) {
	for _, proxyPath := range []readPath{defaultPath, tlsPath} {
		t.Run("proxy on "+string(proxyPath), func(t *testing.T) {
			onEachPath(t, func(t *testing.T, path readPath) {
				s := serve(t, path, answering(goodReply))
				_, s.opts.TLS = testTLS()
				s.opts.Proxy = serveProxy(t, proxyPath, s)
				wantTwo(t, do(t, s.client(t), smallRequest))

				s.opts.Proxy.User = url.UserPassword("me", "0123456789")
				kind, says := KindHTTPStatus, "not Basic [redacted]"
				if path.secure() {
					kind, says = KindDial, "HTTP 407; put the right user and password"
				}
				wantFailure(t, do(t, s.client(t), smallRequest), kind, says)
			})
		})
	}
}

func TestDialFailures(t *testing.T) {
	refusing := serve(t, dialerPath, nil)
	refusing.opts.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
	exhausted := serve(t, dialerPath, nil)
	exhausted.opts.Dial = func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: errProcessFiles}
	}
	untrusted := serve(t, tlsPath, answering(goodReply))
	untrusted.opts.TLS = nil
	plain := serve(t, defaultPath, stalling(""))
	plain.opts.URL.Scheme, plain.opts.Timeout = "https", 100*time.Millisecond
	notTLS := serve(t, defaultPath, func(p *peer) { p.send(sized(400, "what?")); <-p.over })
	notTLS.opts.URL.Scheme = "https"

	for _, c := range []struct {
		server     *server
		kind, says string
	}{
		{refusing, KindDial, "cannot connect to " + refusing.opts.URL.Host + ": connection refused"},
		{exhausted, KindClientLimit, "ulimit -n"},
		{untrusted, KindDial, "not trusted; give its CA"},
		{plain, KindDial, "deadline exceeded"},
		{notTLS, KindDial, "try http://"},
	} {
		client := c.server.client(t)
		wantFailure(t, do(t, client, smallRequest), c.kind, c.says)
		err := client.Connect(t.Context(), 3)
		if wantError(t, err, c.says); errors.Is(err, ErrLimit) != (c.kind == KindClientLimit) {
			t.Errorf("%v is taken for a local limit, or not, wrongly", err)
		}
	}

	err := untrusted.client(t).Connect(t.Context(), 1)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("%v hides its cause", err)
	}
}

func TestBadOptions(t *testing.T) {
	good := &url.URL{Scheme: "http", Host: "127.0.0.1:1"}
	for says, opts := range map[string]Options{
		"no host":             {},
		"use http or https":   {URL: &url.URL{Scheme: "ftp", Host: "127.0.0.1"}},
		"the proxy's URL":     {URL: good, Proxy: &url.URL{Scheme: "socks5", Host: "127.0.0.1:1"}},
		"negative":            {URL: good, Timeout: -1},
		"a header's name":     {URL: good, Header: [][2]string{{"Bearer secret", ""}}},
		"holds a line break":  {URL: good, Header: [][2]string{{"Authorization", "secret\r\nX: y"}}},
		"follows from the bo": {URL: good, Header: [][2]string{{"content-length", "1"}}},
	} {
		_, err := NewClient(opts)
		if wantError(t, err, says); strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%q quotes a header", err)
		}
	}
}

func TestBadHeadersAreNotQuoted(t *testing.T) {
	s := serve(t, defaultPath, stalling(streamHead+"Set-Cookie: session\r\nContent-Length: x\r\n\r\n"))
	reply := do(t, s.client(t), smallRequest)
	wantFailure(t, reply, KindMalformed, "not valid HTTP")
	if strings.Contains(reply.Message, "session") {
		t.Errorf("%q quotes a header", reply.Message)
	}
}

func TestPortLimit(t *testing.T) {
	if err := checkPorts(28232, "32768\t60999\n"); err != nil {
		t.Error(err)
	}
	wantError(t, checkPorts(28233, "32768\t60999\n"), "there are 28232: widen the range")
}
