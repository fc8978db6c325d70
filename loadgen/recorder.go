package loadgen

import (
	"fmt"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/symptom"
)

// A recorder follows a run's requests while they are open, and gives each to the ledger as it ends.
type recorder struct {
	job     *job
	ledger  *books
	timings map[string]*symptom.Log // by Record.URL

	mu       sync.Mutex
	open     int
	peak     peakCounter
	streak   failureStreak
	audit    audit
	waits    usualWaits
	steady   steadyWindow
	tickets  int
	measured int // measured requests begun
	warmed   int // warm-up requests ended
	answered int // requests completed, warm-up included
}

func newRecorder(j *job) *recorder {
	return &recorder{
		job: j, ledger: newBooks(j), timings: newTimings(j), waits: usualWaits{}, streak: failureStreak{patience: j.outagePatience()},
	}
}

func (r *recorder) begin(x *exchange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x.ticket = r.tickets
	r.tickets++
	r.open++
	if !x.record.Warmup {
		x.opening = r.measured < r.job.streams()
		r.measured++
		r.peak.begin(x.ticket, x.entered.Sub(r.ledger.epoch))
	}
}

// book adds a measured request to the figures.
func (r *recorder) book(record *Record) {
	r.ledger.add(record)
	if record.OK() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.audit.success(record, r.job)
		r.waits.add(record)
	}
}

// end records a request, and returns a reason if the run should stop. One that waits is booked later.
func (r *recorder) end(x *exchange, waits bool) earlyStop {
	record := &x.record
	r.keepTiming(record)
	if !record.Warmup && !waits {
		r.book(record)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.open--
	x.session.lastEnd = latest(x.session.lastEnd, record.End)
	if record.Warmup {
		r.warmed++
		r.audit.warmup(record)
	} else {
		r.endMeasured(x)
	}
	switch {
	case record.Cancelled || record.Dropped:
	case record.Error == KindContextOverflow && r.job.plan.AllowOverflow && r.streak.anySuccess:
		r.streak.succeed(x.ticket)
	case record.OK():
		r.answered++
		r.streak.succeed(x.ticket)
	case r.streak.fail(x.ticket, r.tickets, r.open, record):
		return earlyStop(r.describeStreak())
	}
	return ""
}

func (r *recorder) endMeasured(x *exchange) {
	record := &x.record
	start := record.Start.Sub(r.ledger.epoch)
	r.peak.end(x.ticket, start, start+record.took())
	if record.Cancelled {
		r.audit.cancelled(record)
	} else if !record.Dropped {
		r.steady.add(record, x.opening && !r.job.scheduled())
	}
}

// describeStreak quotes the last failure, unless the verdict on the error rate will quote it anyway.
func (r *recorder) describeStreak() string {
	r.ledger.mu.Lock()
	defer r.ledger.mu.Unlock()
	totals, last := &r.ledger.totals, &r.streak.last
	reason := fmt.Sprintf("%d requests in a row failed", r.streak.length)
	if rate, _ := totals.Figure("error_rate"); rate <= r.job.MaxErrorRate || r.job.plan.AllowOverflow ||
		totals.Errors[totals.commonestError()].Example != last.Message {
		reason += fmt.Sprintf(", the last with %s: %s", last.Error, last.Message)
	}
	return reason
}

// endedInOutage reports whether a run that was waiting out an outage has run out of time.
// Few requests are sent meanwhile, so the error rate would not show it.
func (r *recorder) endedInOutage() bool {
	return r.streak.patience > 0 && r.streak.anySuccess && r.streak.isOutage() && r.streak.lasted() >= recoveryTime
}

// activity is what the server is doing, at a glance.
type activity struct {
	open, answered int
	outage         bool          // every request of late has failed
	failingFor     time.Duration // from the first of those failures to the last
}

func (r *recorder) activity() activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	return activity{r.open, r.answered, r.streak.isOutage(), r.streak.lasted()}
}

// startDraining notes that the last session has been started.
func (r *recorder) startDraining() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steady.draining = true
	if r.job.scheduled() {
		r.steady.to = time.Now()
	}
}

// result is called once no request is open.
func (r *recorder) result() *Result {
	res := r.ledger.result()
	res.Client.PeakConcurrency = r.peak.result()
	cycle := mean(res.E2EL)
	if r.job.scheduled() {
		cycle = 0
	}
	if from, to, ok := r.steady.span(cycle); ok && len(r.job.Stages) == 0 {
		res.Timeline.SteadyFrom, res.Timeline.SteadyTo = r.ledger.wall(from), r.ledger.wall(to)
	}
	return res
}
