package player

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// The server's count of the prompts may differ from the recorded one by this share, besides
// what a chat template and a marker add.
const (
	lengthTolerance      = 0.01
	tokensAroundPrompt   = 48
	tokensAroundMessage  = 6
	fewestResultsToJudge = 10
)

// A turn is late if the reply before it ends this long after its timestamp.
const lateTurn = time.Second

// A tally counts a run's measured requests.
type tally struct {
	mu sync.Mutex
	trace.Findings
	contextLength, maxTokens     int       // as in Setup
	succeeded, failed            int       // overflows are neither
	tooLong                      int       // of those that succeeded: beyond the stated context
	recorded, counted, allowance int64     // prompt tokens
	lastToken                    time.Time // of a request that succeeded
	lateTurns                    atomic.Int64
}

func (t *tally) countPlay() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Plays++
}

func (t *tally) add(record loadgen.Record, req *loadgen.Request, hits, blocks int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if record.Warmup || record.Cancelled || record.Dropped || record.Start.IsZero() {
		return
	}
	switch {
	case record.Error == loadgen.KindContextOverflow:
		t.Overflows++
	case record.Error != "":
		t.failed++
	default:
		t.succeeded++
		t.noteTokens(record)
		needed := cmp.Or(req.InputTokens, record.InputTokens) + cmp.Or(t.maxTokens, req.OutputTokens)
		if t.contextLength > 0 && needed > t.contextLength {
			t.tooLong++
		}
		t.Blocks, t.HitBlocks = t.Blocks+int64(blocks), t.HitBlocks+int64(hits)
		if req.InputTokens > 0 {
			t.recorded, t.counted = t.recorded+int64(req.InputTokens), t.counted+int64(record.InputTokens)
			t.allowance += int64(tokensAroundPrompt + tokensAroundMessage*len(req.Messages))
		}
	}
}

// noteTokens keeps the latest sign of a working server: a first token, or the end of a reply
// that has a gap between tokens.
func (t *tally) noteTokens(record loadgen.Record) {
	elapsed := record.TTFT
	if record.TPOT > 0 {
		elapsed = record.E2EL
	}
	if at := record.Start.Add(elapsed); at.After(t.lastToken) {
		t.lastToken = at
	}
}

// checkErrors fails once there are enough results to say that too many of them failed.
func (t *tally) checkErrors(limit float64, lanes int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	total := t.succeeded + t.failed
	if total >= max(lanes, fewestResultsToJudge) && float64(t.failed) > limit*float64(total) {
		return fmt.Errorf("%d of the first %d requests failed, where %.3g%% may", t.failed, total, 100*limit)
	}
	return nil
}

func (r *replay) finish(res *loadgen.Result) {
	t := &r.tally
	t.Traces, t.Dropped = r.kept, r.dropped
	if math.Abs(float64(t.counted-t.recorded)) > lengthTolerance*float64(t.recorded)+float64(t.allowance) {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "isl_mismatch", Message: fmt.Sprintf(
			"the server counted %d prompt tokens where %d were recorded: use the served model's tokenizer", t.counted, t.recorded)})
	}
	if t.Overflows > 0 {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "context_overflow", Message: fmt.Sprintf(
			"%d requests overflowed the context and ended their sessions, which the error rate leaves out: serve a longer context, or drop the longer traces", t.Overflows)})
	}
	if t.tooLong > 0 {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "exceeds_context", Message: fmt.Sprintf(
			"%d completed requests needed more than the server's context of %d tokens, so it may have shortened them: serve a longer context, or drop the longer traces",
			t.tooLong, t.contextLength)})
	}
	if late := t.lateTurns.Load(); 20*late > int64(t.succeeded+t.failed) {
		res.Warnings = append(res.Warnings, loadgen.Warning{Code: "turns_delayed", Message: fmt.Sprintf(
			"%d turns went over %v after their timestamps, as each waits for the reply before it: the load was lighter than the recording's", late, lateTurn)})
	}
	if r.Scenario != nil {
		t.Submission = r.judge(res)
	}
	res.Findings, _ = json.Marshal(t.Findings) // numbers and strings always encode
}
