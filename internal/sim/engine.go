package sim

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/internal/system/alarm"
)

// A sequence is one request inside the engine.
type sequence struct {
	ready          time.Time // when it may join the batch
	blocks         []uint64  // of its prompt and its reply, for the prefix cache
	prompt, output int       // tokens

	steps     atomic.Int64  // that gave it tokens
	progress  chan struct{} // holds a signal when steps has grown
	cancelled atomic.Bool
	lastToken time.Time

	// The engine writes these before the first step is counted.
	cached  int
	started bool
	pending int // tokens to take in before its next step: of its prompt, or all it had when preempted
}

// The engine runs the batch on a schedule of its own: a step ends when the cost model says,
// however late the one before was delivered. So a busy machine delays tokens, but neither
// shifts the later ones nor lowers the throughput.
type engine struct {
	replyIDs []int // the ids that a reply repeats
	opts     *Options
	outage   *outage
	arrivals chan struct{}

	mu      sync.Mutex
	queue   []*sequence
	batch   []*sequence
	cache   *prefixCache
	counted counters
	planned time.Time // the start of the step that is running
}

// counters are the engine's totals since it started.
type counters struct {
	requests                                 int
	promptTokens, cachedTokens, outputTokens int
	decodeSteps, decodeTokens                int // over all requests, without their first tokens
	preemptions, firstTokens                 int
	queueTime, firstTokenTime, decodeTime    time.Duration // summed over requests
}

func newEngine(opts *Options, outage *outage) *engine {
	return &engine{
		opts: opts, outage: outage, arrivals: make(chan struct{}, 1), cache: newPrefixCache(opts.CacheTokens), replyIDs: opts.replyIDs(),
	}
}

// submit queues a request that arrived at the given time. It must ask for at least one token.
func (e *engine) submit(arrived time.Time, prompt []int, salt string, output int) *sequence {
	seq := &sequence{
		ready:  arrived.Add(e.opts.Delay + e.scale(e.opts.Timing.Overhead)),
		blocks: hashBlocks(e.withReply(prompt, output), salt), prompt: len(prompt), output: output,
		progress: make(chan struct{}, 1),
	}
	e.mu.Lock()
	e.queue = append(e.queue, seq)
	e.mu.Unlock()
	signal(e.arrivals)
	return seq
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (e *engine) scale(d time.Duration) time.Duration {
	return time.Duration(float64(d) / e.opts.Speed)
}

// tokensAfter returns how many tokens seq has after some steps. The first step gives one, and
// speculative steps then give whole numbers whose mean is the acceptance length.
func (e *engine) tokensAfter(seq *sequence, steps int) int {
	if steps == 0 {
		return 0
	}
	return min(seq.output, 1+int(float64(steps-1)*max(1, e.opts.AcceptLength)))
}

func (e *engine) run(ctx context.Context) {
	timer := alarm.New(ctx)
	defer timer.Close()
	var clock time.Time
	for ctx.Err() == nil {
		end, busy := e.plan(clock)
		if !busy {
			select {
			case <-e.arrivals:
			case <-ctx.Done():
			}
			continue
		}
		clock = end
		timer.WaitUntil(clock)
		e.deliver(clock)
	}
}

// plan forms the batch of the next step, which starts at clock or, if the engine is idle, later.
func (e *engine) plan(clock time.Time) (end time.Time, busy bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.batch = slices.DeleteFunc(e.batch, func(seq *sequence) bool { return seq.cancelled.Load() })
	clock = e.admit(clock, e.preempt())
	e.planned = clock
	var w work
	for _, seq := range e.batch {
		if seq.started && seq.pending == 0 {
			w.decoding++
			w.contextTokens += e.size(seq)
		} else if w.promptTokens < e.opts.PrefillChunk {
			w.promptTokens += e.prefill(seq, e.opts.PrefillChunk-w.promptTokens)
		}
	}
	if len(e.batch) == 0 {
		return clock, false
	}
	if e.opts.Fault == "" && e.outage.covers(clock) {
		clock = e.outage.to
	}
	return clock.Add(e.scale(e.opts.Timing.cost(w))), true
}

// size returns the tokens that seq holds in the KV cache while it is in the batch.
func (e *engine) size(seq *sequence) int {
	return seq.prompt + e.tokensAfter(seq, int(seq.steps.Load()))
}

func (e *engine) held() (tokens int) {
	for _, seq := range e.batch {
		tokens += e.size(seq)
	}
	return tokens
}

// preempt sends the newest requests back to the head of the queue until the rest fit in the
// KV cache, and returns the room that is left. A lone request always fits.
func (e *engine) preempt() (room int) {
	room = e.opts.KVTokens - e.held()
	for room < 0 && len(e.batch) > 1 {
		seq := e.batch[len(e.batch)-1]
		e.batch, e.queue = e.batch[:len(e.batch)-1], slices.Insert(e.queue, 0, seq)
		seq.pending = e.size(seq)
		room += seq.pending
		e.counted.preemptions++
	}
	return room
}

// admit fills the batch from the queue. It returns clock, or when an idle engine's next request is ready.
func (e *engine) admit(clock time.Time, room int) time.Time {
	for len(e.queue) > 0 && len(e.batch) < e.opts.MaxBatch {
		next := e.queue[0]
		if len(e.batch) > 0 && (next.ready.After(clock) || e.size(next) > room) {
			break
		}
		if next.ready.After(clock) {
			clock = next.ready
		}
		e.queue[0], e.queue = nil, e.queue[1:]
		if !next.cancelled.Load() {
			e.batch, room = append(e.batch, next), room-e.size(next)
			if next.pending == 0 { // it was not preempted
				e.counted.queueTime += clock.Sub(next.ready)
			}
		}
	}
	return clock
}

// prefill takes in up to budget of seq's pending tokens, and returns how many.
func (e *engine) prefill(seq *sequence, budget int) int {
	if !seq.started {
		// The last token is always computed, to sample from.
		seq.cached = min(e.cache.match(seq.blocks), (seq.prompt-1)/blockTokens) * blockTokens
		seq.started, seq.pending = true, seq.prompt-seq.cached
		e.counted.requests++
		e.counted.promptTokens += seq.prompt
		e.counted.cachedTokens += seq.cached
	}
	n := min(budget, seq.pending)
	seq.pending -= n
	if seq.pending == 0 {
		e.cache.store(seq.blocks)
		seq.blocks = nil
	}
	return n
}

// deliver hands out the tokens of the step that ended at clock.
func (e *engine) deliver(clock time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.batch = slices.DeleteFunc(e.batch, func(seq *sequence) (finished bool) {
		if !seq.started || seq.pending > 0 {
			return false
		}
		steps := int(seq.steps.Add(1))
		signal(seq.progress)
		total := e.tokensAfter(seq, steps)
		added := total - e.tokensAfter(seq, steps-1)
		e.counted.outputTokens += added
		if steps > 1 {
			e.counted.decodeSteps++
			e.counted.decodeTokens += added
			e.counted.decodeTime += clock.Sub(seq.lastToken)
		} else {
			e.counted.firstTokens++
			e.counted.firstTokenTime += clock.Sub(seq.ready) + e.scale(e.opts.Timing.Overhead)
		}
		seq.lastToken = clock
		return total == seq.output
	})
}

// A snapshot is the engine's state for the metrics page.
type snapshot struct {
	counters
	running, queued int
	kvUsage         float64
}

func (e *engine) snapshot() snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()
	queued := 0 // those that a step has passed over
	for _, seq := range e.queue {
		if !seq.ready.After(e.planned) && !seq.cancelled.Load() {
			queued++
		}
	}
	capacity := e.opts.KVTokens
	if capacity == math.MaxInt {
		capacity = max(DefaultCacheTokens, 2*e.held()) // a cache without a bound is never full
	}
	return snapshot{e.counted, len(e.batch), queued, min(1, float64(e.held())/float64(capacity))}
}

func (e *engine) flushCache() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cache = newPrefixCache(e.opts.CacheTokens)
}
