package sim

import "time"

// Timing is the cost model. The engine works in steps. A step gives each decoding request
// its next token, and takes in up to Options.PrefillChunk tokens of new prompts, oldest
// first. A request's first token comes with the step that ends its prompt. A step takes
//
//	Step + PerSequence × requests decoding
//	     + PerContextToken × the tokens that they hold
//	     + PerPromptToken × prompt tokens taken in
//
// Prompt tokens found in the prefix cache cost nothing.
type Timing struct {
	Overhead        time.Duration // from a request's arrival until it can join the batch
	Step            time.Duration
	PerSequence     time.Duration
	PerPromptToken  time.Duration
	PerContextToken time.Duration
}

// DefaultTiming has the shape of a real engine's costs, but is far faster, to keep trials short.
func DefaultTiming() Timing {
	return Timing{
		Overhead:        time.Millisecond,
		Step:            300 * time.Microsecond,
		PerSequence:     8 * time.Microsecond,
		PerPromptToken:  4 * time.Microsecond,
		PerContextToken: time.Nanosecond,
	}
}

// work is what one step has to do.
type work struct{ decoding, contextTokens, promptTokens int }

func (t Timing) cost(w work) time.Duration {
	return t.Step + t.PerSequence*time.Duration(w.decoding) +
		t.PerContextToken*time.Duration(w.contextTokens) + t.PerPromptToken*time.Duration(w.promptTokens)
}
