package loadgen

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/internal/text/secret"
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
	cohort  *cohort // the pulse's, until the first token

	cachedShare float64 // as in Request
	extraBody   map[string]any

	request wire.Request
	decoder protocol.Decoder
	reply   wire.Reply
	record  Record
}

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

func (e *engine) do(ctx context.Context, s *Session, req *Request) (Record, error) {
	if s.sent.Load() {
		e.backOff() // the dispatcher has done so for a session's first request
	}
	if e.admitting.Err() != nil || ctx.Err() != nil { // an interrupt reaches ctx first
		if !s.due.IsZero() && !s.warmup && !s.thinks.Load() && !s.sent.Swap(true) {
			e.drop(s, time.Now())
		}
		return Record{}, errRunOver
	}
	x := exchanges.Get().(*exchange)
	defer x.release()
	if err := e.begin(x, s, req); err != nil {
		e.failScript(err)
		return Record{}, errRunOver
	}
	e.client[e.serverOf(s.index)].Do(ctx, &x.request, &x.reply)
	e.end(x)
	if x.record.Cancelled || x.record.Dropped {
		return x.record, errRunOver
	}
	return x.record, nil
}

func (e *engine) begin(x *exchange, s *Session, req *Request) (err error) {
	route := e.routeOf(s)
	x.request.Path, x.request.Stream, x.request.Decoder = route.paths[e.serverOf(s.index)], route.body.Stream, &x.decoder
	x.decoder.Expect(route.body.API, x.request.Stream)
	batch := route.body.Batch(len(req.Inputs), req.ExtraBody)
	x.decoder.ExpectBatch(batch)
	x.decoder.Keep(req.KeepReply || e.KeepReplies)
	x.request.Body, err = route.body.appendBody(x.request.Body[:0], req)
	if err != nil {
		return err
	}
	x.request.Header, err = route.body.appendHeader(x.request.Header[:0], req)
	if err != nil {
		return err
	}
	x.session, x.first, x.onGaps = s, !s.sent.Swap(true), req.OnGaps
	x.entered, x.cachedShare, x.extraBody = time.Now(), req.cachedShare, req.ExtraBody
	orMore := route.body.API.Ranks || slices.ContainsFunc(req.chat, protocol.Message.HasImage)
	x.record = Record{
		Session: s.index, Warmup: s.warmup || s.warming.Load(), Due: x.entered, Inputs: batch.Inputs,
		asked: askedFor{req.InputTokens, req.OutputTokens, req.CachedTokens, req.inputEstimated, orMore, route.orFewer},
	}
	if x.first && x.record.Warmup == s.warmup && s.firstRequest >= 0 {
		x.record.Index, x.record.SlotWait = s.firstRequest, s.slotWait
		x.record.Due, x.record.queued = s.firstDue(x.entered), !s.due.IsZero() && e.Concurrency > 0
	} else {
		x.record.Index = e.nextRequest(x.record.Warmup)
	}
	e.assignGroups(&x.record, route, req.Turn)
	e.recorder.begin(x)
	e.pulse.begin(x)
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
	e.pulse.end(x)
	if x.record.Message != "" && x.extraBody != nil { // the server may quote a credential in it
		x.record.Message = secret.Set{}.WithFields(x.extraBody).Hide(x.record.Message)
	}
	x.record.asked.idealCached = wholeBlocks(x.record.asked.idealCached, x.record.InputTokens, e.scraper.BlockSize())
	settled, waits := e.cuts.admit(&x.record, max(minCutPatience, e.streams()))
	e.bookLate(settled)
	if s := x.session; x.first && !x.record.Warmup && !s.thinks.Load() && !s.free.IsZero() && x.reply.Sent {
		e.watch.startDelay.Record(max(x.reply.Start.Sub(s.free), 0))
	}
	if stop := e.recorder.end(x, waits); stop != "" {
		e.abort(stop)
	}
	if x.onGaps != nil && x.record.OK() {
		x.onGaps(x.record.stream.gaps.All)
	}
	if !waits {
		e.observer.offer(&x.record)
	}
	if x.record.Warmup {
		e.signalEnd() // a conversation may go on for minutes, and arrivals must not wait for that
	}
}

// fillRecord applies the definitions of each figure to the reply.
func (x *exchange) fillRecord() {
	r, reply := &x.record, &x.reply
	r.Start = cmp.Or(reply.Start, x.entered)
	r.End = cmp.Or(reply.Closed, reply.End)
	if r.End.IsZero() {
		r.End = time.Now()
	}
	r.End = latest(r.Start, latest(reply.End, r.End))
	r.Status, r.Chunks, r.FinishReason = reply.Status, reply.Events, reply.FinishReason
	r.Cancelled, r.Dropped = reply.Cancelled && reply.Sent, reply.Cancelled && !reply.Sent
	r.Error, r.Message = ErrorKind(reply.Kind), reply.Message

	// A zero latency means a missing one, so a clock too coarse to tell gives a nanosecond.
	since := func(at time.Time) time.Duration {
		if at.IsZero() {
			return 0
		}
		return max(at.Sub(r.Start), 1)
	}
	r.stream = streamDetails{
		firstToken: since(reply.FirstToken), firstAnswer: since(reply.FirstAnswer), gaps: reply.CopyGaps(),
		firstEventTokens: reply.FirstEventTokens, reasoningTokens: max(reply.Usage.Reasoning, 0),
		countedInput: reply.Usage.Prompt > 0, countedOutput: reply.Usage.Completion > 0,
		countedCached: reply.Usage.Cached >= 0, choices: max(reply.Choices, 1), usageFault: reply.UsageFault, runningUsage: reply.RunningUsage,
	}
	r.Reply = newReply(x.decoder.Kept())
	x.fillCounts()
	if !r.OK() {
		return
	}
	r.E2EL, r.CachedTokens, r.AcceptLength = since(reply.End), max(reply.Usage.Cached, 0), reply.AcceptLength
	if !x.request.Stream || r.stream.firstToken == 0 {
		return
	}
	r.TTFT, r.FirstAnswer = r.stream.firstToken, r.stream.firstAnswer
	r.TPOT, r.stream.heldBack = r.tpot(reply.Text), r.wasHeldBack(reply.Text)
}

// fillCounts takes the server's token counts where it gave them, and otherwise the client's.
func (x *exchange) fillCounts() {
	r, usage := &x.record, &x.reply.Usage
	r.InputTokens, r.OutputTokens = r.asked.input, r.Chunks
	if !x.request.Stream && r.OK() && r.Inputs == 0 {
		r.OutputTokens = 1 // all that is known without usage
	}
	if r.stream.countedInput {
		r.InputTokens = usage.Prompt
	}
	if r.InputTokens > 0 && usage.Cached > r.InputTokens {
		r.stream.usageFault = fmt.Sprintf("%d cached tokens among %d input tokens", usage.Cached, r.InputTokens)
		usage.Cached, r.stream.countedCached = -1, false
	}
	// A token may have no text, and a server may ignore the limit, but hardly both at once.
	shown, most := usage.Completion-r.stream.reasoningTokens, max(r.asked.output*r.stream.choices, x.reply.Text.All+r.Chunks)
	if r.asked.output > 0 && shown > 2*most {
		r.stream.usageFault = fmt.Sprintf("%d output tokens in %d bytes of text", shown, x.reply.Text.All)
		r.stream.countedOutput, r.stream.reasoningTokens = false, 0
	}
	if r.stream.countedOutput {
		r.OutputTokens = usage.Completion
	}
	if r.asked.inputEstimated {
		r.asked.idealCached = min(r.asked.idealCached, r.InputTokens)
	}
	r.asked.idealCached += int(x.cachedShare * float64(r.InputTokens-r.asked.idealCached))
}

func (x *exchange) release() {
	clear(x.request.Body) // or the pool would keep the prompt alive
	x.session, x.onGaps, x.record = nil, nil, Record{}
	x.request.OnFirstToken = nil
	x.decoder.Keep(false)
	exchanges.Put(x)
}
