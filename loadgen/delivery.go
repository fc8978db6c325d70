package loadgen

import (
	"cmp"
	"time"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

const (
	// manyAtOnce is more tokens than a speculative step gives on average.
	manyAtOnce = 9
	// noticeableHold is below the 40 ms of a delayed acknowledgement, and above a scheduler's jitter.
	noticeableHold = 25 * time.Millisecond
)

// tpot returns the time per token of a completed stream, or 0 if the stream cannot tell.
func (r *Record) tpot(text wire.TextSizes) time.Duration {
	from, tokens := r.TTFT, r.OutputTokens
	// Reasoning that was hidden or only summarised was made before the first event, or at unknown
	// times. If there are too many events for the answer alone, it came as answer text.
	switch answer := tokens - r.stream.reasoningTokens; {
	case r.withheldReasoning(text) && (text.Reasoning > 0 || r.Chunks <= answer+2):
		from, tokens = cmp.Or(r.FirstAnswer, r.E2EL), answer
	case r.stream.reasoningTokens == 0 && text.Sealed > 0 && text.Reasoning == 0 && r.Chunks < tokens*3/4:
		return 0 // nothing tells how many of the tokens were hidden
	}
	steps := time.Duration(tokens/r.stream.choices - 1)
	if steps <= 0 || from == r.E2EL && from > r.TTFT || r.Chunks == 1 && (r.E2EL-from)/steps < time.Millisecond {
		return 0
	}
	return max((r.E2EL-from)/steps, 1)
}

// withheldReasoning reports whether the stream had far less reasoning than the server counted: under
// a byte a token or, unless nearly every token had an event, two thirds of the answer's bytes a token.
func (r *Record) withheldReasoning(text wire.TextSizes) bool {
	reasoning := r.stream.reasoningTokens
	answer := r.OutputTokens - reasoning
	thin := answer >= manyAtOnce && 3*text.Reasoning*answer < 2*(text.All-text.Reasoning)*reasoning
	return text.Reasoning < reasoning || thin && r.Chunks < r.OutputTokens*9/10
}

// wasHeldBack reports whether a completed stream's tokens came in lumps, later than they were made.
func (r *Record) wasHeldBack(text wire.TextSizes) bool {
	many := max(manyAtOnce, int(2*r.AcceptLength)) * r.stream.choices
	streamed := r.OutputTokens - max(r.stream.reasoningTokens-text.Reasoning, 0)
	if r.Chunks == 1 && r.TPOT == 0 {
		return streamed >= many
	}
	// Large events spoil TPOT only if the first is one, which a server's stream interval avoids.
	first := min(streamed*text.First/max(text.All, 1), text.First)
	return first >= many && first > streamed/5 && r.TTFT >= noticeableHold || r.cameInClumps(many)
}

// mayHavePaused reports whether a stream that came all at once may be an instant reply after a
// pause of the machine, which only many of its like can rule out.
func (r *Record) mayHavePaused() bool {
	return r.Chunks >= manyAtOnce && r.TTFT < 200*time.Millisecond && r.E2EL-r.TTFT < noticeableHold
}

// cameInClumps reports whether events came closer together than any model makes them: many at a
// time after each wait, or a few at the start of a stream that then flowed evenly.
func (r *Record) cameInClumps(many int) bool {
	together := min(r.E2EL/time.Duration(8*r.Chunks), 250*time.Microsecond)
	clumps, opening := 1, 1
	for gap := range r.stream.gaps.All {
		if gap > together {
			clumps++
		} else if clumps == 1 {
			opening++
		}
	}
	if r.Chunks >= many*clumps {
		return r.E2EL/time.Duration(clumps) >= noticeableHold
	}
	later := r.Chunks - opening
	return opening >= 3 && later > 0 && 2*later < 3*(clumps-1) &&
		min(r.TTFT, (r.E2EL-r.TTFT)/time.Duration(later)*time.Duration(opening-1)) >= noticeableHold
}
