package loadgen

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
	"github.com/goloadgen/go-loadgen/internal/wire"
)

const (
	dialTimeout    = 10 * time.Second
	minCallTimeout = 10 * time.Second // a tight limit on the load must not keep a run from starting
	maxReplyHead   = 64 << 10
	maxReplyBody   = 64 << 20
	byteOrderMark  = "\uFEFF"
)

// A Server makes the calls that are no part of the load, such as for the list of models or a
// metrics page. It is safe for concurrent use. It keeps no connection open, so it needs no closing.
type Server struct {
	options   wire.Options // for the load's client
	header    http.Header
	transport *http.Transport

	name  string // its URL without the API's route or any credential
	api   API
	root  string // the path before /v1, where /tokenize and /metrics are
	base  string // the path before /completions and /models
	path  string // of api, if the URL gave it whole
	query string // with its "?"

	listsModels atomic.Bool // as far as is known

	credentials secret.Set // hidden everywhere
	secrets     secret.Set // those and any header's value; hidden in all but labels
}

// NewServer returns the server that cfg describes, without contacting it. It uses cfg's URL,
// API and connection settings, and needs no Workload.
func NewServer(cfg Config) (*Server, error) {
	cfg = cfg.withDefaults()
	address, err := parseURL(cfg.URL, sendsKey(cfg))
	if err != nil {
		return nil, err
	}
	s := &Server{header: commonHeader(cfg, address.User), transport: newTransport(cfg)}
	if err := s.route(address, cfg.API); err != nil {
		return nil, err
	}
	lines, err := appendHeader(nil, s.header)
	if err != nil {
		return nil, err
	}
	s.credentials = credentials(cfg, address, lines)
	s.secrets = withHeaderValues(s.credentials, cfg.Header)
	s.options = wire.Options{
		URL: &url.URL{Scheme: address.Scheme, Host: address.Host}, Header: lines,
		TLS: cfg.TLS, Proxy: cfg.Proxy, Dial: cfg.Dial, Timeout: cfg.Timeout, IdleTimeout: cfg.IdleTimeout,
		Secrets: s.secrets,
	}
	s.name = s.options.URL.String() + s.root + s.secrets.Hide(s.query)
	if err := s.options.Validate(); err != nil {
		return nil, err
	}
	return s, nil
}

func newTransport(cfg Config) *http.Transport {
	transport := &http.Transport{
		Proxy: http.ProxyURL(cfg.Proxy), OnProxyConnectResponse: checkTunnel,
		DialContext: cfg.Dial, TLSClientConfig: cmp.Or(cfg.TLS, new(tls.Config)).Clone(),
		TLSHandshakeTimeout: dialTimeout, MaxResponseHeaderBytes: maxReplyHead,
		DisableKeepAlives: true, DisableCompression: true,
	}
	transport.TLSClientConfig.NextProtos = []string{"http/1.1"} // as the load speaks
	if cfg.Dial == nil {
		transport.DialContext = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	return transport
}

func checkTunnel(_ context.Context, proxy *url.URL, _ *http.Request, reply *http.Response) error {
	switch reply.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusProxyAuthRequired:
		return fmt.Errorf("the proxy %s answered HTTP 407; put the right user and password in its URL", proxy.Host)
	}
	return fmt.Errorf("the proxy %s opened no tunnel: HTTP %d", proxy.Host, reply.StatusCode)
}

// Call sends one request, with the run's credentials, to a path such as "/health". The path is
// below the server's root, which is what precedes /v1 in its URL. A body is sent as JSON.
//
// No status is an error, and no redirect is followed. Call takes at most Config.Timeout, or 10
// seconds if that is more, and reads at most 64 MiB. Its errors show no secret, but the reply is
// as the server sent it.
func (s *Server) Call(ctx context.Context, method, path string, body []byte) (status int, reply []byte, err error) {
	got, err := s.send(ctx, method, s.address(path)+s.query, s.header, body, maxReplyBody)
	return got.status, got.body, err
}

// ListModels is a [Server.Call] for the list of models, which lies beside the API's routes.
func (s *Server) ListModels(ctx context.Context) (status int, reply []byte, err error) {
	got, err := s.send(ctx, http.MethodGet, s.modelsAddress()+s.query, s.header, nil, maxReplyBody)
	return got.status, got.body, err
}

// Redact returns text with "[redacted]" in place of each credential, as a result's labels have it.
func (s *Server) Redact(text string) string { return s.credentials.HideWhole(text) }

func (s *Server) redactLabels(labels map[string]string) map[string]string {
	if labels == nil {
		return nil
	}
	redacted := map[string]string{}
	for name, value := range labels {
		redacted[s.Redact(name)] = s.Redact(value)
	}
	return redacted
}

// A callReply is the answer to a call that is no part of the load.
type callReply struct {
	status   int
	location string
	body     []byte
}

func (s *Server) send(ctx context.Context, method, address string, header http.Header, body []byte, limit int64) (callReply, error) {
	ctx, cancel := context.WithTimeout(ctx, max(s.options.Timeout, minCallTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return callReply{}, s.secrets.HideInError(err)
	}
	request.Header, request.Host = header.Clone(), header.Get("Host")
	if len(body) > 0 && header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	reply, err := s.roundTrip(request, limit)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%s did not answer in time: %w", request.URL.Host, ctx.Err())
	}
	return reply, s.secrets.HideInError(err)
}

// roundTrip uses the transport alone, since an http.Client follows redirects and quotes URLs in errors.
func (s *Server) roundTrip(request *http.Request, limit int64) (callReply, error) {
	defer s.transport.CloseIdleConnections() // this ends a dial, which would outlive a cancelled request
	reply, err := s.transport.RoundTrip(request)
	if errors.Is(err, io.EOF) {
		return callReply{}, fmt.Errorf("it closed the connection without a word; check the URL's port and scheme (%w)", err)
	}
	if err != nil {
		return callReply{}, err
	}
	defer reply.Body.Close()
	var body []byte
	if reply.ContentLength <= limit {
		body, err = io.ReadAll(io.LimitReader(reply.Body, limit+1))
	}
	if err != nil {
		return callReply{}, fmt.Errorf("the reply broke off: %w", err)
	}
	if max(reply.ContentLength, int64(len(body))) > limit {
		return callReply{}, fmt.Errorf("the reply is larger than %d MiB", limit>>20)
	}
	return callReply{reply.StatusCode, reply.Header.Get("Location"), bytes.TrimPrefix(body, []byte(byteOrderMark))}, nil
}
