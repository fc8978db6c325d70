package wire

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

func onEachTLSPath(t *testing.T, test func(t *testing.T, path readPath)) {
	t.Helper()
	onEachPath(t, func(t *testing.T, path readPath) {
		if path.secure() {
			test(t, path)
		}
	})
}

// A tap lies under a server's TLS, and can stand in for its writes.
type tap struct {
	net.Conn
	write func(p []byte)
}

func (c *tap) Write(p []byte) (int, error) {
	if c.write == nil {
		return c.Conn.Write(p)
	}
	c.write(p)
	return len(p), nil
}

// secure gives the peer another TLS, before the first has been used.
func (p *peer) secure(configure func(*tls.Config)) (*tls.Conn, *tap) {
	config, _ := testTLS()
	config = config.Clone()
	configure(config)
	under := &tap{Conn: p.tcp}
	conn := tls.Server(under, config)
	p.Conn, p.in = conn, bufio.NewReader(conn)
	return conn, under
}

func TestRecordsMayEndAnywhere(t *testing.T) {
	long := streamed(":"+strings.Repeat("x", 200_000)+"\n\n", twoTokens)
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		for size, reply := range map[int]string{1: goodReply, 7: goodReply, 5000: long, 1 << 20: long} {
			t.Run(fmt.Sprintf("%s in pieces of %d", tls.VersionName(version), size), func(t *testing.T) {
				onEachTLSPath(t, func(t *testing.T, path readPath) {
					s := serve(t, path, func(p *peer) {
						_, under := p.secure(func(c *tls.Config) { c.MaxVersion = version })
						for p.request() {
							var records bytes.Buffer
							under.write = func(record []byte) { records.Write(record) }
							for p.send(reply); records.Len() > 0; time.Sleep(20 * time.Microsecond) {
								_, _ = p.tcp.Write(records.Next(size))
							}
						}
					})
					client := s.client(t)
					wantTwo(t, do(t, client, smallRequest))
					wantTwo(t, do(t, client, smallRequest))
					if n := s.accepted.Load(); n != 1 {
						t.Errorf("%d connections, want 1", n)
					}
				})
			})
		}
	}
}

func TestHowTLSEnds(t *testing.T) {
	for _, c := range []struct {
		name string
		last func(record []byte) []byte // what becomes of close_notify
		says string
	}{
		{"close_notify", func(r []byte) []byte { return r }, ""},
		{"between records", func([]byte) []byte { return nil }, ""},
		{"within a record", func(r []byte) []byte { return r[:len(r)-1] }, "unexpected EOF"},
		{"a changed record", func(r []byte) []byte { return append(bytes.Clone(r[:len(r)-1]), ^r[len(r)-1]) }, "bad record MAC"},
	} {
		t.Run(c.name, func(t *testing.T) {
			onEachTLSPath(t, func(t *testing.T, path readPath) {
				s := serve(t, path, func(p *peer) {
					conn, under := p.secure(func(*tls.Config) {})
					defer conn.Close()
					_ = p.request() && p.send(streamHead+"\r\n"+text("a")+text("b")+finish+usage(9, 2))
					under.write = func(record []byte) { _, _ = p.tcp.Write(c.last(record)) }
				})
				if reply := do(t, s.client(t), smallRequest); c.says == "" {
					wantTwo(t, reply)
				} else {
					wantFailure(t, reply, KindTruncated, c.says)
				}
			})
		})
	}
}

func TestSessionTicketsAreKept(t *testing.T) {
	onEachTLSPath(t, func(t *testing.T, path readPath) {
		resumed := make(chan bool, 2)
		s := serve(t, path, func(p *peer) {
			if p.request() {
				resumed <- p.Conn.(*tls.Conn).ConnectionState().DidResume
				p.send(goodReply)
			}
		})
		s.opts.TLS = s.opts.TLS.Clone()
		s.opts.TLS.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		for _, want := range []bool{false, true} {
			if wantTwo(t, do(t, s.client(t), smallRequest)); <-resumed != want {
				t.Errorf("resumed is not %v", want)
			}
		}
	})
}

// A sealer writes TLS 1.3 records, because crypto/tls has no way to start a key update.
type sealer struct {
	secret   []byte
	sequence uint64
}

func (s *sealer) derive(label string, size int) []byte {
	label = "tls13 " + label
	key, _ := hkdf.Expand(sha256.New, s.secret, string([]byte{0, byte(size), byte(len(label))})+label+"\x00", size)
	return key
}

func (s *sealer) seal(kind byte, content string) []byte {
	block, _ := aes.NewCipher(s.derive("key", 16))
	gcm, _ := cipher.NewGCM(block)
	nonce := s.derive("iv", 12)
	binary.BigEndian.PutUint64(nonce[4:], binary.BigEndian.Uint64(nonce[4:])^s.sequence)
	s.sequence++
	header := binary.BigEndian.AppendUint16([]byte{23, 3, 3}, uint16(len(content)+1+gcm.Overhead()))
	return gcm.Seal(bytes.Clone(header), nonce, append([]byte(content), kind), header)
}

func (s *sealer) data(content string) []byte { return s.seal(23, content) }

// update asks the client to change its key too. The message spans two records.
func (s *sealer) update() [][]byte {
	records := [][]byte{s.seal(22, "\x18\x00"), s.seal(22, "\x00\x01\x01")}
	*s = sealer{secret: s.derive("traffic upd", 32)}
	return records
}

func TestKeyUpdates(t *testing.T) {
	onEachTLSPath(t, func(t *testing.T, path readPath) {
		s := serve(t, path, func(p *peer) {
			var log bytes.Buffer
			conn, _ := p.secure(func(c *tls.Config) { c.KeyLogWriter, c.SessionTicketsDisabled = &log, true })
			if conn.Handshake() != nil || conn.ConnectionState().CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
				answering(goodReply)(p) // this machine has no AES instructions
				return
			}
			var out sealer
			_, line, _ := strings.Cut(log.String(), "SERVER_TRAFFIC_SECRET_0")
			_, _ = fmt.Sscanf(line, " %s %x", new(string), &out.secret)
			write := func(records ...[]byte) {
				for _, record := range records {
					_, _ = p.tcp.Write(record)
					time.Sleep(time.Millisecond)
				}
			}
			// The updates come while the request is being written, within the reply, and after it.
			for req := p.head(); req != nil; req = p.head() {
				write(out.update()...)
				_ = req.Body.Close() // which reads it
				write(out.data(goodReply[:100]))
				write(out.update()...)
				write(out.data(goodReply[100:]))
				write(out.update()...)
			}
		})
		client := s.client(t)
		for _, req := range []*Request{smallRequest, largeRequest, smallRequest} {
			wantTwo(t, do(t, client, req))
		}
		if n := s.accepted.Load(); n != 1 {
			t.Errorf("%d connections, want 1", n)
		}
	})
}

func TestLargeRequestThroughTwoLayers(t *testing.T) {
	onEachTLSPath(t, func(t *testing.T, path readPath) {
		s := serve(t, path, answering(goodReply))
		s.opts.Proxy = serveProxy(t, tlsPath, s)
		wantTwo(t, do(t, s.client(t), largeRequest))
	})
}

func TestRenegotiationIsNotPolled(t *testing.T) {
	s := serve(t, tlsPath, answering(goodReply))
	s.opts.TLS = s.opts.TLS.Clone()
	s.opts.TLS.Renegotiation = tls.RenegotiateFreelyAsClient
	client := s.client(t)
	if wantTwo(t, do(t, client, smallRequest)); client.poller != nil {
		t.Error("a loop would have to wait for the handshake")
	}
}
