package wire

import (
	"errors"
	"net"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// connectedPair returns both ends of a TCP connection.
func connectedPair(t *testing.T) (near *net.TCPConn, far net.Conn) {
	t.Helper()
	listener := listen(t)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	if err == nil {
		far, err = listener.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close(); far.Close() })
	return dialled.(*net.TCPConn), far
}

func TestKernelStampIgnoresALateRead(t *testing.T) {
	near, far := connectedPair(t)
	s := newSocket(near)
	for range 100 { // the kernel turns timestamps on in the background
		before := now()
		_, _ = far.Write([]byte("x"))
		time.Sleep(50 * time.Millisecond)
		asked := now()
		if _, err := s.Read(make([]byte, 8)); err != nil {
			t.Fatal(err)
		}
		if s.latest.stamped {
			if s.latest.at < before-time.Millisecond || s.latest.at >= asked {
				t.Errorf("written at %v, read at %v, and stamped %v", before, asked, s.latest.at)
			}
			return
		}
	}
	t.Skip("this kernel gives no timestamps")
}

func TestEveryPathUsesTheKernelsClock(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		client := serve(t, path, answering(goodReply)).client(t)
		for i := 0; i == 0 || i < 5000 && client.Stats().Clock != "kernel"; i++ {
			wantTwo(t, do(t, client, smallRequest))
		}
		if stats := client.Stats(); stats.Clock != "kernel" || stats.Lag.Count() == 0 {
			t.Errorf("the clock is %q, with %d lags", stats.Clock, stats.Lag.Count())
		}
		if polled := client.poller != nil; polled != (path != dialerPath && path != dialerTLSPath) {
			t.Errorf("polled is %v", polled)
		}
	})
}

// A slowListener takes its time to accept, and notes the longest that its queue has been.
type slowListener struct {
	*net.TCPListener
	longest atomic.Int64
}

func (l *slowListener) Accept() (net.Conn, error) {
	time.Sleep(200 * time.Microsecond)
	raw, _ := l.SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			l.longest.Store(max(l.longest.Load(), int64(info.Unacked))) // for a listener, its queue
		}
	})
	return l.TCPListener.Accept()
}

func TestConnectKeepsTheAcceptQueueShort(t *testing.T) {
	t.Parallel()
	const streams = 3 * acceptQueue
	listener := &slowListener{TCPListener: listen(t).(*net.TCPListener)}
	client := serveOn(t, listener, defaultPath, answering(goodReply)).client(t)
	for range 2 { // the second time there is nothing to do
		if err := client.Connect(t.Context(), streams); err != nil {
			t.Fatal(err)
		}
	}
	if longest, dials := listener.longest.Load(), client.Stats().Dials; longest > acceptQueue+1 || dials != streams {
		t.Errorf("the queue grew to %d, with %d dials", longest, dials)
	}
	if got, want := len(client.poller.loops), min(runtime.GOMAXPROCS(0), streams/connsPerLoop); got != want {
		t.Errorf("there are %d loops, want %d", got, want)
	}
}

func TestConnectChecksTheFileLimitFirst(t *testing.T) {
	s := serve(t, defaultPath, nil)
	limit, _ := fileLimit()
	err := s.client(t).Connect(t.Context(), int(limit))
	if wantError(t, err, "ulimit -n"); !errors.Is(err, ErrLimit) || s.accepted.Load() != 0 {
		t.Errorf("got %v after %d connections", err, s.accepted.Load())
	}
}

func TestCloseLeavesNoDescriptor(t *testing.T) {
	count := func() int {
		files, _ := os.ReadDir("/proc/self/fd")
		return len(files)
	}
	listen(t).Close() // Go's own poller stays open
	before := count()
	for _, path := range []readPath{defaultPath, dialerPath, tlsPath, dialerTLSPath} {
		t.Run(string(path), func(t *testing.T) {
			var asked, waiting sync.WaitGroup
			asked.Add(5)
			client := serve(t, path, func(p *peer) {
				for p.request() {
					asked.Done()
				}
			}).client(t)
			if err := client.Connect(t.Context(), 10); err != nil {
				t.Fatal(err)
			}
			for range 5 {
				waiting.Go(func() { do(t, client, smallRequest) })
			}
			asked.Wait()
			client.Close()
			waiting.Wait()
		})
	}
	if after := count(); after > before {
		t.Errorf("%d descriptors were open before, and %d after", before, after)
	}
}

// A delayed acknowledgement takes 40 ms or more every time, so the quickest reply tells on any machine.
func TestAServerWithoutNoDelayIsNotKeptWaiting(t *testing.T) {
	onEachPath(t, func(t *testing.T, path readPath) {
		client := serve(t, path, func(p *peer) {
			_ = p.tcp.SetNoDelay(false)
			for p.request() {
				_ = p.send(unended()) && p.send(strings.TrimPrefix(goodReply, unended()))
			}
		}).client(t)
		const settling = 20 // a new connection acknowledges at once anyway
		for i := range settling + 50 {
			reply := do(t, client, smallRequest)
			if wantTwo(t, reply); i >= settling && reply.FirstToken.Sub(reply.Start) < 30*time.Millisecond {
				return
			}
		}
		t.Error("every first token waited for a delayed acknowledgement")
	})
}
