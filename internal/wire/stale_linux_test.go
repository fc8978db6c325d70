package wire

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

func TestDroppedRequestFailsAndIsNotResent(t *testing.T) {
	for how, drop := range map[string]func(*peer){
		"FIN":      func(p *peer) { p.Close() },
		"bare FIN": func(p *peer) { p.tcp.Close() },
		"reset":    (*peer).reset,
		"a byte":   func(p *peer) { p.send("H") },
	} {
		for _, held := range []time.Duration{0, 5 * time.Millisecond, 50 * time.Millisecond, time.Second} {
			for answered := range int64(3) {
				if how == "reset" && answered == 1 && held < slowCrossing {
					continue // "closed on the unread request" below looks the same
				}
				if held == time.Second && how != "FIN" && (how != "reset" || answered != 1) {
					continue // to save time
				}
				t.Run(fmt.Sprintf("%s after %v and %d replies", how, held, answered), func(t *testing.T) {
					onEachPath(t, func(t *testing.T, path readPath) {
						var seen atomic.Int64
						client := serve(t, path, func(p *peer) {
							for p.request() {
								if seen.Add(1) > answered {
									time.Sleep(held)
									drop(p)
									return
								}
								p.send(goodReply)
							}
						}).client(t)
						if err := client.Connect(t.Context(), 1); err != nil {
							t.Fatal(err)
						}
						for range answered {
							wantTwo(t, do(t, client, smallRequest))
						}
						reply := do(t, client, smallRequest)
						wantFailure(t, reply, KindTruncated, "connection")
						if !reply.Sent || reply.Resent || seen.Load() != answered+1 {
							t.Errorf("sent %v, resent %v, and the server saw %d", reply.Sent, reply.Resent, seen.Load())
						}
					})
				})
			}
		}
	}
}

func TestUnreadRequestIsResent(t *testing.T) {
	awaitRequest := func(p *peer) { _, _ = p.tcp.Read(make([]byte, 1)) }
	for name, giveUp := range map[string]func(*peer){
		"closed after the reply":          func(*peer) {},
		"closed on the unread request":    awaitRequest,
		"shut down on the unread request": func(p *peer) { awaitRequest(p); _ = p.tcp.CloseWrite() },
	} {
		t.Run(name, func(t *testing.T) {
			onEachPath(t, func(t *testing.T, path readPath) {
				var seen atomic.Int64
				client := serve(t, path, func(p *peer) {
					if p.request() {
						seen.Add(1)
						p.send(goodReply)
						giveUp(p)
					}
				}).client(t)
				for range 20 {
					wantTwo(t, do(t, client, smallRequest))
				}
				if redials := client.Stats().Redials; seen.Load() != 20 || redials != 19 {
					t.Errorf("the server saw %d requests, with %d redials", seen.Load(), redials)
				}
			})
		})
	}
}

func TestRequestIsResentOnlyOnce(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		var answered atomic.Bool
		s := serve(t, path, func(p *peer) {
			_ = p.request() && !answered.Swap(true) && p.send(goodReply)
		})
		client := s.client(t)
		wantTwo(t, do(t, client, smallRequest))
		wantFailure(t, do(t, client, smallRequest), KindTruncated, "closed")
		if n := s.accepted.Load(); n != 2 {
			t.Errorf("%d connections, want 2", n)
		}
	})
}

func TestWrappedConnectionIsJudgedWithoutTheKernel(t *testing.T) {
	for _, c := range []struct {
		name          string
		replies, seen int64
		drops         bool
	}{{"closed after each reply", 1, 2, false}, {"dropped", 2, 3, true}} {
		var seen atomic.Int64
		s := serve(t, dialerPath, func(p *peer) {
			for range c.replies {
				_ = p.request() && seen.Add(1) > 0 && p.send(goodReply)
			}
			_ = c.drops && p.request() && seen.Add(1) > 0
		})
		s.opts.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			return struct{ net.Conn }{conn}, err
		}
		client := s.client(t)
		for range c.replies {
			wantTwo(t, do(t, client, smallRequest))
		}
		reply := do(t, client, smallRequest)
		if failed := reply.Kind != ""; failed != c.drops || seen.Load() != c.seen {
			t.Errorf("%s: got %q, and the server saw %d requests", c.name, reply.Message, seen.Load())
		}
	}
}

// A lateConn sees the end of its stream late, as a distant or descheduled client does.
type lateConn struct{ *net.TCPConn }

func (c lateConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if err != nil {
		time.Sleep(slowCrossing + 4*crossing)
	}
	return n, err
}

func TestIdleCloseSeenLateIsResent(t *testing.T) {
	for _, path := range []readPath{dialerPath, tlsPath} {
		hangUp, hungUp := make(chan struct{}), make(chan struct{}, 2)
		s := serve(t, path, func(p *peer) {
			for range 2 {
				_ = p.request() && p.send(goodReply)
			}
			<-hangUp
			p.tcp.Close()
			hungUp <- struct{}{}
		})
		s.opts.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return lateConn{conn.(*net.TCPConn)}, nil
		}
		client := s.client(t)
		for range 2 {
			wantTwo(t, do(t, client, smallRequest))
		}
		close(hangUp)
		<-hungUp
		reply := do(t, client, smallRequest)
		wantTwo(t, reply)
		if !reply.Sent || !reply.Resent && client.Stats().Redials == 0 {
			t.Errorf("%s: sent %v, resent %v", path, reply.Sent, reply.Resent)
		}
	}
}
