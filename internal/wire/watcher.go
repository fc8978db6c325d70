package wire

import (
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A watcher looks after the connections that have a goroutine each. One timer serves all
// their timeouts, and how late it fires shows when the process was held up.
type watcher struct {
	client    *Client
	log       readLog       // each connection copies it
	starting  chan struct{} // a semaphore
	openCount atomic.Int64  // of requests
	earliest  atomic.Int64  // no deadline comes before this instant
	wake      chan struct{}
	stop      chan struct{}
	running   sync.WaitGroup

	mu    sync.Mutex
	conns map[*blockingConn]struct{} // nil once closed
	once  sync.Once
}

func newWatcher(client *Client) *watcher {
	return &watcher{
		client:   client,
		log:      client.meter.newLog(),
		starting: make(chan struct{}, 32),
		wake:     make(chan struct{}, 1),
		stop:     make(chan struct{}),
		conns:    make(map[*blockingConn]struct{}),
	}
}

func (w *watcher) adopt(socket *socket, stream net.Conn) (conn, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.conns == nil {
		_ = socket.Close()
		return nil, errClosed
	}
	c := &blockingConn{watcher: w, socket: socket, stream: stream, log: w.log}
	c.init(w.client)
	w.conns[c] = struct{}{}
	w.once.Do(func() { w.running.Go(w.run) })
	w.running.Go(c.read)
	return c, nil
}

func (w *watcher) forget(c *blockingConn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.conns, c)
}

// opened notes that a request has begun.
func (w *watcher) opened() {
	if w.openCount.Add(1) == 1 {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// due notes a deadline.
func (w *watcher) due(deadline instant) {
	for old := w.earliest.Load(); int64(deadline) < old && !w.earliest.CompareAndSwap(old, int64(deadline)); {
		old = w.earliest.Load()
	}
}

func (w *watcher) run() {
	timer := time.NewTimer(never)
	defer timer.Stop()
	for last := now(); ; {
		var wake <-chan struct{}
		if w.openCount.Load() == 0 {
			wake = w.wake
		} else {
			timer.Reset(tick)
		}
		select {
		case <-w.stop:
			return
		case <-wake:
			last = now()
		case <-timer.C:
			last = w.tick(last)
		}
	}
}

func (w *watcher) tick(last instant) instant {
	t := now()
	w.client.meter.looked(last, t)
	// Deadlines are held against the tick before. After a pause the readers get to catch up
	// first, and the server is not blamed for the client's silence.
	if instant(w.earliest.Load()) <= last {
		w.earliest.Store(int64(never))
		for _, c := range w.all() {
			w.due(c.check(last))
		}
	}
	return t
}

func (w *watcher) all() []*blockingConn {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.conns))
}

func (w *watcher) close() {
	w.mu.Lock()
	conns := w.conns
	w.conns = nil
	w.mu.Unlock()
	for c := range conns {
		c.close()
	}
	close(w.stop)
	w.running.Wait()
}
