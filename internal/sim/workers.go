package sim

import (
	"sync"
	"time"
)

// workers are the engines behind the server's one address, and their router.
type workers struct {
	opts    *Options
	engines []*engine
	outage  outage

	mu     sync.Mutex
	routed []float64 // how many requests each has had, over its weight
}

func newWorkers(opts *Options) *workers {
	w := &workers{opts: opts, routed: make([]float64, opts.Workers)}
	for i := range opts.Workers {
		own := *opts
		if i == 0 {
			own.Speed /= opts.SlowWorker
		}
		w.engines = append(w.engines, newEngine(&own, &w.outage))
	}
	return w
}

// next returns the engine whose turn it is.
func (w *workers) next() *engine {
	w.mu.Lock()
	defer w.mu.Unlock()
	turn := 0
	for i, count := range w.routed {
		if count < w.routed[turn] {
			turn = i
		}
	}
	if turn == 0 {
		w.routed[0] += 1 / w.opts.BusyWorker
	} else {
		w.routed[turn]++
	}
	return w.engines[turn]
}

func (w *workers) flushCaches() {
	for _, e := range w.engines {
		e.flushCache()
	}
}

// An outage is a stretch of time that is counted from the first request.
type outage struct {
	once     sync.Once
	from, to time.Time
}

// fault returns what strikes the request of this number, and starts the outage's clock.
func (w *workers) fault(number int64, arrived time.Time) Fault {
	o := &w.outage
	o.once.Do(func() { o.from, o.to = arrived.Add(w.opts.OutageAfter), arrived.Add(w.opts.OutageAfter+w.opts.Outage) })
	if number%int64(w.opts.FaultEvery) != 0 || w.opts.Outage > 0 && !o.covers(arrived) {
		return ""
	}
	return w.opts.Fault
}

func (o *outage) covers(at time.Time) bool { return !at.Before(o.from) && at.Before(o.to) }
