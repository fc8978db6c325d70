package wire

import (
	"fmt"
	"net/url"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/selfcheck"
)

// BenchmarkLoops has the loops of one client take tokens at once, from a read's bytes to the meter.
// There are no sockets, whose cost would hide the rest. A shared lock would show as waiting, and a
// shared cache line as CPU for a token that grows with the loops, up to the number of cores.
func BenchmarkLoops(b *testing.B) {
	var reads [][]byte
	for _, event := range tokenEvents(tokenShapes[0].format) {
		reads = append(reads, []byte(chunk(data(event))))
	}
	for _, loops := range []int{1, 2, 4, 8} {
		b.Run(fmt.Sprint("loops=", loops), func(b *testing.B) {
			client := (&server{opts: Options{URL: &url.URL{Scheme: "http", Host: "127.0.0.1"}}}).client(b)
			streams := openStreams(client, loops)
			before, waited := selfcheck.Read().CPU, lockWait()
			var all sync.WaitGroup
			for _, conns := range streams {
				all.Go(func() { takeTokens(conns, reads, b.N) })
			}
			all.Wait()
			tokens := float64(b.N * loops * connsPerLoop)
			if got := client.Stats().TokenEvents; float64(got) != tokens {
				b.Fatalf("%d of %v events were tokens", got, tokens)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(selfcheck.Read().CPU-before)/tokens, "cpu-ns/event")
			b.ReportMetric(float64(lockWait()-waited)/tokens, "lock-ns/event")
			b.ReportMetric(tokens/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// openStreams deals connections out in runs, as a poller does.
func openStreams(client *Client, loops int) [][]*polledConn {
	streams, all := make([][]*polledConn, loops), make([]*loop, loops)
	for i := range all {
		all[i] = &loop{client: client, log: client.meter.newLog()}
	}
	for i := range loops * connsPerLoop {
		turn := i / dealRun % loops
		c := &polledConn{loop: all[turn], open: true}
		c.init(client)
		reply := new(Reply)
		reply.reset()
		c.prepare(&attempt{req: decoded(smallRequest), reply: reply})
		c.started = now()
		c.deliver([]byte(unended()), unstamped())
		streams[turn] = append(streams[turn], c)
	}
	return streams
}

func takeTokens(conns []*polledConn, reads [][]byte, steps int) {
	at := now()
	for step := range steps {
		at += 20 * time.Millisecond
		for i, c := range conns {
			if step%len(reads) == 0 { // so that a reply can go on for ever
				c.count, c.gaps.deltas = 0, c.gaps.deltas[:0]
			}
			c.deliver(reads[step%len(reads)], arrival{at: at, read: at + time.Duration(5000+8*i), stamped: true})
		}
		conns[0].loop.log.flush()
	}
}

func lockWait() time.Duration {
	sample := []metrics.Sample{{Name: "/sync/mutex/wait/total:seconds"}}
	metrics.Read(sample)
	return time.Duration(sample[0].Value.Float64() * float64(time.Second))
}
