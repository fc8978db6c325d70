package loadgen_test

import (
	"context"
	"net"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/netutil"

	"github.com/goloadgen/go-loadgen/loadgen"
)

func TestAServerThatServesOneConnectionAtATime(t *testing.T) {
	t.Parallel()
	server := httptest.NewUnstartedServer(new(stub).routes())
	server.Listener = netutil.LimitListener(server.Listener, 1)
	server.Start()
	defer server.Close()

	// The second request is read only once the client has let go of the first one's connection.
	res := runValid(t, loadgen.Config{URL: server.URL, Workload: indexed, Concurrency: 2, Requests: 2, NoMetrics: true, Timeout: time.Minute})
	if res.Completed != 2 {
		t.Errorf("%d requests completed, want 2", res.Completed)
	}
}

func TestAServerThatAcceptsFewConnectionsAheadOfTime(t *testing.T) {
	t.Parallel()
	server := newStub(t, nil)
	var dials atomic.Int64
	var started atomic.Bool
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dials.Add(1) > 3 && !started.Load() {
			<-ctx.Done() // as when the accept queue is full
			return nil, ctx.Err()
		}
		return new(net.Dialer).DialContext(ctx, network, addr)
	}
	res := runValid(t, loadgen.Config{
		URL: server.URL, Dial: dial, Workload: indexed, Concurrency: 8, Requests: 8, NoMetrics: true, Timeout: 4 * time.Second,
		OnStart: func() { started.Store(true) },
	})
	if res.Completed != 8 {
		t.Errorf("%d requests completed, want 8", res.Completed)
	}
}
