package sim

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	maxBody    = 256 << 20
	maxHeaders = 16 << 10
)

// A Server is a running simulator.
type Server struct {
	URL     string // with Options.Prefix, and without /v1
	CertPEM []byte // with Options.TLS, the self-signed certificate for a client to trust

	opts      Options
	workers   *workers
	wordIndex wordIndex
	routes    map[string]route
	http      *fasthttp.Server
	tls       *tls.Config
	listener  net.Listener

	ctx     context.Context // ends when the server does
	cancel  context.CancelFunc
	running sync.WaitGroup

	requests, connections atomic.Int64
}

// Start starts a server. The caller must close it.
func Start(opts Options) (*Server, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	s := &Server{opts: opts}
	if s.listener, err = net.Listen("tcp", opts.Addr); err != nil {
		return nil, err
	}
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	base := url.URL{Scheme: "http", Host: address.String(), Path: opts.Prefix}
	if opts.TLS {
		base.Scheme = "https"
		if s.tls, s.CertPEM, err = selfSigned(address.IP); err != nil {
			_ = s.listener.Close()
			return nil, fmt.Errorf("making a certificate: %w", err)
		}
	}
	s.URL = base.String()
	s.workers, s.routes, s.http = newWorkers(&s.opts), s.newRoutes(), s.newHTTP()
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for _, e := range s.workers.engines {
		s.running.Go(func() { e.run(s.ctx) })
	}
	s.running.Go(s.accept)
	return s, nil
}

func (s *Server) newHTTP() *fasthttp.Server {
	return &fasthttp.Server{
		Handler:                      s.handle,
		Name:                         Owner,
		IdleTimeout:                  keepAlive,
		ReadBufferSize:               maxHeaders,
		StreamRequestBody:            true, // so that a fault can answer before the body is read
		DisablePreParseMultipartForm: true,
		Logger:                       log.New(io.Discard, "", 0),
		// A Date header would start a goroutine that never ends, and the default ErrorHandler adds one.
		NoDefaultDate: true,
		ErrorHandler:  func(ctx *fasthttp.RequestCtx, _ error) { ctx.SetStatusCode(fasthttp.StatusBadRequest) },
	}
}

// Close drops every connection, and returns when nothing of the server is left running.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}

// Done is closed when the server has been closed, or has died of the fault [Die].
func (s *Server) Done() <-chan struct{} { return s.ctx.Done() }

// Requests returns how many requests to generate have arrived, valid or not.
func (s *Server) Requests() int { return int(s.requests.Load()) }

// Connections returns how many connections have been accepted.
func (s *Server) Connections() int { return int(s.connections.Load()) }

func (s *Server) stop() {
	_ = s.listener.Close()
	s.cancel()
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil: // out of descriptors, most likely, until some request ends
			time.Sleep(10 * time.Millisecond)
		default:
			s.connections.Add(1)
			s.running.Go(func() { s.serve(socket.(*net.TCPConn)) })
		}
	}
}

// serve lets fasthttp read each request and answer those that generate nothing. It takes the
// connection back for the others, whose every byte and write it needs to control.
func (s *Server) serve(socket *net.TCPConn) {
	c := &conn{Conn: socket, socket: socket}
	if s.tls != nil {
		c.Conn = tls.Server(socket, s.tls)
	}
	defer c.Conn.Close()
	defer context.AfterFunc(s.ctx, func() { _ = socket.Close() })()
	for {
		_ = s.http.ServeConn(c) // its errors are the client's
		r := c.pending
		if r == nil {
			return
		}
		c.pending = nil
		if !s.serveReply(c, r) {
			return
		}
	}
}

// serveReply sends one reply, and reports whether another request has begun to arrive.
func (s *Server) serveReply(c *conn, r *reply) bool {
	if r.fault == EarlyReply {
		r.refuseUnread()
		return false
	}
	if r.fault == Stale {
		c.beneathTLS = true                          // or the whole request would be read with its record
		defer func() { _ = c.socket.CloseWrite() }() // a reset after the FIN shows that it went unread
	}
	gone, peeked := make(chan struct{}), make(chan struct{})
	s.running.Go(func() {
		defer close(peeked)
		if !c.peek() {
			close(gone)
		}
	})
	r.gone = gone
	if !r.send() {
		return false
	}
	_ = c.SetReadDeadline(time.Now().Add(keepAlive))
	<-peeked
	_ = c.SetReadDeadline(time.Time{})
	return len(c.ahead) > 0 && r.fault != Stale
}

// A conn is a connection on loan to fasthttp.
type conn struct {
	net.Conn
	socket  *net.TCPConn
	pending *reply // what the handler left for serve to send
	ahead   []byte // read by peek

	beneathTLS bool // peek reads the socket itself
}

// peek waits for the next request's first byte. Meanwhile it notices a client that goes away.
func (c *conn) peek() bool {
	first := make([]byte, 1)
	source := c.Conn
	if c.beneathTLS {
		source = c.socket
	}
	n, _ := source.Read(first)
	c.ahead = first[:n]
	return n > 0
}

func (c *conn) Read(p []byte) (int, error) {
	if n := copy(p, c.ahead); n > 0 {
		c.ahead = c.ahead[n:]
		return n, nil
	}
	return c.Conn.Read(p)
}

// Close does nothing: serve closes the connection.
func (*conn) Close() error { return nil }
