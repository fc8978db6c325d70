// Package scrape follows a server's Prometheus metrics over a run, and reduces those of
// vLLM, SGLang, TensorRT-LLM, Dynamo and llama.cpp to the same few figures.
//
// Nothing here fails: a missing or broken page becomes a note in the summary.
package scrape

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	sampleTimeout = 5 * time.Second // a loaded server can be slow to render its page
	edgeTimeout   = 2 * time.Second // for the samples that a caller waits for
	hurryTimeout  = 250 * time.Millisecond
)

const usualPath, trtllmPath = "/metrics", "/prometheus/metrics"

// Paths are where the five servers put their pages.
func Paths() []string { return []string{usualPath, trtllmPath} }

// Fetch returns the body at url, or an error for any status but 200. It must return soon after ctx ends.
type Fetch func(ctx context.Context, url string) ([]byte, error)

// A Scraper samples some pages until it is stopped.
type Scraper struct {
	fetch  Fetch
	marks  chan chan struct{} // each asks for a new baseline, and is closed once that is taken
	cancel context.CancelFunc
	done   chan struct{}
	stop   func() Summary

	blockSize atomic.Int64
	latest    atomic.Pointer[Sample]

	// These belong to the loop until done is closed.
	endpoints []*endpoint
	history   history
}

// Start takes a first sample in the background, and then one every so often.
// The caller must call Stop.
func Start(ctx context.Context, urls []string, fetch Fetch, every time.Duration) *Scraper {
	return start(ctx, urls, fetch, every, false)
}

// StartKeeping is Start for a caller that wants every reading of every series, at eight bytes each.
func StartKeeping(ctx context.Context, urls []string, fetch Fetch, every time.Duration) *Scraper {
	return start(ctx, urls, fetch, every, true)
}

func start(ctx context.Context, urls []string, fetch Fetch, every time.Duration, keep bool) *Scraper {
	loop, cancel := context.WithCancel(ctx)
	s := &Scraper{fetch: fetch, marks: make(chan chan struct{}, 1), cancel: cancel, done: make(chan struct{})}
	for i, url := range urls {
		if !slices.Contains(urls[:i], url) {
			s.endpoints = append(s.endpoints, newEndpoint(url, keep))
		}
	}
	s.stop = sync.OnceValue(func() Summary { return s.finish(ctx) })
	go s.loop(loop, every)
	return s
}

// Mark says that measurement starts now: what was seen so far is forgotten, and counters count
// from a sample taken in the background.
func (s *Scraper) Mark() {
	select {
	case s.marks <- make(chan struct{}):
	default: // one is already waiting
	}
}

// MarkAndWait is Mark for a caller that can hold its load back until the sample is taken, which
// makes the totals exact. It waits two seconds at most.
func (s *Scraper) MarkAndWait() {
	timeout, taken := time.After(edgeTimeout), make(chan struct{})
	select {
	case s.marks <- taken:
	case <-s.done:
	case <-timeout:
		return
	}
	select {
	case <-taken:
	case <-s.done:
	case <-timeout:
	}
}

// BlockSize returns the tokens in a block of the prefix cache: the fewest that a page has stated so far, or 0.
func (s *Scraper) BlockSize() int { return int(s.blockSize.Load()) }

// Latest returns the gauges of the last sample under load. It has none if a page has stopped answering.
func (s *Scraper) Latest() Sample { return *cmp.Or(s.latest.Load(), new(Sample)) }

// Stop takes a last sample and returns the summary. It waits two seconds at most for that
// sample, or a quarter of one after Start's context has ended. Later calls return the same.
func (s *Scraper) Stop() Summary { return s.stop() }

func (s *Scraper) loop(ctx context.Context, every time.Duration) {
	defer close(s.done)
	s.sample(ctx, false)
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.sample(ctx, true)
		case taken := <-s.marks:
			s.restart()
			s.sample(ctx, false)
			ticker.Reset(every)
			close(taken)
		}
	}
}

func (s *Scraper) restart() {
	s.history = history{}
	for _, e := range s.endpoints {
		e.restart()
	}
}

func (s *Scraper) finish(parent context.Context) Summary {
	s.cancel()
	<-s.done
	if len(s.marks) > 0 { // all that was seen is from before the mark
		s.restart()
	}
	for _, e := range s.endpoints {
		if !e.answered { // it gives no total now, and may be the kind that never answers
			e.dropped = true
			if e.lastErr == nil {
				e.lastErr = errors.New("no answer before the run ended")
			}
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), edgeTimeout)
	defer cancel()
	defer context.AfterFunc(parent, func() { time.AfterFunc(hurryTimeout, cancel) })()
	for i, page := range s.read(ctx) {
		s.endpoints[i].take(page, false)
	}
	return summarize(s.endpoints, &s.history)
}

// sample reads every page once. The samples at a run's two edges are not under load: they see an
// idle server, and would drag down the gauges' means.
func (s *Scraper) sample(ctx context.Context, underLoad bool) {
	bounded, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	at := time.Now()
	gauges := engineTable{}
	whole := true
	for i, page := range s.read(bounded) {
		e := s.endpoints[i]
		if page.err == nil || ctx.Err() == nil { // being stopped is not the server's fault
			e.take(page, underLoad)
		}
		whole = whole && (page.err == nil || !e.answered)
		for _, r := range page.readings {
			if !r.counter {
				gauges.add(e.url, r)
			}
			if size := r.blockSize(); size > 0 && (s.BlockSize() == 0 || size < s.BlockSize()) {
				s.blockSize.Store(int64(size))
			}
		}
	}
	if underLoad && whole { // a sum over some of the workers would look like a dip
		s.latest.Store(new(s.history.add(at, gauges)))
	} else if !whole {
		s.latest.Store(nil)
	}
}

// A page is the outcome of one fetch.
type page struct {
	at       time.Time
	readings []reading
	badLines int
	err      error
}

// read fetches all pages at once. The result is indexed like s.endpoints.
func (s *Scraper) read(ctx context.Context) []page {
	pages := make([]page, len(s.endpoints))
	at := time.Now()
	var group sync.WaitGroup
	for i, e := range s.endpoints {
		if e.dropped {
			continue
		}
		group.Go(func() {
			p := &pages[i]
			p.at = at
			var body []byte
			if body, p.err = s.fetch(ctx, e.url); p.err == nil {
				p.readings, p.badLines, p.err = parsePage(body)
			}
		})
	}
	group.Wait()
	return pages
}
