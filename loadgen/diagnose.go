package loadgen

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/goloadgen/go-loadgen/internal/scrape"
	"github.com/goloadgen/go-loadgen/internal/symptom"
)

// A checkup is all the evidence of one run.
type checkup struct {
	*Result
	inside  scrape.Inside
	timing  symptom.Symptoms // of one URL
	where   string           // names that URL, if there are several
	outages []Stall
	alike   bool // all requests went to one model
}

// A sign is the evidence of a cause, and about what share of the requests' time it cost.
type sign struct {
	share    float64
	evidence string
}

// rules go from causes to their effects. A cause is put ahead of a larger effect, unless it is
// far too small to have had it.
var rules = []struct {
	cause   Cause
	find    func(*checkup) sign
	effects []Cause
}{
	{CauseOutage, (*checkup).outage, []Cause{CauseQueueing, CauseImbalance, CauseKVPressure, CauseOutsideTheEngine}},
	{CauseImbalance, (*checkup).imbalance, []Cause{CauseQueueing, CauseKVPressure, CausePrefillInterference}},
	{CauseKVPressure, (*checkup).kvPressure, []Cause{CauseQueueing, CauseCacheMisses, CausePrefillInterference}},
	{CauseCacheMisses, (*checkup).cacheMisses, []Cause{CauseQueueing, CausePrefillInterference}},
	{CauseOutsideTheEngine, (*checkup).outsideTheEngine, nil},
	{CauseQueueing, (*checkup).queueing, nil},
	{CausePrefillInterference, (*checkup).prefillInterference, nil},
}

// diagnose takes the strongest sign of each cause that any of the checkups has.
func (r *Result) diagnose(checkups ...checkup) (found []Diagnosis) {
	shares := map[Cause]float64{}
	for _, rule := range slices.Backward(rules) {
		var best sign
		for _, c := range checkups {
			if s := rule.find(&c); s.share > best.share {
				best = s
			}
		}
		if best.share == 0 {
			continue
		}
		shares[rule.cause] = best.share
		for _, effect := range rule.effects {
			if best.share >= shares[effect]/8 {
				shares[rule.cause] = max(shares[rule.cause], shares[effect])
			}
		}
		found = slices.Insert(found, 0, Diagnosis{rule.cause, best.evidence, r.Server.advice(rule.cause)})
	}
	slices.SortStableFunc(found, func(a, b Diagnosis) int { return cmp.Compare(shares[b.Cause], shares[a.Cause]) })
	return found
}

// diagnosis is called once the result has its warnings and groups.
func (e *engine) diagnosis(res *Result, pages scrape.Summary) []Diagnosis {
	if res.Completed == 0 {
		return nil
	}
	whole := checkup{Result: res, inside: pages.Inside((res.Completed + res.Cancelled) * e.Shard.stride())}
	whole.alike = !slices.ContainsFunc(e.plan.Classes, func(c Class) bool { return c.Model != e.plan.Classes[0].Model })
	whole.outages = e.recorder.outages(res)
	inOutage := func(start, end time.Duration) bool {
		return slices.ContainsFunc(whole.outages, func(s Stall) bool {
			from, to := e.recorder.span(s)
			return from < end && to > start
		})
	}
	var checkups []checkup
	for _, url := range slices.Sorted(maps.Keys(e.recorder.timings)) {
		c := whole
		if c.timing = e.recorder.timings[url].Symptoms(inOutage); url != "" {
			c.where = "at " + url + ", "
		}
		checkups = append(checkups, c)
	}
	found := res.diagnose(checkups...)
	for i := range found {
		found[i].Evidence = e.server.secrets.Hide(found[i].Evidence)
	}
	return found
}

// outages leaves out the stalls in which the server was taking in many prompts at once. That is
// believed only of a server whose prompts stall its streams, or which is often as slow to start.
func (r *recorder) outages(res *Result) []Stall {
	outages := slices.Clone(res.Timeline.Stalls)
	for _, log := range r.timings {
		interferes := len(outages) > 0 && log.Symptoms(func(_, _ time.Duration) bool { return false }).Stalled > 0
		outages = slices.DeleteFunc(outages, func(s Stall) bool {
			return (interferes || s.Duration < res.TTFT.Quantile(0.3)*3/2) && log.Prefilling(r.span(s))
		})
	}
	return outages
}

// span puts a stall on the clock of the timings.
func (r *recorder) span(s Stall) (from, to time.Duration) {
	from = s.Start.Sub(r.ledger.wall(r.ledger.epoch))
	return from, from + s.Duration
}

// newTimings opens a log for each value that Record.URL will have.
func newTimings(j *job) map[string]*symptom.Log {
	logs := map[string]*symptom.Log{"": {}}
	for _, server := range j.servers {
		logs[server.name] = new(symptom.Log)
	}
	return logs
}

// keepTiming shows a request to the rules that need more than totals.
func (r *recorder) keepTiming(record *Record) {
	if record.TTFT == 0 || record.stream.choices > 1 {
		return
	}
	start, cached := record.Start.Sub(r.ledger.epoch), record.asked.idealCached
	if record.stream.countedCached {
		cached = record.CachedTokens
	}
	r.timings[record.URL].Add(symptom.Request{
		Start: start, First: start + record.TTFT, End: start + record.E2EL, Warmup: record.Warmup,
		Input: record.InputTokens, Cached: cached, Output: record.OutputTokens,
	}, record.Chunks, record.stream.gaps.All)
}

// mergeDiagnoses keeps the causes that at least half of the shards found, since only they had
// each token's time, and adds those that need all of the requests, such as a slow URL.
func (r *Result) mergeDiagnoses(shards []*Result) {
	votes, quorum := map[Cause]int{}, (len(shards)+1)/2
	for _, shard := range shards {
		for _, d := range shard.Diagnosis {
			if votes[d.Cause]++; votes[d.Cause] == quorum {
				d.Evidence = "in shard " + shard.Settings.Shard.String() + ", " + d.Evidence
				r.Diagnosis = append(r.Diagnosis, d)
			}
		}
	}
	for _, d := range r.diagnose(checkup{Result: r}) {
		// The totals cannot tell a queue in the engine from one in front of it.
		elsewhere := d.Cause == CauseQueueing && votes[CauseOutsideTheEngine] > 0
		if r.Completed > 0 && !elsewhere && votes[d.Cause] < quorum {
			r.Diagnosis = append(r.Diagnosis, d)
		}
	}
}
