package loadgen

import (
	"cmp"
	"fmt"
	"sync"
	"time"
)

// A recorder adds up a run's requests as they end, and keeps nothing of any one of them.
type recorder struct {
	Histograms // lock-free
	job        *job
	epoch      time.Time // has a monotonic reading
	neverSent  int       // arrivals still waiting for a slot when the run's time was up

	mu       sync.Mutex
	totals   Result
	last     time.Time // the last measured end
	open     int
	busy     time.Duration
	peak     peakCounter
	streak   failureStreak
	audit    audit
	tickets  int
	measured int // measured requests begun
	warmed   int // warm-up requests ended
	draining bool
}

func newRecorder(j *job) *recorder {
	return &recorder{
		Histograms: newHistograms(), job: j, epoch: time.Now(),
		totals: Result{Errors: map[ErrorKind]ErrorCount{}},
	}
}

// wall puts an instant on the wall clock as that stood at the epoch, so that setting the
// clock during a run moves nothing.
func (r *recorder) wall(t time.Time) time.Time { return r.epoch.Round(0).Add(t.Sub(r.epoch)).UTC() }

func (r *recorder) begin(x *exchange) {
	x.entered = time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	x.ticket = r.tickets
	r.tickets++
	r.open++
	if !x.record.Warmup {
		x.opening = r.measured < r.job.streams()
		r.measured++
		r.peak.begin(x.ticket, x.entered.Sub(r.epoch))
	}
}

// end records a request, and returns a reason if the run should stop.
func (r *recorder) end(x *exchange) earlyStop {
	record := &x.record
	if record.OK() && !record.Warmup {
		r.recordDistributions(x)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.open--
	x.session.lastEnd = latest(x.session.lastEnd, record.End)
	if record.Warmup {
		r.warmed++
		r.audit.warmup(record)
	} else {
		r.count(x)
	}
	switch {
	case record.Cancelled:
	case record.Error == KindContextOverflow && r.job.plan.AllowOverflow && r.streak.anySuccess:
		r.streak.reset()
	case record.OK():
		r.streak.reset()
	case r.streak.fail(x.ticket, r.tickets, r.open, record.End):
		return r.hopeless(record)
	}
	return ""
}

// hopeless quotes the last failure, unless the verdict on the error rate will quote it anyway.
func (r *recorder) hopeless(last *Record) earlyStop {
	reason := fmt.Sprintf("%d requests in a row failed", r.streak.length)
	if rate, _ := r.totals.Figure("error_rate"); rate <= r.job.MaxErrorRate || r.job.plan.AllowOverflow ||
		r.totals.Errors[r.totals.commonestError()].Example != last.Message {
		reason += fmt.Sprintf(", the last with %s: %s", last.Error, last.Message)
	}
	return earlyStop(reason)
}

func (r *recorder) recordDistributions(x *exchange) {
	record := &x.record
	r.E2EL.Record(record.E2EL)
	r.OutputLength.Record(int64(record.OutputTokens))
	if record.InputTokens > 0 {
		r.InputLength.Record(int64(record.InputTokens))
	}
	if record.TTFT == 0 {
		return
	}
	r.TTFT.Record(record.TTFT)
	r.ITL.RecordAll(x.reply.Gaps())
	if record.FirstAnswer > 0 {
		r.FirstAnswer.Record(record.FirstAnswer)
	}
	if record.TPOT > 0 {
		r.TPOT.Record(record.TPOT)
	}
	if first := x.reply.FirstEventTokens; first > 0 && record.OutputTokens > first {
		r.TokenTime.Record((record.E2EL - record.TTFT) / time.Duration(record.OutputTokens-first))
	}
}

// count adds a measured request to the totals.
func (r *recorder) count(x *exchange) {
	record, totals := &x.record, &r.totals
	start, took := r.wall(record.Start), cmp.Or(record.E2EL, record.End.Sub(record.Start))
	end := start.Add(took)
	r.peak.end(x.ticket, record.Start.Sub(r.epoch), record.Start.Sub(r.epoch)+took)
	totals.Start = earliest(totals.Start, start)
	if record.Cancelled {
		totals.Cancelled++
		return
	}
	r.last = latest(r.last, end)
	r.busy += took
	totals.Timeline.cover(start, end, 0)
	totals.Timeline.spread(start, took, func(b *Bucket, _, within time.Duration) { b.Busy += within })
	r.markSteadyWindow(x, start, end)

	if !record.OK() {
		totals.Failed++
		totals.Timeline.at(end).Failed++
		seen := totals.Errors[record.Error]
		totals.Errors[record.Error] = ErrorCount{seen.Count + 1, cmp.Or(seen.Example, record.Message)}
		return
	}
	totals.Completed++
	if r.job.Goodput != (Limits{}) && r.job.Goodput.admit(record) {
		totals.Good++
	}
	totals.InputTokens += int64(record.InputTokens)
	totals.OutputTokens += int64(record.OutputTokens)
	totals.Tokens.add(x.tokenDetails())
	totals.Timeline.addSuccess(x, start)
	r.audit.success(x, r.job)
}

// markSteadyWindow opens the window when the opening requests all have a token, or in an
// open loop when one has ended. It closes when a request ends and none takes its place.
func (r *recorder) markSteadyWindow(x *exchange, start, end time.Time) {
	timeline := &r.totals.Timeline
	if r.job.scheduled() {
		timeline.SteadyFrom = earliest(timeline.SteadyFrom, end)
	} else if x.opening {
		timeline.SteadyFrom = latest(timeline.SteadyFrom, start.Add(x.record.TTFT))
	}
	if r.draining {
		timeline.SteadyTo = earliest(timeline.SteadyTo, end)
	}
}

// startDraining notes that the last session has been started.
func (r *recorder) startDraining() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = true
	if r.job.scheduled() {
		r.totals.Timeline.SteadyTo = r.wall(time.Now())
	}
}

// result is called once no request is open.
func (r *recorder) result() *Result {
	res := r.totals
	res.addSamples(&r.Histograms)
	if res.Start.IsZero() {
		res.Start = r.wall(time.Now())
	}
	if !r.last.IsZero() {
		res.Duration = r.last.Sub(res.Start)
	}
	res.Start = res.Start.Truncate(time.Microsecond) // all that the file's float holds
	if !res.Timeline.SteadyTo.After(res.Timeline.SteadyFrom) || res.Timeline.SteadyFrom.IsZero() {
		res.Timeline.SteadyFrom, res.Timeline.SteadyTo = time.Time{}, time.Time{}
	}
	res.Client.PeakConcurrency = r.peak.result()
	if res.Duration > 0 {
		res.Client.MeanConcurrency = float64(r.busy) / float64(res.Duration)
	}
	return &res
}

func (x *exchange) tokenDetails() TokenDetails {
	record := &x.record
	details := TokenDetails{
		Events: int64(record.Chunks), Reasoning: int64(max(x.reply.Usage.Reasoning, 0)),
		Cached: int64(record.CachedTokens), CacheReported: x.reply.Usage.Cached >= 0,
		IdealCached: int64(x.idealCached) + int64(x.cachedShare*float64(record.InputTokens-x.idealCached)),
	}
	if record.AcceptLength > 0 {
		details.Speculated = int64(record.OutputTokens)
		details.SpeculativeSteps = float64(record.OutputTokens) / record.AcceptLength
	}
	return details
}

func (d *TokenDetails) add(other TokenDetails) {
	d.Events += other.Events
	d.Reasoning += other.Reasoning
	d.Cached += other.Cached
	d.CacheReported = d.CacheReported || other.CacheReported
	d.IdealCached += other.IdealCached
	d.Speculated += other.Speculated
	d.SpeculativeSteps += other.SpeculativeSteps
}
