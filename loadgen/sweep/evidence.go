package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// Requests that queue together are slow together, so a run holds far less evidence than its count
// suggests. How much less shows in how far the means of its batches, which are consecutive parts
// with equal numbers of requests, differ. docs/reference/search.md has the accuracy that these values give.
const (
	batchCount  = 8
	clearMargin = 2.0 // standard errors between a figure and its limit
	grossStrain = 5   // a figure at so many times its limit ends a run that has few requests yet
	leastJudged = 48  // requests

	hiccup = time.Second // a smaller rise in latency may be one stall

	// A queue that is served exactly as fast as it fills wanders by about √n in n requests.
	// These are changes in the backlog, in that unit.
	steadyBacklog, risingBacklog, runawayBacklog = 0.25, 0.5, 1.5
)

// What a point may miss besides a clause.
const (
	limitFailures = "failed requests"
	limitValidity = "an invalid run"
	limitSwing    = "an unsteady backlog"
	limitLength   = "too short a run"
	limitBacklog  = "a growing backlog"
)

// A verdict is a judgement of a point, or of one of the things asked of it.
type verdict struct {
	met   bool
	clear bool // a longer run is unlikely to say otherwise
	// limit names what was judged, and strain is how near it is to giving way, which it does at 1.
	// It is negative for the misses below, so that any other comes first.
	limit  string
	strain float64
	// These are misses that do not show too much load.
	unasked string // the class that drew no request
	light   bool   // it missed a floor that more load may reach
}

func (v verdict) clearMiss() bool { return v.clear && !v.met }

// rateVerdicts judges a run at a steady rate. A figure must be margin standard errors inside its limit.
func rateVerdicts(res *loadgen.Result, slo string, margin float64) []verdict {
	mayFail := strings.Contains(slo, "error_rate")
	all := append(sloVerdicts(res, slo, margin), backlogVerdict(res, margin), runVerdict(res, mayFail))
	if margin > 0 && lighterLoad(res) != "" {
		all = append(all, verdict{limit: limitLength})
	}
	return all
}

// lighterLoad says why a run put less load on the server than its point stands for, if it did.
func lighterLoad(res *loadgen.Result) string {
	for _, w := range res.Warnings {
		if w.Code == "concurrency_not_reached" || w.Code == "rate_not_reached" {
			return w.Message
		}
	}
	return ""
}

// noEvidence says why a verdict that will not be measured again must not move the search, if it must not.
func noEvidence(o Outcome, v verdict) string {
	const remedy = "give more Config.Requests or a longer Config.Duration, and Config.Overwrite"
	if v.unasked != "" {
		return fmt.Sprintf("class %s had no request, so its SLO could not be judged: %s", v.unasked, remedy)
	}
	if !v.met {
		return ""
	}
	if cause := lighterLoad(o.Result); cause != "" || !o.byRate {
		return cause
	}
	// A burst that is over before the server has seen its first requests out is served at any rate.
	const leastReplies = 2
	arriving := float64(o.Config.Requests) / o.Config.Rate
	if limit := o.Config.Duration.Seconds(); arriving == 0 || limit > 0 && limit < arriving {
		arriving = limit
	}
	reply := o.Result.E2EL.Mean() / 1e9
	for _, class := range o.Result.Groups["class"] {
		reply = max(reply, class.E2EL.Mean()/1e9)
	}
	return display.OnlyIf(arriving < leastReplies*reply, fmt.Sprintf(
		"requests arrived for %s s and a reply took %s s, too short a run to show that the server keeps up: %s",
		display.Number(arriving), display.Number(reply), remedy))
}

func sloVerdicts(res *loadgen.Result, slo string, margin float64) (all []verdict) {
	for _, c := range saved.Clauses(res, slo) {
		all = append(all, clauseVerdict(res, c, margin))
	}
	return all
}

func runVerdict(res *loadgen.Result, mayFail bool) verdict {
	failed := res.Failed
	if res.Settings.AllowOverflow { // a conversation outgrows the context at any load
		failed -= res.Errors[loadgen.KindContextOverflow].Count
	}
	if failed > 0 && (!mayFail || !res.Valid()) {
		return verdict{clear: true, limit: limitFailures, strain: math.Inf(1)}
	}
	return verdict{met: res.Valid(), clear: true, limit: limitValidity}
}

// combine returns the verdict on a point, which names the most strained of what it missed.
func combine(all []verdict) verdict {
	missed := slices.DeleteFunc(slices.Clone(all), func(v verdict) bool { return v.met })
	if len(missed) == 0 {
		return verdict{met: true, clear: !slices.ContainsFunc(all, func(v verdict) bool { return !v.clear })}
	}
	worst := slices.MaxFunc(missed, func(a, b verdict) int { return cmp.Compare(a.strain, b.strain) })
	worst.clear = slices.ContainsFunc(missed, func(v verdict) bool { return v.clear && v.light == worst.light })
	return worst
}

// hasFailed reports whether a run that is still going has clearly missed.
func hasFailed(soFar *loadgen.Result, slo string) bool {
	return slices.ContainsFunc(rateVerdicts(soFar, slo, 0), func(v verdict) bool {
		// A floor on throughput may yet be reached, and a figure that is missing may yet appear: neither has a strain.
		enough := soFar.Completed >= leastJudged || soFar.Completed >= batchCount && v.strain > grossStrain
		return v.clearMiss() && v.strain >= 1 && (enough || v.limit == limitFailures)
	})
}

func clauseVerdict(res *loadgen.Result, c loadgen.Clause, margin float64) verdict {
	v := verdict{limit: c.Text + forClass(c), clear: true}
	part := cmp.Or(res.Groups["class"][c.Class], res)
	if c.Class != "" && !c.Held && part.Completed+part.Failed+part.Cancelled+part.Dropped == 0 {
		v.clear, v.unasked, v.strain = false, c.Class, -2
		return v
	}
	if c.Value == nil || c.Reason != "" && res.Valid() && !res.Warned("overloaded") { // those two have their own verdicts
		v.limit += " (" + c.Reason + ")"
		v.clear = part.Completed > 0 // a rare class may yet appear
		return v
	}
	decided := func(margin float64) bool {
		low, high := bounds(res, part, c, margin)
		return c.Limit < low || c.Limit > high || low == high
	}
	admitted := c.Held || c.Reason != ""
	v.met = admitted && decided(margin)
	v.clear = decided(clearMargin) && (c.Doubt == "" || !admitted)
	switch good, _ := part.Figure("good_rate"); {
	case saved.NeedsLoad(c) && (c.Figure != "request_goodput" || good > 0.5): // overload lowers goodput too
		v.light, v.strain = true, -1
	case strings.Contains(c.Text, "<"):
		v.strain = *c.Value / c.Limit
	case c.Figure == "good_rate":
		v.strain = (1 - *c.Value) / (1 - c.Limit)
	}
	return v
}

// bounds returns the interval of a clause's figure, so many standard errors to either side.
// For a figure that has none, such as a maximum or a throughput, both ends are its value.
func bounds(whole, part *loadgen.Result, c loadgen.Clause, margin float64) (low, high float64) {
	value, count := *c.Value, float64(max(part.Completed, 1))
	statistic, latency, _ := strings.Cut(strings.TrimSuffix(strings.Replace(c.Figure, "felt_", "", 1), "_ms"), "_")
	figure := func(statistic string) float64 {
		value, _ := part.Figure(statistic + "_felt_" + latency)
		return value
	}
	independent := func(latency string) float64 {
		return min(count, float64(max(whole.Completed, 1))/clustering(whole, latency))
	}
	percent, err := strconv.ParseFloat(strings.TrimPrefix(strings.Replace(statistic, "median", "p50", 1), "p"), 64)
	var spread float64
	switch {
	case margin == 0:
	case statistic == "mean":
		spread = margin * figure("std") / math.Sqrt(independent(latency))
	case c.Figure == "good_rate" || c.Figure == "error_rate":
		rare := min(value, 1-value) * count
		share := min(max(c.Limit, 0), 1)
		spread = margin * math.Sqrt(share*(1-share)*max(min(count/independent("e2el"), rare), 1)/count)
	case err == nil && percent > 0 && percent < 100:
		beyond := func(share float64) float64 { // the latency that this share of the requests exceeds
			return figure("p" + display.Decimal(100*min(max(1-share, 0), 1)))
		}
		tail, independent := 1-percent/100, independent(latency)
		// Ranks cannot reach above the slowest request, so the tail is also extended as a queue's is, exponentially.
		body := min(50*tail, 1)
		scale := (value - beyond(body)) / math.Log(body/tail)
		high = max(value+margin*scale/math.Sqrt(tail*independent), beyond(tail-margin*math.Sqrt(tail/count)))
		return beyond(tail + margin*math.Sqrt(tail/independent) + margin*margin/independent), high
	}
	return value - spread, value + spread
}

// clustering returns how many requests hold as much evidence on a latency as one independent request would.
func clustering(res *loadgen.Result, latency string) float64 {
	like, sums := "tpot", laterTokens
	switch latency {
	case "ttft", "first_answer":
		like, sums = "ttft", firstTokens
	case "e2el", "slot_wait":
		like, sums = "e2el", wholeReplies
	}
	means := batchMeans(res.Timeline.Buckets, sums)
	if means == nil {
		return max(float64(res.Completed)/batchCount, 1)
	}
	variance := stat.Variance(means, nil)
	ms, _ := res.Figure("std_felt_" + like)
	return max(float64(res.Completed)/batchCount*variance/max(ms*ms/1e6, 1e-18), 1)
}

func firstTokens(b loadgen.Bucket) (int, time.Duration)  { return b.TTFTCount, b.FeltTTFTSum }
func laterTokens(b loadgen.Bucket) (int, time.Duration)  { return b.TPOTCount, b.TPOTSum }
func wholeReplies(b loadgen.Bucket) (int, time.Duration) { return b.Completed, b.FeltE2ELSum }

// batchMeans returns a latency's mean in each batch, in seconds, or nil if the run has too few.
func batchMeans(buckets []loadgen.Bucket, sums func(loadgen.Bucket) (int, time.Duration)) []float64 {
	total := 0
	for _, b := range buckets {
		count, _ := sums(b)
		total += count
	}
	if total < leastJudged {
		return nil
	}
	means, size, before := make([]float64, batchCount), float64(total)/batchCount, 0.0
	for _, b := range buckets {
		count, sum := sums(b)
		after := before + float64(count)
		for i := range means {
			if shared := min(after, float64(i+1)*size) - max(before, float64(i)*size); shared > 0 {
				means[i] += sum.Seconds() / float64(count) * shared / size
			}
		}
		before = after
	}
	return means
}

// backlogVerdict goes by how long a request of the mean length takes in each batch. The first is
// left out, since the server fills up in it, and so is all that follows the last arrival.
func backlogVerdict(res *loadgen.Result, margin float64) verdict {
	v := verdict{met: !res.Warned("overloaded"), limit: limitBacklog, strain: 1}
	buckets := res.Timeline.Buckets
	if t := &res.Timeline; t.SteadyTo.After(t.Start) && t.Width > 0 {
		buckets = buckets[:min(int(t.SteadyTo.Sub(t.Start)/t.Width), len(buckets))]
	}
	arriving := cmp.Or(res.Timeline.SteadyTo, res.Start).Sub(res.Start)
	took := batchMeans(buckets, wholeReplies)
	if took == nil {
		mostlyOpen := margin > 0 && res.Completed > 2*leastJudged // at the last arrival
		if v.met && (mostlyOpen || queuedLong(res, arriving)) {
			v.met, v.limit = false, limitLength
		}
		return v
	}
	if waits := batchMeans(buckets, firstTokens); waits != nil {
		took = waits
		for i, tpot := range batchMeans(buckets, laterTokens) {
			took[i] += tpot * (res.OutputLength.Mean() - 1)
		}
	}
	took = took[1:]
	early, late := stat.Mean(took[:2], nil), stat.Mean(took[len(took)-2:], nil)
	perSecond := res.RequestThroughput() / math.Sqrt(float64(res.Completed)) // Little's law makes a time a backlog
	growth, swing := (late-early)*perSecond, (slices.Max(took)-slices.Min(took))*perSecond
	if growth > risingBacklog && late > 1.5*early {
		v.met, v.clear = false, growth > runawayBacklog && late > 2*early && late-early > hiccup.Seconds()
		return v
	}
	// A server has not settled until it has seen many requests out, and conversations for longer still.
	v.clear = v.met && arriving.Seconds() > batchCount*stat.Mean(took, nil) && 3*arriving > 2*res.Duration && swing < steadyBacklog
	switch {
	case margin == 0 || v.clear || !v.met:
	case swing > steadyBacklog && (slices.Max(took) > 2*slices.Min(took) || late > 1.3*early):
		v.met, v.limit = false, limitSwing
	case arriving.Seconds() < 2*stat.Mean(took, nil):
		v.met, v.limit = false, limitLength
	}
	return v
}

// queuedLong judges a run that has too few requests for batches. A rate that is a fifth too high
// makes the mean wait a tenth of the time for which requests arrived.
func queuedLong(res *loadgen.Result, arriving time.Duration) bool {
	queued := slices.ContainsFunc(res.Diagnosis, func(d loadgen.Diagnosis) bool { return d.Cause == loadgen.CauseQueueing })
	return queued && 10*res.TTFT.Mean() > float64(arriving)
}
