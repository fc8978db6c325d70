package wire

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

// dialTimeout covers connecting, a proxy's tunnel and the TLS handshake. It allows for three
// lost SYNs.
const dialTimeout = 10 * time.Second

// A route is the way to the server: directly or through a proxy, in clear or under TLS.
type route struct {
	server, proxy *url.URL
	tls, proxyTLS *tls.Config // every connection shares them
	dial          func(ctx context.Context, network, addr string) (net.Conn, error)
}

func newRoute(opts *Options) *route {
	r := &route{server: opts.URL, proxy: opts.Proxy, tls: cmp.Or(opts.TLS, new(tls.Config)).Clone(), dial: opts.Dial}
	r.tls.NextProtos, r.tls.DynamicRecordSizingDisabled = []string{"http/1.1"}, true
	r.tls.ServerName = cmp.Or(r.tls.ServerName, r.server.Hostname())
	if r.proxy != nil {
		r.proxyTLS = r.tls.Clone()
		r.proxyTLS.ServerName = r.proxy.Hostname()
	}
	if r.dial == nil {
		r.dial = (&net.Dialer{Control: beforeDial}).DialContext
	}
	return r
}

func (r *route) firstHop() *url.URL { return cmp.Or(r.proxy, r.server) }

// forwarded reports whether requests go to a proxy as they are, and not through a tunnel.
func (r *route) forwarded() bool { return r.proxy != nil && !isTLS(r.server) }

func (r *route) plain() bool { return !isTLS(r.server) && !isTLS(r.firstHop()) }

func isTLS(u *url.URL) bool { return u.Scheme == "https" }

func address(u *url.URL) string {
	port := "80"
	if isTLS(u) {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

// connect opens a connection to the first hop.
func (r *route) connect(ctx context.Context) (net.Conn, error) {
	conn, err := r.dial(ctx, "tcp", address(r.firstHop()))
	if err == nil {
		return conn, nil
	}
	if limit := limitError(err); limit != nil {
		return nil, limit
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err // without the addresses, which would be said twice
	}
	if r.proxy != nil {
		return nil, fmt.Errorf("cannot connect to the proxy %s: %w", address(r.proxy), err)
	}
	return nil, fmt.Errorf("cannot connect to %s: %w", address(r.server), err)
}

// secure lays over a connection to the first hop whatever the route needs: TLS to the proxy,
// a tunnel, TLS to the server. It closes the connection if that fails.
func (r *route) secure(ctx context.Context, base net.Conn) (net.Conn, error) {
	stop := context.AfterFunc(ctx, func() { _ = base.Close() })
	conn, err := r.layer(ctx, base)
	if !stop() {
		err = fmt.Errorf("no TLS connection to %s: %w", address(r.server), ctx.Err())
	}
	if err != nil {
		_ = base.Close()
		return nil, err
	}
	return conn, nil
}

func (r *route) layer(ctx context.Context, conn net.Conn) (net.Conn, error) {
	var err error
	if r.proxy != nil && isTLS(r.proxy) {
		if conn, err = handshake(ctx, conn, r.proxy, r.proxyTLS); err != nil {
			return nil, err
		}
	}
	if !isTLS(r.server) {
		return conn, nil
	}
	if r.proxy != nil {
		if err := r.tunnel(conn); err != nil {
			return nil, fmt.Errorf("the proxy %s opened no tunnel to %s: %w", address(r.proxy), address(r.server), err)
		}
	}
	return handshake(ctx, conn, r.server, r.tls)
}

func handshake(ctx context.Context, conn net.Conn, peer *url.URL, config *tls.Config) (net.Conn, error) {
	secured := tls.Client(conn, config)
	err := secured.HandshakeContext(ctx)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		const advice = "give its CA, or turn verification off"
		return nil, fmt.Errorf("the certificate of %s is not trusted; %s: %w", address(peer), advice, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return nil, fmt.Errorf("%s does not speak TLS; try http:// in its URL: %w", address(peer), err)
	}
	if err != nil {
		return nil, fmt.Errorf("the TLS handshake with %s failed: %w", address(peer), err)
	}
	return secured, nil
}

func (r *route) tunnel(conn net.Conn) error {
	request := fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n", address(r.server))
	if r.proxy.User != nil {
		request += "Proxy-Authorization: Basic " + secret.Basic(r.proxy.User) + "\r\n"
	}
	if _, err := conn.Write([]byte(request + "\r\n")); err != nil {
		return err
	}
	// A TLS server says nothing first, so this buffer cannot swallow any of its bytes.
	var header fasthttp.ResponseHeader
	if err := header.Read(bufio.NewReaderSize(conn, maxHead)); err != nil {
		return errors.New("its answer is not HTTP; check the proxy's address")
	}
	switch status := header.StatusCode(); {
	case status == fasthttp.StatusProxyAuthRequired:
		return errors.New("HTTP 407; put the right user and password in the proxy's URL")
	case status/100 != 2:
		return fmt.Errorf("HTTP %d %s", status, fasthttp.StatusMessage(status))
	}
	return nil
}
