package loadgen

import (
	"math"
	"slices"
	"time"
)

// A backlog alone proves no overload: bursts build one on any busy server, and every run
// starts by filling the server up. But while a queue never empties, the server works flat out,
// and what it gets done then is its capacity, however the arrivals happened to fall. So a run is
// overloaded if it ends with a long stretch in which a queue stood, the wait kept rising, and
// the server served fewer requests than the rate offers.
const (
	minJudgedRequests = 16
	minStretchShare   = 1.0 / 3 // of the run
	minRise           = 1.25    // the factor by which a wait must have grown to count
	minWaitGrowth     = 100 * time.Millisecond
	// The shortfall must be this many times 1/√n, which is about the noise in a rate from n requests.
	shortfallMargin = 0.5
	// A queue that is served as fast as it fills wanders by about √n in n requests. That of one
	// class or URL must have grown by so many times that, since it has few requests and is one of many.
	partMargin = 1.75
	// Waits depend on when requests were due if they differ by so many standard errors.
	trendMargin = 3
)

// A queueProbe is one way to see a queue in a timeline. It returns how many requests left the
// queue in a bucket, and their mean wait in seconds.
type queueProbe func(Bucket) (requests int, wait float64)

// queueProbes look before the first token, where most servers queue, and then at whole requests,
// for servers that take in everything and slow down. The latter wait is scaled to the mean
// length, because the first requests to end are the short ones, and the last the long ones.
func queueProbes(t *Timeline) []queueProbe {
	all := sumOfBuckets(t.Buckets)
	return []queueProbe{
		func(b Bucket) (int, float64) {
			return b.TTFTCount, b.FeltTTFTSum.Seconds() / float64(max(b.TTFTCount, 1))
		},
		func(b Bucket) (int, float64) {
			if b.CompletedTokens == 0 { // embeddings and rerank have no output
				return b.Completed, b.FeltE2ELSum.Seconds() / float64(max(b.Completed, 1))
			}
			return b.Completed, b.FeltE2ELSum.Seconds() / float64(b.CompletedTokens) * float64(all.CompletedTokens) / float64(all.Completed)
		},
	}
}

// An overload is the evidence that a backlog kept growing.
type overload struct {
	served   float64 // requests a second
	from, to time.Duration
	backlog  float64 // the requests that it grew by
	stopped  bool    // the wait is that of requests which were never answered
}

// beyondChance reports whether the backlog of a class or URL with so many requests is no mere swing.
func (o overload) beyondChance(requests int) bool {
	return o.backlog > partMargin*math.Sqrt(float64(requests))
}

// findOverload judges an open loop in which so many requests were due, and offered so many a second.
func findOverload(t, byDue *Timeline, due int, offered float64) (overload, bool) {
	if offered == 0 || due < minJudgedRequests {
		return overload{}, false
	}
	for _, probe := range queueProbes(t) {
		if found, ok := probe.find(t, offered); ok && (found.stopped || !probe.waitedAlike(byDue.Buckets)) {
			return found, true
		}
	}
	return overload{}, false
}

// waitedAlike reports whether the first, middle and last thirds to be due waited as long as each
// other. Quick requests are answered first and slow ones last, so a mix of them looks like a rising
// wait with no queue. Chance is measured between neighbours, which a queue delays alike.
func (p queueProbe) waitedAlike(byDue []Bucket) bool {
	filled := slices.DeleteFunc(slices.Clone(byDue), func(b Bucket) bool { return p.count([]Bucket{b}) == 0 })
	third := len(filled) / 3
	if third < 3 {
		return false // they came all at once, or the shards were saved without this
	}
	var variance float64 // of one request's wait
	for i := range filled[1:] {
		m, before := p(filled[i])
		n, after := p(filled[i+1])
		variance += (after - before) * (after - before) * float64(m*n) / float64(m+n) / float64(len(filled)-1)
	}
	waits := []float64{p.meanWait(filled[:third]), p.meanWait(filled[third : len(filled)-third]), p.meanWait(filled[len(filled)-third:])}
	return slices.Max(waits)-slices.Min(waits) <= trendMargin*math.Sqrt(2*variance*3/float64(p.count(filled)))
}

func (p queueProbe) find(t *Timeline, offered float64) (overload, bool) {
	first, run := p.span(t)
	if len(run) == 0 {
		return overload{}, false
	}
	opening := p.meanWait(run[:p.bucketsHolding(run, 0.1)])

	// Go back from the end to when the queue was last empty.
	from := len(run)
	var waited time.Duration // by the end of this bucket, at least, by a request that ended later
	for ; from > 0; from-- {
		b := run[from-1]
		requests, wait := p(b)
		// A pause of the client's leaves the server idle too, but with requests waiting.
		idle := b.Busy < t.Width/2 && waited < t.Width && from < len(run)
		if requests > 0 && wait < minRise*opening || idle {
			break
		}
		waited = max(waited, b.FeltE2ELSum/time.Duration(max(b.Completed, 1))) - t.Width
	}
	stretch := run[from:]
	if len(stretch) < 3 || float64(len(stretch)) < minStretchShare*float64(len(run)) {
		return overload{}, false
	}

	length := float64(len(stretch)) * t.Width.Seconds()
	requests := float64(p.count(stretch))
	shortfall := 1 - p.served(t, stretch)/offered
	third := len(stretch) / 3
	early := max(p.meanWait(stretch[:third]), opening)
	answered, silence := p.meanWait(stretch[len(stretch)-third:]), float64(p.emptyAtEnd(stretch))*t.Width.Seconds()
	late := max(answered, silence)
	// A server that falls short by a tenth adds a tenth of a second to the wait every second.
	// A quarter of that growth is enough, since the arrivals are uneven.
	growth := max(shortfall*length*2/3/4, minWaitGrowth.Seconds())
	grew := late-early >= growth && late >= minRise*early
	// One of several servers may go on alone after the last arrival, so the figure is from before it.
	if loaded := stretch[:min(max(t.bucketsOfLoad()-first-from, 0), len(stretch))]; p.count(loaded) >= minJudgedRequests {
		stretch = loaded
	}
	return overload{p.served(t, stretch), seconds(opening), seconds(late), (late - opening) * offered, silence > answered},
		grew && shortfall > shortfallMargin/math.Sqrt(max(requests, minJudgedRequests))
}

// served returns the requests a second in some of a timeline's buckets. It allows for those that
// the probe cannot see, as when only some classes have a first token.
func (p queueProbe) served(t *Timeline, buckets []Bucket) float64 {
	seen := float64(p.count(t.Buckets)) / float64(sumOfBuckets(t.Buckets).Completed)
	return float64(p.count(buckets)) / seen / (float64(len(buckets)) * t.Width.Seconds())
}

// span returns the buckets from when the first request left the queue until the last did, or
// until the last arrival if that was later.
func (p queueProbe) span(t *Timeline) (first int, buckets []Bucket) {
	first = slices.IndexFunc(t.Buckets, func(b Bucket) bool { return p.count([]Bucket{b}) > 0 })
	if first < 0 {
		return 0, nil
	}
	return first, t.Buckets[first:max(len(t.Buckets)-p.emptyAtEnd(t.Buckets), t.bucketsOfLoad())]
}

// bucketsOfLoad returns how many buckets precede the last arrival, or 0 if that is unknown.
func (t *Timeline) bucketsOfLoad() int {
	return min(max(int(t.SteadyTo.Sub(t.Start)/t.Width), 0), len(t.Buckets))
}

func (p queueProbe) count(buckets []Bucket) int {
	requests, _ := p(sumOfBuckets(buckets))
	return requests
}

func (p queueProbe) meanWait(buckets []Bucket) float64 {
	_, wait := p(sumOfBuckets(buckets))
	return wait
}

// bucketsHolding returns how many leading buckets hold that share of the requests.
func (p queueProbe) bucketsHolding(buckets []Bucket, share float64) int {
	n := 1
	for want := share * float64(p.count(buckets)); float64(p.count(buckets[:n])) < want; {
		n++
	}
	return n
}

// emptyAtEnd returns the number of last buckets in which no request left the queue.
func (p queueProbe) emptyAtEnd(buckets []Bucket) (n int) {
	for n < len(buckets) && p.count(buckets[len(buckets)-1-n:]) == 0 {
		n++
	}
	return n
}
