//go:build linux

package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// A stream is one request being answered.
type stream struct {
	script
	conn                 net.Conn
	tokens, sent         int
	arrived, first, last time.Time
	done                 chan struct{}
}

// An engine gives every admitted stream one token per step, as continuous batching does.
type engine struct {
	ttft, step time.Duration
	tls        *tls.Config // nil for plain HTTP

	mu       sync.Mutex
	arrivals []*stream
	truth    truth
}

func serve(args []string) error {
	var e engine
	fs := flag.NewFlagSet("serve", flag.ExitOnError)
	port := fs.Int("port", 0, "loopback port; 0 picks a free one")
	life := fs.Duration("for", 10*time.Minute, "exit after this long")
	fs.DurationVar(&e.ttft, "ttft", 100*time.Millisecond, "least time to the first token")
	fs.DurationVar(&e.step, "step", 20*time.Millisecond, "time between tokens")
	scheme := fs.String("scheme", "http", "http, or https with a self-signed certificate")
	if err := fs.Parse(args); err != nil {
		return err
	}
	if *scheme == "https" {
		// httptest holds a certificate for 127.0.0.1.
		donor := httptest.NewTLSServer(nil)
		donor.Close()
		e.tls = donor.TLS
	}

	// Accepted sockets inherit the listener's receive timestamps.
	lc := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TIMESTAMPNS, 1)
		})
	}}
	ln, err := lc.Listen(context.Background(), "tcp4", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		return err
	}
	fmt.Printf("%s://%s\n", *scheme, ln.Addr())
	time.AfterFunc(*life, func() { ln.Close() })
	go e.run()
	for {
		conn, err := ln.Accept()
		if err != nil {
			return err
		}
		go e.handle(conn.(*net.TCPConn))
	}
}

func (e *engine) run() {
	var active []*stream
	for range time.Tick(e.step) {
		e.mu.Lock()
		active = append(active, e.arrivals...)
		e.arrivals = e.arrivals[:0]
		e.truth.peak = max(e.truth.peak, len(active))
		kept := active[:0]
		for _, s := range active {
			if e.advance(s) {
				kept = append(kept, s)
			} else {
				close(s.done)
			}
		}
		active = kept
		e.mu.Unlock()
	}
}

// advance sends the stream's next token, if one is due, and reports whether more follow.
func (e *engine) advance(s *stream) bool {
	now := time.Now()
	if now.Sub(s.arrived) < e.ttft {
		return true
	}
	if s.sent == 0 {
		s.first = now
	} else {
		e.truth.itl = append(e.truth.itl, ms(now.Sub(s.last)))
	}
	s.last = now
	s.sent++
	if s.sent < s.tokens {
		_, err := s.conn.Write(s.token(s.sent))
		return err == nil
	}
	if _, err := s.conn.Write(s.tail); err == nil {
		e.truth.add(s)
	}
	return false
}

func (e *engine) handle(tcp *net.TCPConn) {
	defer tcp.Close()
	raw, _ := tcp.SyscallConn()
	in := &stampedConn{Conn: tcp, raw: raw}
	var conn net.Conn = in
	if e.tls != nil {
		secure := tls.Server(in, e.tls)
		if secure.Handshake() != nil {
			return
		}
		conn = secure
	}
	buffered := bufio.NewReader(conn)
	for {
		in.stamped = false
		req, err := http.ReadRequest(buffered)
		if err != nil {
			return
		}
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		if api := apis[req.URL.Path]; api != nil {
			e.answer(conn, api, body, in.stamp)
			continue
		}
		switch req.URL.Path {
		case "/v1/models":
			reply(conn, http.StatusOK, `{"object":"list","data":[{"id":"referee","object":"model"}]}`)
		case "/health":
			reply(conn, http.StatusOK, "{}")
		case "/truth":
			e.mu.Lock()
			summary, _ := json.Marshal(e.truth.summary())
			e.truth = truth{}
			e.mu.Unlock()
			reply(conn, http.StatusOK, string(summary))
		default:
			reply(conn, http.StatusNotFound, `{"detail":"Not Found"}`)
		}
	}
}

func (e *engine) answer(conn net.Conn, api func(tokens int) script, body []byte, arrived time.Time) {
	var req struct {
		MaxTokens           int `json:"max_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		MaxOutputTokens     int `json:"max_output_tokens"`
	}
	if err := json.Unmarshal(body, &req); err != nil {
		reply(conn, http.StatusBadRequest, `{"error":{"message":"the body is not JSON","code":400}}`)
		return
	}
	tokens := cmp.Or(req.MaxOutputTokens, req.MaxCompletionTokens, req.MaxTokens, 16)
	s := &stream{script: api(tokens), conn: conn, tokens: tokens, arrived: arrived, done: make(chan struct{})}

	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"+s.opening)
	e.mu.Lock()
	e.arrivals = append(e.arrivals, s)
	e.mu.Unlock()
	<-s.done
}

func reply(w io.Writer, status int, body string) {
	fmt.Fprintf(w, "HTTP/1.1 %d %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s",
		status, http.StatusText(status), len(body), body)
}

// A stampedConn keeps the kernel's arrival time of the first read after stamped is cleared,
// so the time a request waits for this busy process counts as the server's, not the client's.
type stampedConn struct {
	net.Conn
	raw     syscall.RawConn
	stamp   time.Time
	stamped bool
}

func (r *stampedConn) Read(p []byte) (n int, err error) {
	var oob [64]byte
	var oobn int
	if waitErr := r.raw.Read(func(fd uintptr) bool {
		n, oobn, _, _, err = syscall.Recvmsg(int(fd), p, oob[:], 0)
		return !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
	}); waitErr != nil || err != nil || n == 0 {
		return 0, cmp.Or(waitErr, err, io.EOF)
	}
	if !r.stamped {
		r.stamp, r.stamped = time.Now(), true
		if msgs, _ := syscall.ParseSocketControlMessage(oob[:oobn]); len(msgs) > 0 {
			r.stamp = time.Unix((*syscall.Timespec)(unsafe.Pointer(&msgs[0].Data[0])).Unix())
		}
	}
	return n, nil
}
