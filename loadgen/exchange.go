package loadgen

import (
	"cmp"
	"context"
	"iter"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// An exchange is one request on its way through the engine. It lives on the heap and is
// reused, which keeps the stacks of thousands of waiting sessions small.
type exchange struct {
	session *Session
	first   bool // the session's first request
	opening bool // one of the measured requests that first fill the slots
	ticket  int  // the recorder's
	entered time.Time
	onGaps  func(iter.Seq[time.Duration])

	wantInput, wantOutput, idealCached int
	cachedShare                        float64

	request wire.Request
	reply   wire.Reply
	record  Record
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (e *engine) do(ctx context.Context, s *Session, req *Request) (Record, error) {
	if e.admitting.Err() != nil || ctx.Err() != nil { // an interrupt reaches ctx first
		return Record{}, errRunOver
	}
	x := exchanges.Get().(*exchange)
	defer x.release()
	if err := e.begin(x, s, req); err != nil {
		e.failScript(err)
		return Record{}, errRunOver
	}
	e.client.Do(ctx, &x.request, &x.reply)
	e.end(x)
	if x.record.Cancelled {
		return x.record, errRunOver
	}
	return x.record, nil
}

func (e *engine) begin(x *exchange, s *Session, req *Request) (err error) {
	x.request.Path, x.request.Stream = e.path, !e.NoStream
	if x.request.Body, err = e.body.appendBody(x.request.Body[:0], req); err != nil {
		return err
	}
	if x.request.Header, err = appendHeader(x.request.Header[:0], req.Header); err != nil {
		return err
	}
	x.session, x.first, x.onGaps = s, !s.sent.Swap(true), req.OnGaps
	x.wantInput, x.wantOutput, x.idealCached = req.InputTokens, req.OutputTokens, req.CachedTokens
	x.cachedShare = req.cachedShare
	x.record = Record{Session: s.index, Warmup: s.warmup || s.warming.Load()}
	if x.first && x.record.Warmup == s.warmup && s.firstRequest >= 0 {
		x.record.Index, x.record.SlotWait = s.firstRequest, s.slotWait
	} else {
		x.record.Index = e.nextRequest(x.record.Warmup)
	}
	e.recorder.begin(x)
	return nil
}

// nextRequest gives out request numbers that no other shard uses.
func (e *engine) nextRequest(warmup bool) int {
	counter := &e.measuredRequests
	if warmup {
		counter = &e.warmupRequests
	}
	return e.Shard.nth(int(counter.Add(1) - 1))
}

func (e *engine) end(x *exchange) {
	x.fillRecord()
	if s := x.session; x.first && !x.record.Warmup && !s.thinks.Load() && !s.free.IsZero() && !x.reply.Start.IsZero() {
		e.watch.startDelay.Record(max(x.reply.Start.Sub(s.free), 0))
	}
	if stop := e.recorder.end(x); stop != "" {
		e.abort(stop)
	}
	if x.onGaps != nil && x.record.OK() {
		x.onGaps(x.reply.Gaps())
	}
	if e.OnRecord != nil {
		e.reporting.Lock()
		defer e.reporting.Unlock()
		e.OnRecord(x.record)
	}
}

// fillRecord applies the definitions of each figure to the reply.
func (x *exchange) fillRecord() {
	r, reply := &x.record, &x.reply
	r.Start = cmp.Or(reply.Start, x.entered)
	if r.End = cmp.Or(reply.Closed, reply.End); r.End.IsZero() {
		r.End = time.Now()
	}
	r.End = latest(r.Start, latest(reply.End, r.End))
	r.Status, r.Chunks, r.FinishReason = reply.Status, reply.Events, reply.FinishReason
	r.InputTokens, r.OutputTokens = x.wantInput, reply.Events
	if !x.request.Stream && reply.Kind == "" && !reply.Cancelled {
		r.OutputTokens = 1 // all that is known without usage
	}
	if x.reportedInput() {
		r.InputTokens = reply.Usage.Prompt
	}
	if x.reportedOutput() {
		r.OutputTokens = reply.Usage.Completion
	}
	if r.Cancelled = reply.Cancelled; r.Cancelled {
		return
	}
	if r.Error, r.Message = ErrorKind(reply.Kind), reply.Message; r.Error != "" {
		return
	}

	// A zero latency means a missing one, so a clock too coarse to tell gives a nanosecond.
	since := func(at time.Time) time.Duration { return max(at.Sub(r.Start), 1) }
	r.E2EL, r.CachedTokens, r.AcceptLength = since(reply.End), max(reply.Usage.Cached, 0), reply.AcceptLength
	if !x.request.Stream || reply.FirstToken.IsZero() {
		return
	}
	r.TTFT = since(reply.FirstToken)
	if !reply.FirstAnswer.IsZero() {
		r.FirstAnswer = since(reply.FirstAnswer)
	}
	if r.OutputTokens > 1 {
		r.TPOT = max((r.E2EL-r.TTFT)/time.Duration(r.OutputTokens-1), 1)
	}
}

func (x *exchange) reportedInput() bool  { return x.reply.Usage.Prompt > 0 }
func (x *exchange) reportedOutput() bool { return x.reply.Usage.Completion > 0 }

func (x *exchange) release() {
	clear(x.request.Body) // or the pool would keep the prompt alive
	x.session, x.onGaps = nil, nil
	exchanges.Put(x)
}
