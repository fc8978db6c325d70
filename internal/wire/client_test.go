package wire

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/secret"
)

func TestEveryReplyThroughSockets(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		for _, c := range allCases() {
			t.Run(c.name, func(t *testing.T) {
				s := serve(t, path, func(p *peer) { _ = p.request() && p.send(c.raw) })
				apis := []string{"completions", "chat"}
				for _, api := range apis {
					req := &Request{Path: "/", Stream: !c.noStream, Decoder: NewDecoder(api, !c.noStream)}
					c.check(t, do(t, s.client(t), req))
				}
				if n := s.accepted.Load(); n != int64(len(apis)) {
					t.Errorf("%d requests took %d connections", len(apis), n)
				}
			})
		}
	})
}

func TestRequestArrivesIntact(t *testing.T) {
	var body []string
	for i := range 3000 {
		body = append(body, strings.Repeat(fmt.Sprint(i, "é"), i%200))
	}
	onEachPath(t, func(t *testing.T, path readPath) {
		got := make(chan string, 1)
		s := serve(t, path, func(p *peer) {
			req := p.head()
			sent, _ := io.ReadAll(req.Body)
			got <- fmt.Sprintln(req.Method, req.RequestURI, req.Host, req.Header["Content-Type"], req.Header["X-A"], req.Header["X-B"],
				string(sent) == strings.Join(body, ""))
			p.send(goodReply)
		})
		s.opts.Header = [][2]string{{"x-a", "1"}, {"x-a", "2"}, {"X-B", "1"}, {"Host", "model.example"}}
		wantTwo(t, do(t, s.client(t), &Request{Path: "//a%2Fb/v1?x=1", Header: [][2]string{{"x-b", "2"}}, Body: body, Stream: true}))
		if got, want := <-got, "POST //a%2Fb/v1?x=1 model.example [application/json] [1 2] [2] true\n"; got != want {
			t.Errorf("the server got %q, want %q", got, want)
		}
	})
}

func TestManyStreamsKeepTheirConnections(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		const streams, rounds = 150, 4
		client := serve(t, path, answering(goodReply)).client(t)
		if err := client.Connect(t.Context(), streams); err != nil {
			t.Fatal(err)
		}
		var all sync.WaitGroup
		for range streams {
			all.Go(func() {
				var reply Reply
				for range rounds {
					client.Do(t.Context(), decoded(smallRequest), &reply)
					wantTwo(t, &reply)
				}
			})
		}
		all.Wait()
		stats := client.Stats()
		if stats.Dials != streams || stats.Redials != 0 || stats.TokenEvents != 2*streams*rounds {
			t.Errorf("%d dials, %d redials and %d token events", stats.Dials, stats.Redials, stats.TokenEvents)
		}
		if handshakes := stats.Handshake.Count(); (handshakes == streams) != path.secure() {
			t.Errorf("%d handshakes", handshakes)
		}
	})
}

func TestTimesFollowTheServer(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		const step = 20 * time.Millisecond
		s := serve(t, path, func(p *peer) {
			_ = p.request() && p.send(unended())
			for _, piece := range []string{chunk(text("a")), chunk(text("b")), chunk(finish+usage(9, 2)+done) + chunk("")} {
				time.Sleep(step)
				p.send(piece)
			}
		})
		client := s.client(t)
		before := time.Now()
		reply := do(t, client, smallRequest)
		times := []time.Time{before, reply.Start, reply.Start.Add(step), reply.FirstToken, reply.End, reply.Closed, time.Now()}
		wantTwo(t, reply)
		if !slices.IsSortedFunc(times, time.Time.Compare) || reply.End.Sub(reply.Start) < 3*step {
			t.Errorf("the times are out of order, or too early: %v", times)
		}
		if !strings.Contains(reply.End.String(), "m=") {
			t.Errorf("%v has no monotonic reading", reply.End)
		}
	})
}

// A wrapped connection hides its socket, as most custom diallers' do.
func TestWrappedConnectionIsTimedAtTheRead(t *testing.T) {
	s := serve(t, dialerPath, answering(goodReply))
	s.opts.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return struct{ net.Conn }{conn}, err
	}
	client := s.client(t)
	wantTwo(t, do(t, client, smallRequest))
	if stats := client.Stats(); stats.Clock != "read" || stats.Lag.Count() != 0 {
		t.Errorf("the clock is %q, with %d lags", stats.Clock, stats.Lag.Count())
	}
}

func TestCancel(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		for name, req := range map[string]*Request{"waiting": smallRequest, "writing": largeRequest} {
			ctx, cancel := context.WithCancel(t.Context())
			client := serve(t, path, func(p *peer) {
				p.head()
				cancel()
				<-p.over
			}).client(t)
			for _, sent := range []bool{true, false} { // the second time it has already ended
				var reply Reply
				if client.Do(ctx, decoded(req), &reply); !reply.Cancelled || reply.Kind != "" || reply.End.IsZero() || reply.Sent != sent {
					t.Errorf("%s: got %+v", name, reply)
				}
			}
		}
	})
}

func TestCloseCancelsOpenRequests(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		asked := make(chan struct{})
		client := serve(t, path, func(p *peer) {
			if p.request() {
				close(asked)
			}
			p.request()
		}).client(t)
		var closing sync.WaitGroup
		closing.Go(func() {
			<-asked
			client.Close()
		})
		for range 2 {
			if reply := do(t, client, smallRequest); !reply.Cancelled {
				t.Errorf("got %+v", reply)
			}
			closing.Wait()
		}
	})
}

func TestTimeouts(t *testing.T) {
	const short, long = 400 * time.Millisecond, time.Hour
	pinging := func(p *peer) {
		for ok := p.request() && p.send(unended()); ok; ok = p.send(chunk(":\n\n")) {
			time.Sleep(5 * time.Millisecond)
		}
	}
	for _, c := range []struct {
		name          string
		script        func(*peer)
		req           *Request
		timeout, idle time.Duration
		kind, says    string
	}{
		{"no reply", stalling(""), smallRequest, short, long, KindTimeout, "timed out at 400ms, before any reply"},
		{"idle only after a token", stalling(unended()), smallRequest, short, time.Millisecond, KindTimeout, "timed out at 400ms, before the first token"},
		{"only comments", pinging, smallRequest, short, 0, KindTimeout, "timed out"},
		{"stall", stalling(unended(text("a"))), smallRequest, 0, short, KindTimeout, "no token for 400ms, the idle timeout, after token event 1"},
		{"never read", func(p *peer) { p.head(); <-p.over }, largeRequest, short, 0, KindTimeout, "before the server had read it"},
		{"error that never ends", stalling("HTTP/1.1 503 X\r\n\r\nbusy"), smallRequest, long, long, KindHTTPStatus, "busy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			onEachPath(t, func(t *testing.T, path readPath) {
				client := serve(t, path, c.script).client(t)
				if err := client.Connect(t.Context(), 1); err != nil {
					t.Fatal(err)
				}
				client.opts.Timeout, client.opts.IdleTimeout = c.timeout, c.idle // not for the dial
				reply := do(t, client, c.req)
				wantFailure(t, reply, c.kind, c.says)
				if took := reply.End.Sub(reply.Start); took < short {
					t.Errorf("it gave up after %v", took)
				}
			})
		})
	}
}

func TestBodyThatNeverEndsAfterDone(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		client := serve(t, path, stalling(unended(twoTokens))).client(t)
		wantTwo(t, do(t, client, smallRequest))
		if !client.leavesBodiesOpen.Load() {
			t.Error("the client will wait as long again for every request")
		}
		wantTwo(t, do(t, client, smallRequest))
	})
}

func TestAnswerBeforeTheRequestIsRead(t *testing.T) {
	tooLarge := sized(413, "too large")
	onEachPath(t, func(t *testing.T, path readPath) {
		for _, script := range []func(*peer){
			func(p *peer) { p.head(); p.send(tooLarge); <-p.over },
			func(p *peer) { p.send(tooLarge); <-p.over },
		} {
			client := serve(t, path, script).client(t)
			for range 3 { // a connection with half a request on it must not be used again
				wantFailure(t, do(t, client, largeRequest), KindHTTPStatus, "too large")
			}
		}
	})
}

func TestSlowReaderHoldsUpNobodyElse(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		blocked, resume := make(chan struct{}), make(chan struct{})
		client := serve(t, path, func(p *peer) {
			for req := p.head(); req != nil; req = p.head() {
				if req.ContentLength > 1000 {
					close(blocked)
					<-resume
				}
				_, _ = io.Copy(io.Discard, req.Body)
				p.send(goodReply)
			}
		}).client(t)
		var slow sync.WaitGroup
		slow.Go(func() { wantTwo(t, do(t, client, largeRequest)) })
		<-blocked
		for range 20 {
			wantTwo(t, do(t, client, smallRequest))
		}
		close(resume)
		slow.Wait()
	})
}

func TestResetIsNoCleanEnd(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		s := serve(t, path, func(p *peer) {
			_ = p.request() && p.send(streamHead+"\r\n"+text("a")+finish)
			p.reset()
		})
		wantFailure(t, do(t, s.client(t), smallRequest), KindTruncated, "the connection broke")
	})
}

func TestFailedReplyKeepsItsTokens(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		s := serve(t, path, func(p *peer) {
			_ = p.request() && p.send(unended(text("a")))
			time.Sleep(5 * time.Millisecond)
			p.send(chunk(text("b")))
		})
		reply := do(t, s.client(t), smallRequest)
		wantFailure(t, reply, KindTruncated, "after token event 2")
		want := []time.Duration{reply.LastToken.Sub(reply.FirstToken)}
		if got := slices.Collect(reply.CopyGaps().All); reply.FirstToken.IsZero() || !slices.Equal(got, want) {
			t.Errorf("the gaps are %v, want %v", got, want)
		}
	})
}

func TestEndlessLine(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		client := serve(t, path, func(p *peer) {
			more := chunk(strings.Repeat("x", 1<<16))
			for ok := p.request() && p.send(unended("data: ")); ok; {
				ok = p.send(more)
			}
		}).client(t)
		wantFailure(t, do(t, client, smallRequest), KindTooLarge, "16 MiB")
		if held := client.held.Load(); held != 0 {
			t.Errorf("%d bytes are still held", held)
		}
	})
}

func TestOnlyUsedConnectionsExpire(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		client := serve(t, path, answering(goodReply)).client(t)
		if err := client.Connect(t.Context(), 2); err != nil {
			t.Fatal(err)
		}
		for _, wantDials := range []int64{2, 2, 3} {
			for _, c := range slices.Concat(client.pool.used, client.pool.fresh) {
				c.state().idleSince -= 2 * maxIdle
			}
			wantTwo(t, do(t, client, smallRequest))
			if stats := client.Stats(); stats.Dials != wantDials || stats.Redials != 0 {
				t.Errorf("%d dials and %d redials, want %d and 0", stats.Dials, stats.Redials, wantDials)
			}
		}
	})
}

func TestMessagesHoldNoSecret(t *testing.T) {
	const key = "sk-live/0123456789abcdef"
	for name, raw := range map[string]string{
		"error":         sized(401, apiError("bad key "+key)),
		"escaped":       sized(401, `{"echo":"`+strings.ReplaceAll(key, "/", `\/`)+`"}`),
		"cut short":     streamed(data(`{"key":"` + key[:20])),
		"at the limit":  sized(401, strings.Repeat("-", MaxMessage-42)+key),
		"finish reason": streamed(choice(`"text":"a","finish_reason":"`+key+`"`), done),
	} {
		s := serve(t, defaultPath, answering(raw))
		s.opts.Header = [][2]string{{"Authorization", "Bearer " + key}}
		reply := do(t, s.client(t), smallRequest)
		if shown := reply.Message + reply.FinishReason; strings.Contains(shown, "0123") || !strings.Contains(shown, secret.Mark) {
			t.Errorf("%s: the reply shows %q", name, shown)
		}
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		"key x exceeds the context": "key [redacted] exceeds the context",
		"a\r\n\tb\x00\u202ec\xff":   "a b c\ufffd",
		strings.Repeat("é", 400):    strings.Repeat("é", 248) + "…",
	} {
		if got := Clean(text, secret.Set{"", "x"}); got != want {
			t.Errorf("Clean(%q) = %q, want %q", text, got, want)
		}
	}
}
