package loadgen

import (
	"slices"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/metrics"
)

// pulseWindow is how many reports the recent figures cover, since a batch's tokens come in bursts.
const pulseWindow = 12

// A pulse measures the last few seconds of a run. It hears of a request's start, first token
// and end, and of nothing between them. A nil pulse measures nothing.
type pulse struct {
	whole bool // no reply is streamed, so each one's end stands in for its first token

	mu         sync.Mutex
	now        beat
	cohorts    []*cohort // the last takes new requests
	unanswered int
	streaming  int // open requests that have had a token

	// These belong to the reporter.
	beats []beat
	heard time.Time     // the last report that found new tokens, or no stream to expect them of
	usual time.Duration // the last median of first tokens
}

// A beat is the state of a run at one report.
type beat struct {
	at       time.Time
	waits    *metrics.Histogram[time.Duration] // for the first tokens since the last report
	answered int                               // first tokens so far
	streamed float64                           // seconds so far, over all streams, after their first tokens
	output   float64
}

// A cohort counts the requests that began between two reports, and have had no token.
type cohort struct {
	closed time.Time
	size   int
}

func newPulse(whole bool) *pulse {
	start := beat{at: time.Now(), waits: new(metrics.Histogram[time.Duration])}
	return &pulse{whole: whole, now: start, cohorts: []*cohort{{}}, beats: []beat{start}, heard: start.at}
}

func (p *pulse) begin(x *exchange) {
	if p == nil {
		return
	}
	x.request.OnFirstToken = func(wait time.Duration) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.leaveCohort(x, max(wait, 1))
		p.addStreams(1)
		p.now.answered++
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	x.cohort = p.cohorts[len(p.cohorts)-1]
	x.cohort.size++
	p.unanswered++
}

func (p *pulse) end(x *exchange) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case x.cohort == nil:
		p.addStreams(-1)
	case p.whole:
		p.leaveCohort(x, x.record.E2EL)
	default:
		p.leaveCohort(x, x.record.TTFT)
	}
}

func (p *pulse) leaveCohort(x *exchange, wait time.Duration) {
	if wait > 0 { // a request that failed has none
		p.now.waits.Record(wait)
	}
	x.cohort.size--
	x.cohort = nil
	p.unanswered--
}

func (p *pulse) addStreams(change int) {
	now := time.Now()
	p.now.streamed += float64(p.streaming) * now.Sub(p.now.at).Seconds()
	p.now.at = now
	p.streaming += change
}

// report fills in the recent figures, given the output so far and the tokens in a unit of it.
func (p *pulse) report(to *Progress, output, tokensPerUnit float64) {
	p.mu.Lock()
	p.addStreams(0)
	last, streaming := p.now, p.streaming
	to.Unanswered = p.unanswered
	p.now.waits = new(metrics.Histogram[time.Duration])
	p.cohorts[len(p.cohorts)-1].closed = last.at
	var silent []cohort
	p.cohorts = append(slices.DeleteFunc(p.cohorts, func(c *cohort) bool { return c.size == 0 }), new(cohort))
	for _, c := range p.cohorts {
		silent = append(silent, *c)
	}
	p.mu.Unlock()

	last.output = output
	if streaming == 0 || output > p.beats[len(p.beats)-1].output {
		p.heard = last.at
	}
	p.beats = append(p.beats[max(len(p.beats)-pulseWindow, 0):], last)
	first := p.beats[0]
	to.TokensPerSecond = (output - first.output) * tokensPerUnit / last.at.Sub(first.at).Seconds()
	if p.whole {
		to.RecentE2EL = p.medianWait(silent, last.at)
		return
	}
	to.RecentTTFT = p.medianWait(silent, last.at)
	if later := output - first.output - float64(last.answered-first.answered); later > 0 {
		to.RecentTPOT = seconds((last.streamed - first.streamed) / (later * tokensPerUnit))
	} else if !p.heard.After(first.at) {
		to.RecentTPOT = last.at.Sub(p.heard) // the next token will have taken at least this
	}
}

// medianWait counts an open request only once it has waited longer than is usual: until then it says nothing.
func (p *pulse) medianWait(silent []cohort, now time.Time) time.Duration {
	var waits metrics.Histogram[time.Duration]
	for _, b := range p.beats[1:] {
		waits.Merge(b.waits)
	}
	if waits.Count() > 0 {
		p.usual = waits.Quantile(0.5)
	}
	for _, c := range silent {
		for n := 0; n < c.size && now.Sub(c.closed) > p.usual; n++ {
			waits.Record(now.Sub(c.closed))
		}
	}
	return waits.Quantile(0.5)
}
