package loadgen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// docs/reference/warnings.md lists each rule's limits.
const (
	minDiagnosed = 8 // requests
	minSamples   = 2 // of a gauge
	minDelay     = 20 * time.Millisecond
)

func signf(share float64, format string, args ...any) sign {
	for i, arg := range args {
		if d, ok := arg.(time.Duration); ok {
			args[i] = rounded(d)
		}
	}
	return sign{share, fmt.Sprintf(format, args...)}
}

func shareOf(part, whole time.Duration) float64 { return float64(part) / float64(max(whole, 1)) }

// firstWait is the mean TTFT, or E2EL where nothing was streamed.
func (c *checkup) firstWait() time.Duration { return cmp.Or(mean(c.TTFT), mean(c.E2EL)) }

// noise is how much of a delay may be this machine's doing, and none of the server's.
func (c *checkup) noise() time.Duration {
	return mean(c.Client.Lag) + 2*c.Client.Overshoot.Quantile(0.95)
}

// sampledQueue returns the mean time in the engines' queues, which by Little's law follows from
// their length, and how many samples found a queue.
func (c *checkup) sampledQueue() (wait time.Duration, seen int) {
	if !c.inside.EngineQueue {
		return 0, 0
	}
	for _, sample := range c.Server.Metrics.Samples {
		if sample.Queued != nil && *sample.Queued > 0 {
			seen++
		}
	}
	rate := c.RequestThroughput() * float64(c.Settings.Shard.stride())
	return min(seconds(c.Server.Metrics.Queued.Mean/rate), c.firstWait()), seen
}

func (c *checkup) queueing() sign {
	matters := func(wait, first, whole time.Duration) bool { return wait >= max(minDelay, first/3, whole/10) }
	t, m := &c.timing, &c.Server.Metrics
	var batch string
	if c.inside.EngineQueue && m.Running != nil {
		batch = fmt.Sprintf(", with up to %.0f waiting and %.0f running", m.Queued.Max, m.Running.Max)
	}
	wait, seen := c.sampledQueue()
	standing := seen >= minSamples && 2*seen > len(m.Samples)
	if c.inside.QueueTime > 0 {
		wait = seconds(c.inside.QueueTime)
	} else if !standing && seen < 5 { // a few samples may have caught a moment's queue by chance
		wait = 0
	}
	if matters(wait, c.firstWait(), mean(c.E2EL)) && (wait >= t.Queued/2 || c.inside.TTFT > 0) {
		return signf(shareOf(wait, mean(c.E2EL)), "requests spent %v of their %v in the server's queue%s", wait, mean(c.E2EL), batch)
	}
	if c.outsideTheEngine().share > 0 { // any queue that the client sees is in front of the engine
		return sign{}
	}
	if matters(t.Queued, t.TTFT, t.E2EL) {
		return signf(shareOf(t.Queued, t.E2EL), "%srequests waited %v of their %v TTFT for others to end, in a batch that stopped growing at %d",
			c.where, t.Queued, t.TTFT, t.Batch)
	}
	if standing && wait >= minDelay && m.Running != nil && m.Queued.Mean >= m.Running.Mean/2 {
		return signf(shareOf(wait, mean(c.E2EL)), "the server had a queue for most of the run%s", batch)
	}
	// A backlog in front of the client's own limit is not the server's queue.
	backlog, found := queueProbes(&c.Timeline)[0].find(&c.Timeline, c.Settings.Rate/float64(c.Settings.Shard.stride()))
	if found && c.Warned("overloaded") && mean(c.SlotWait) < mean(c.TTFT) && backlog.to > 4*c.noise() {
		return signf(shareOf(mean(c.TTFT)-backlog.from, mean(c.E2EL)),
			"requests came faster than they were served, and the wait for a first token rose from %v to %v", backlog.from, backlog.to)
	}
	return sign{}
}

func (c *checkup) prefillInterference() sign {
	t := &c.timing
	if share := shareOf(t.Stalled, t.Decode); share >= 0.2 {
		return signf(shareOf(t.Stalled, t.E2EL), "%sstreams stood still for %.0f%% of their decoding time, "+
			"in stalls of about %v that ended with another request's first token", c.where, 100*share, t.Stall)
	}
	return sign{}
}

func (c *checkup) kvPressure() sign {
	t, m := &c.timing, &c.Server.Metrics
	var usage string
	var waits, fullWaits float64
	if m.KVUsage != nil {
		usage = fmt.Sprintf("the KV cache was up to %.0f%% full", 100*m.KVUsage.Max)
	}
	for _, sample := range m.Samples {
		if sample.Queued != nil && sample.KVUsage != nil && sample.Running != nil {
			// It is full if one more request like the running ones would not fit.
			if waits += *sample.Queued; *sample.KVUsage >= min(max(*sample.Running/(*sample.Running+1), 0.7), 0.9) {
				fullWaits += *sample.Queued
			}
		}
	}
	paused, pause := shareOf(t.Paused, t.E2EL), t.Paused*time.Duration(t.Requests)/time.Duration(max(t.Pauses, 1))
	requests := float64(c.Completed * c.Settings.Shard.stride())
	switch {
	case m.Preemptions != nil && *m.Preemptions >= max(2, requests/100):
		return signf(max(paused, min(*m.Preemptions/requests*5, 0.25)), "the server preempted requests %.0f times in %.0f requests%s",
			*m.Preemptions, requests, display.OnlyIf(usage != "", ", and "+usage))
	case fullWaits > waits/2 && c.queueing().share > 0:
		return signf(c.queueing().share, "%s, and had no room while requests waited", usage)
	case m.KVUsage != nil && m.KVUsage.Mean >= 0.95 && m.KVUsage.Samples >= minSamples:
		return signf(0.01, "the KV cache was %.0f%% full on average", 100*m.KVUsage.Mean)
	case m.Preemptions == nil && t.Pauses >= max(3, t.Requests/50) && paused >= 0.02 && pause > 2*c.noise():
		return signf(max(paused, 0.15), "%s%d times in %d requests, a stream stopped for about %v while others went on, "+
			"and resumed as one of them ended, which is how preemption looks",
			c.where, t.Pauses, t.Requests, pause)
	}
	return sign{}
}

func (c *checkup) cacheMisses() sign {
	// Not every server can reuse its own last reply, so that is not held against it.
	reusable := float64(c.Tokens.IdealCached)
	if first := c.Groups["turn"]["1"]; first != nil {
		reusable -= float64(c.Completed-first.Completed) * c.OutputLength.Mean()
	}
	input := float64(c.InputTokens)
	if c.Completed < minDiagnosed || reusable < max(input/5, 64*float64(c.Completed)) {
		return sign{}
	}
	ideal := float64(c.Tokens.IdealCached) / input
	hits, known := c.Figure("cache_hit_rate")
	if rate := c.Server.Metrics.PrefixHitRate; rate != nil {
		hits, known = max(hits, *rate), true
	}
	share := max((ideal-hits)/(1-hits)*shareOf(c.firstWait(), mean(c.E2EL)), 0.15)
	switch t := &c.timing; {
	case known && hits*input < 0.6*reusable:
		return signf(share, "%.0f%% of the input hit the prefix cache, where %.0f%% could have", 100*hits, 100*ideal)
	case !known && t.WarmTTFT > 0 && t.Queued < t.TTFT/3:
		return signf(share, "%s%.0f%% of the input could have been cached, but TTFT grew with the whole prompt: "+
			"%v for new prompts, and %v for those that add as much to an earlier one", c.where, 100*ideal, t.ColdTTFT, t.WarmTTFT)
	}
	return sign{}
}

func (c *checkup) outsideTheEngine() sign {
	own, client := seconds(c.inside.TTFT), mean(c.TTFT)
	least := own / 3
	if c.inside.AtGateway { // it counts some of its own delay as the engine's
		least = own / 6
	}
	// While its slots are full, llama.cpp leaves requests uncounted in front of its queue.
	if wait, seen := c.sampledQueue(); c.inside.EngineQueue && c.inside.Prefill > 0 && 2*seen < len(c.Server.Metrics.Samples) {
		own = wait + seconds(c.inside.Prefill)
		least = own + c.timing.Queued*time.Duration(min(seen, 1))
	}
	outside := client - own - c.noise()
	if own == 0 || c.Completed < minDiagnosed || outside < max(minDelay, least, mean(c.E2EL)/50) {
		return sign{}
	}
	return signf(shareOf(outside, mean(c.E2EL)), "the mean TTFT was %v here, and %v by the server's own metrics", client, own)
}

func (c *checkup) imbalance() sign {
	if s := c.slowURL(); s.share > 0 {
		return s
	}
	if c.Completed < minDiagnosed {
		return sign{}
	}
	trusted := !c.inside.GapsSampled || c.timing.Spread >= 1.4
	if worker, gap, others := standsOut(c.inside.Gaps); trusted && gap >= 1.5*others && others > 0 {
		return signf((1-others/gap)/2, "worker %s took %v a token, and the others %v", worker, seconds(gap), seconds(others))
	}
	worker, running, others := standsOut(c.inside.Running)
	if m := c.Server.Metrics.Running; m != nil && m.Samples >= minSamples && running >= 2*others+3 {
		return signf((1-others/running)/2, "worker %s ran %.1f requests on average, and the others %.1f", worker, running, others)
	}
	// llama.cpp has one batch, so there two paces are those of a busy machine at two times.
	if t := &c.timing; t.SlowShare > 0 && c.alike && c.Server.Owner != llamaOwner && t.SlowGap > c.noise()/4 {
		return signf((1-shareOf(t.FastGap, t.SlowGap))/2, "%s%.0f%% of the streams got a token every %v, while others beside them got one every %v",
			c.where, 100*t.SlowShare, t.SlowGap, t.FastGap)
	}
	return sign{}
}

// standsOut returns the highest of two or more values, and the median of the rest.
func standsOut(values map[string]float64) (name string, value, others float64) {
	names := slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(cmp.Compare(values[b], values[a]), cmp.Compare(a, b)) })
	if len(names) < 2 {
		return "", 0, 0
	}
	return names[0], values[names[0]], values[names[(len(names)+1)/2]]
}

// slowURL looks for a URL at which even the quicker requests were slower than most of those at the others.
func (c *checkup) slowURL() (found sign) {
	for _, url := range c.GroupNames("url") {
		one, rest := c.Groups["url"][url], new(Histograms)
		for name, group := range c.Groups["url"] {
			if name != url {
				rest.addSamples(&group.Histograms)
			}
		}
		if min(one.E2EL.Count(), rest.E2EL.Count()) < minDiagnosed {
			continue
		}
		for _, name := range []string{"tpot", "ttft", "e2el"} {
			own, others := one.latency(name), rest.latency(name)
			slow, usual := own.Quantile(0.5), others.Quantile(0.5)
			lost := slow - usual
			if name == "tpot" {
				lost *= time.Duration(c.OutputLength.Mean())
			} else if one.InputLength.Mean() > 1.3*rest.InputLength.Mean() || name == "e2el" && c.TTFT.Count() > 0 {
				continue
			}
			share := shareOf(lost, one.E2EL.Quantile(0.5))
			// TTFT and TPOT trade against each other with the order of prefills, so the whole must be slower too.
			if usual > 0 && slow >= usual*7/5 && own.Quantile(0.25) > others.Quantile(0.75) && lost >= minDelay &&
				share >= max(0.15, found.share) && one.E2EL.Mean() >= 1.15*rest.E2EL.Mean() {
				found = signf(share, "the median %s was %v at %s, and %v at the others", strings.ToUpper(name), slow, url, usual)
			}
		}
	}
	return found
}

func (c *checkup) outage() sign {
	var total time.Duration
	for _, s := range c.outages {
		total += s.Duration
	}
	if total > 0 {
		longest := slices.MinFunc(c.outages, longestFirst)
		return signf(shareOf(total, c.Duration), "nothing arrived for %v, from %v into the run%s", longest.Duration, max(longest.Start.Sub(c.Start), 0),
			display.OnlyIf(c.Failed > 0, ", and "+display.Plural(c.Failed, "request")+" failed"))
	}
	// Failures can be quick, so that a closed loop runs out of requests before it has seen a stall.
	var found sign
	from, failed, buckets := 0, 0, c.Timeline.Buckets
	for i, b := range buckets {
		if failed += b.Failed; b.Completed > 0 || b.OutputTokens > 0 {
			if from = i + 1; from < len(buckets) {
				failed = 0
			}
		}
		length := time.Duration(i+1-from) * c.Timeline.Width
		lasted := length >= max(minStall/4, 2*c.firstWait()) || i == len(buckets)-1 && 2*failed > c.Failed
		if share := float64(failed) / float64(c.due()); failed >= minDiagnosed && lasted && share > found.share {
			found = signf(share, "%d requests in a row failed, from %v into the run", failed, max(c.Timeline.startOf(from).Sub(c.Start), 0))
		}
	}
	for _, url := range c.GroupNames("url") {
		if group := c.Groups["url"][url]; group.Failed >= max(minDiagnosed, c.Failed) && group.Failed > group.Completed {
			return signf(float64(group.Failed)/float64(c.due()), "%d of %d requests to %s failed, and none to the others", group.Failed, group.due(), url)
		}
	}
	return found
}
