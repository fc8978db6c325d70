package loadgen

import (
	"cmp"
	"sync"
	"time"
)

// A ledger folds the records of measured requests into figures, and keeps nothing of any one
// of them. It needs nothing but the records, and is safe for concurrent use.
type ledger struct {
	goodput    Limits
	epoch      time.Time // has a monotonic reading
	noTimeline bool
	noQueues   bool // the run has no rate to fall behind

	// These are lock-free, so that the work which grows with a reply's length holds up no other.
	samples, fromDue, unfinished Histograms

	mu     sync.Mutex
	totals Result
	last   time.Time     // the last end
	busy   time.Duration // the time that requests were open
}

func newLedger(goodput Limits, epoch time.Time) *ledger {
	return &ledger{
		goodput: goodput, epoch: epoch,
		samples: newHistograms(), fromDue: newHistograms(), unfinished: newHistograms(),
		totals: Result{Errors: map[ErrorKind]ErrorCount{}},
	}
}

// wall puts an instant on the wall clock as that stood at the epoch, so that setting the
// clock during a run moves nothing.
func (l *ledger) wall(t time.Time) time.Time { return l.epoch.Round(0).Add(t.Sub(l.epoch)).UTC() }

func (l *ledger) add(record *Record) {
	felt := record.felt()
	if record.OK() {
		l.samples.addCompleted(record)
		l.fromDue.addFromDue(felt)
	} else {
		l.unfinished.addUnfinished(record, felt)
	}
	if record.queued && !record.Dropped {
		l.samples.SlotWait.Record(record.SlotWait)
	}
	inLimits := l.goodput != Limits{} && l.goodput.admit(record, felt)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.addSpan(record)
	if !l.noTimeline {
		l.addToTimeline(record)
	}
	switch totals := &l.totals; {
	case record.Dropped:
		totals.Dropped++
	case record.Cancelled:
		totals.Cancelled++
	case record.Error != "":
		totals.Failed++
		totals.addErrors(record.Error, ErrorCount{1, record.Message})
	default:
		totals.Completed++
		totals.InputTokens += int64(record.InputTokens)
		totals.OutputTokens += int64(record.OutputTokens)
		totals.Tokens.add(record.tokenDetails())
		totals.felt.countHeldBack(record)
	}
	if inLimits && record.OK() {
		l.totals.Good++
	} else if inLimits && record.Error == "" {
		l.totals.felt.Undecided++
	}
}

// addSpan stretches the run over a request, however that ended.
func (l *ledger) addSpan(record *Record) {
	start, took := l.wall(record.Start), record.took()
	l.totals.Start, l.last = earliest(l.totals.Start, start), latest(l.last, start.Add(took))
	l.busy += took
}

func (l *ledger) addToTimeline(record *Record) {
	start, took := l.wall(record.Start), record.took()
	l.totals.Timeline.addBusy(start, took)
	for _, key := range [...]queueKey{{Stage: record.Stage}, {record.Stage, "class", record.Class}, {record.Stage, "url", record.URL}} {
		if !l.noQueues && (key.Kind == "" || key.Name != "") {
			l.totals.queues.at(key).add(record, start)
		}
	}
	switch {
	case record.Dropped || record.Cancelled:
	case record.Error != "":
		l.totals.Timeline.at(start.Add(took)).Failed++
	default:
		l.totals.Timeline.addCompleted(record, start)
	}
}

// addDropped counts requests that have no record.
func (l *ledger) addDropped(count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.totals.Dropped += count
}

// result is called after the last add.
func (l *ledger) result() *Result {
	res := l.totals
	res.addSamples(&l.samples)
	res.felt.FromDue.addSamples(&l.fromDue)
	res.felt.Unfinished.addSamples(&l.unfinished)
	if res.Start.IsZero() {
		res.Start = l.wall(time.Now())
	} else {
		res.Duration = l.last.Sub(res.Start)
	}
	res.Start = res.Start.Truncate(time.Microsecond) // all that the file's float holds
	if res.Duration > 0 {
		res.Client.MeanConcurrency = float64(l.busy) / float64(res.Duration)
	}
	return &res
}

// stretchTo makes the run last until end at least. Time in which its users were thinking is part
// of it, even if no request followed.
func (r *Result) stretchTo(end time.Time) {
	if length := end.Sub(r.Start); length > r.Duration {
		r.Client.MeanConcurrency *= float64(r.Duration) / float64(length)
		r.Duration = length
	}
}

// addResult adds what another ledger has counted, as if r's had been given those records too.
func (r *Result) addResult(other *Result) {
	r.Completed += other.Completed
	r.Failed += other.Failed
	r.Cancelled += other.Cancelled
	r.Dropped += other.Dropped
	r.Good += other.Good
	for kind, seen := range other.Errors {
		r.addErrors(kind, seen)
	}
	r.InputTokens += other.InputTokens
	r.OutputTokens += other.OutputTokens
	r.Tokens.add(other.Tokens)
	r.addSamples(&other.Histograms)
	r.addFelt(other)
	r.Timeline.merge(&other.Timeline)
	for key, q := range other.queues {
		r.queues.at(key).merge(q)
	}
}

func (r *Result) addErrors(kind ErrorKind, seen ErrorCount) {
	sum := r.Errors[kind]
	r.Errors[kind] = ErrorCount{sum.Count + seen.Count, cmp.Or(sum.Example, seen.Example)}
}

func (h *Histograms) addCompleted(record *Record) {
	h.E2EL.Record(record.E2EL)
	if record.Inputs == 0 {
		h.OutputLength.Record(int64(record.OutputTokens))
	}
	if record.InputTokens > 0 {
		h.InputLength.Record(int64(record.InputTokens))
	}
	if record.TTFT == 0 {
		return
	}
	h.TTFT.Record(record.TTFT)
	h.ITL.RecordAll(record.stream.gaps.All)
	recordIfKnown(h.FirstAnswer, record.FirstAnswer)
	recordIfKnown(h.TPOT, record.TPOT)
	if first := record.stream.firstEventTokens; first > 0 && record.OutputTokens > first {
		h.TokenTime.Record((record.E2EL - record.TTFT) / time.Duration(record.OutputTokens-first))
	}
}

func recordIfKnown(h latencies, latency time.Duration) {
	if latency > 0 {
		h.Record(latency)
	}
}

func (r *Record) tokenDetails() TokenDetails {
	details := TokenDetails{
		Inputs: int64(r.Inputs), Events: int64(r.Chunks), Reasoning: int64(r.stream.reasoningTokens),
		Cached: int64(r.CachedTokens), CacheReported: r.stream.countedCached, IdealCached: int64(r.asked.idealCached),
	}
	if r.AcceptLength > 0 {
		details.Speculated = int64(r.OutputTokens)
		details.SpeculativeSteps = float64(r.OutputTokens) / r.AcceptLength
	}
	return details
}

func (d *TokenDetails) add(other TokenDetails) {
	d.Inputs += other.Inputs
	d.Events += other.Events
	d.Reasoning += other.Reasoning
	d.Cached += other.Cached
	d.CacheReported = d.CacheReported || other.CacheReported
	d.IdealCached += other.IdealCached
	d.Speculated += other.Speculated
	d.SpeculativeSteps += other.SpeculativeSteps
}
