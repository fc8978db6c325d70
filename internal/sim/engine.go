package sim

import (
	"context"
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

	// The engine writes these before the first step is counted.
	cached    int
	prefilled int
	started   bool
}

// The engine runs the batch on a schedule of its own: a step ends when the cost model says,
// however late the one before was delivered. So a busy machine delays tokens, but neither
// shifts the later ones nor lowers the throughput.
type engine struct {
	said     []int // the ids that a reply repeats
	opts     *Options
	arrivals chan struct{}

	mu      sync.Mutex
	queue   []*sequence
	batch   []*sequence
	cache   *prefixCache
	counted counters
}

// counters are the engine's totals since it started.
type counters struct {
	requests                                 int
	promptTokens, cachedTokens, outputTokens int
	decodeSteps, decodeTokens                int // over all requests, without their first tokens
}

func newEngine(opts *Options) *engine {
	return &engine{opts: opts, arrivals: make(chan struct{}, 1), cache: newPrefixCache(opts.CacheTokens), said: opts.replyIDs()}
}

// submit queues a request that arrived at the given time. It must ask for at least one token.
func (e *engine) submit(arrived time.Time, prompt []int, salt string, output int) *sequence {
	seq := &sequence{
		ready:  arrived.Add(e.scale(e.opts.Timing.Overhead)),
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
		e.deliver()
	}
}

// plan forms the batch of the next step, which starts at clock or, if the engine is idle, later.
func (e *engine) plan(clock time.Time) (end time.Time, busy bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.batch = slices.DeleteFunc(e.batch, func(seq *sequence) bool { return seq.cancelled.Load() })
	for len(e.queue) > 0 && len(e.batch) < e.opts.MaxBatch {
		next := e.queue[0]
		if next.ready.After(clock) {
			if len(e.batch) > 0 {
				break
			}
			clock = next.ready
		}
		e.queue[0], e.queue = nil, e.queue[1:]
		if !next.cancelled.Load() {
			e.batch = append(e.batch, next)
		}
	}
	var w work
	for _, seq := range e.batch {
		if steps := int(seq.steps.Load()); steps > 0 {
			w.decoding++
			w.contextTokens += seq.prompt + e.tokensAfter(seq, steps)
		} else if w.promptTokens < prefillBudget {
			w.promptTokens += e.prefill(seq, prefillBudget-w.promptTokens)
		}
	}
	return clock.Add(e.scale(e.opts.Timing.cost(w))), len(e.batch) > 0
}

// prefill takes in up to budget tokens of seq's prompt, and returns how many.
func (e *engine) prefill(seq *sequence, budget int) int {
	if !seq.started {
		// The last token is always computed, to sample from.
		seq.cached = min(e.cache.match(seq.blocks), (seq.prompt-1)/blockTokens) * blockTokens
		seq.started, seq.prefilled = true, seq.cached
		e.counted.requests++
		e.counted.promptTokens += seq.prompt
		e.counted.cachedTokens += seq.cached
	}
	n := min(budget, seq.prompt-seq.prefilled)
	if seq.prefilled += n; seq.prefilled == seq.prompt {
		e.cache.store(seq.blocks)
		seq.blocks = nil
	}
	return n
}

// deliver hands out the tokens of the step that has just ended.
func (e *engine) deliver() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.batch = slices.DeleteFunc(e.batch, func(seq *sequence) (finished bool) {
		if seq.prefilled < seq.prompt {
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
		}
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
	held := 0
	for _, seq := range e.batch {
		held += seq.prefilled + e.tokensAfter(seq, int(seq.steps.Load()))
	}
	capacity := e.opts.CacheTokens
	if capacity < 0 {
		capacity = DefaultCacheTokens
	}
	return snapshot{e.counted, len(e.batch), len(e.queue), min(1, float64(held)/float64(capacity))}
}

func (e *engine) flushCache() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.cache = newPrefixCache(e.opts.CacheTokens)
}
