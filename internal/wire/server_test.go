package wire

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A readPath is one of the ways in which a client reads its connections.
type readPath string

const (
	defaultPath readPath = "default" // epoll on Linux
	parkedPath  readPath = "punctual"
	dialerPath  readPath = "dialler"
	tlsPath     readPath = "TLS"

	dialerTLSPath readPath = "TLS over a dialler"
)

func (p readPath) secure() bool { return p == tlsPath || p == dialerTLSPath }

func onEachPath(t *testing.T, test func(t *testing.T, path readPath)) {
	t.Helper()
	t.Parallel()
	var paths sync.WaitGroup // not t.Parallel, which would let only a few of them wait at once
	for _, path := range []readPath{defaultPath, parkedPath, dialerPath, tlsPath, dialerTLSPath} {
		paths.Go(func() { t.Run(string(path), func(t *testing.T) { test(t, path) }) })
	}
	paths.Wait()
}

// testTLS borrows httptest's certificate, which is good for 127.0.0.1 and ::1.
var testTLS = sync.OnceValues(func() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &tls.Config{Certificates: lender.TLS.Certificates}, &tls.Config{RootCAs: roots}
})

// A peer is the server's end of a connection.
type peer struct {
	net.Conn
	tcp  *net.TCPConn
	in   *bufio.Reader
	over <-chan struct{} // closed when the test ends
}

// head reads a request up to its body, and returns nil if the client has gone.
func (p *peer) head() *http.Request {
	req, _ := http.ReadRequest(p.in)
	return req
}

// request reads a whole request, and reports whether there was one.
func (p *peer) request() bool {
	req := p.head()
	if req == nil {
		return false
	}
	_, err := io.Copy(io.Discard, req.Body)
	return err == nil
}

func (p *peer) send(raw string) bool {
	_, err := io.WriteString(p, raw)
	return err == nil
}

func (p *peer) reset() {
	_ = p.tcp.SetLinger(0)
	_ = p.tcp.Close()
}

// answering returns a script that gives every request the same reply.
func answering(raw string) func(*peer) {
	return func(p *peer) {
		for p.request() {
			p.send(raw)
		}
	}
}

// stalling returns a script that starts a reply and falls silent.
func stalling(raw string) func(*peer) {
	return func(p *peer) {
		_ = p.request() && p.send(raw)
		<-p.over
	}
}

// A server runs a script on each connection, and then closes it.
type server struct {
	opts     Options
	accepted atomic.Int64
}

func listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func serve(t testing.TB, path readPath, script func(*peer)) *server {
	t.Helper()
	return serveOn(t, listen(t), path, script)
}

func serveOn(t testing.TB, listener net.Listener, path readPath, script func(*peer)) *server {
	t.Helper()
	s := &server{opts: Options{URL: &url.URL{Scheme: "http", Host: listener.Addr().String()}}}
	serverTLS, clientTLS := testTLS()
	switch path {
	case parkedPath:
		s.opts.Punctual = true
	case dialerPath, dialerTLSPath:
		s.opts.Dial = new(net.Dialer).DialContext
	}
	if path.secure() {
		s.opts.URL.Scheme, s.opts.TLS = "https", clientTLS
	}
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			s.accepted.Add(1)
			p := &peer{Conn: conn, tcp: conn.(*net.TCPConn), over: t.Context().Done()}
			if path.secure() {
				p.Conn = tls.Server(conn, serverTLS)
			}
			p.in = bufio.NewReader(p.Conn)
			running.Go(func() {
				defer p.Close()
				script(p)
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return s
}

func (s *server) client(t testing.TB) *Client {
	t.Helper()
	client, err := NewClient(s.opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

var smallRequest = &Request{Path: "/v1/completions", Body: []string{`{"prompt":"`, "hi", `"}`}, Stream: true}

// largeRequest is more than the kernel's buffers take.
var largeRequest = &Request{Path: "/", Stream: true, Body: slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 32)}

// NewDecoder returns the decoder of an API. The external test package sets it.
var NewDecoder func(api string, stream bool) Decoder

// decoded returns a copy of req that has a decoder: one for completions, unless it has its own.
func decoded(req *Request) *Request {
	own := *req
	if own.Decoder == nil {
		own.Decoder = NewDecoder("completions", req.Stream)
	}
	return &own
}

func do(t testing.TB, client *Client, req *Request) *Reply {
	reply := new(Reply)
	client.Do(t.Context(), decoded(req), reply)
	return reply
}

func wantTwo(t testing.TB, reply *Reply) {
	t.Helper()
	if got := outcomeOf(reply); got != two || reply.Cancelled {
		t.Errorf("got %+v (%s), want %+v", got, reply.Message, two)
	}
}

func wantFailure(t testing.TB, reply *Reply, kind, says string) {
	t.Helper()
	if reply.Kind != kind || !strings.Contains(reply.Message, says) {
		t.Errorf("got %s: %q, want %s: %q", reply.Kind, reply.Message, kind, says)
	}
	if reply.Start.IsZero() || reply.End.Before(reply.Start) {
		t.Errorf("the request ran from %v to %v", reply.Start, reply.End)
	}
}

func wantError(t testing.TB, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got the error %v, want one with %q", err, says)
	}
}
