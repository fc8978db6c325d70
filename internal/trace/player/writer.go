package player

import (
	"fmt"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/prompt"
	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

const (
	poolWords = 1 << 18
	// A block opens with a few words from one place in the pool and goes on from another.
	// With one place only, two of a trace's millions of blocks would often be alike.
	openingWords = 2
	longestSlice = 4096
)

// A writer turns block ids into text: slices of the run's pool, a word for each token.
type writer struct {
	pool      *prompt.Pool
	blockSize int
	key       uint64 // of the seed and the trace
	salt      uint64 // varies the first block alone
	marker    string // goes before the first user message
}

func (r *replay) newWriter(traceID string, blockSize int) writer {
	return writer{pool: r.pool, blockSize: blockSize, key: splitmix.MixText(uint64(r.setup.Seed), traceID)}
}

// text returns a prompt of the recorded length, and where in it each block starts and the
// last ends. Tokens that have no block id are filler, which depends on the name.
func (w writer) text(r *trace.Request, name string) (text loadgen.Text, starts []int) {
	text, starts = make(loadgen.Text, 0, 2*r.Blocks.Len()+2), make([]int, 1, r.Blocks.Len()+1)
	left, key := r.In, w.key^w.salt
	for id := range r.Blocks.All() {
		text = w.appendWords(text, splitmix.Mix(key, id), min(left, w.blockSize))
		starts, left, key = append(starts, len(text)), left-w.blockSize, w.key
	}
	return w.appendWords(text, splitmix.MixText(^key, name), left), starts
}

// appendWords adds the first n words of the endless text that key stands for.
func (w writer) appendWords(text loadgen.Text, key uint64, n int) loadgen.Text {
	for size := openingWords; n > 0; size = longestSlice {
		text = append(text, w.pool.Slice(int(key%poolWords), min(size, n)))
		key, n = splitmix.Mix(key, 0), n-size
	}
	return text
}

// continueFrom puts the previous prompt, and words in place of its reply, before a request's own.
func (w writer) continueFrom(previous, req *loadgen.Request, name string) {
	history := w.appendWords(slices.Clone(previous.Prompt), splitmix.MixText(w.key, name), previous.OutputTokens)
	if req.InputTokens == 0 { // its own text may start with no space
		history = append(history, "\n")
	}
	req.Prompt = append(history, req.Prompt...)
	if previous.InputTokens == 0 || req.InputTokens == 0 {
		req.InputTokens = 0
	} else {
		req.InputTokens += previous.InputTokens + previous.OutputTokens
	}
}

func (w writer) messages(turn *trace.Turn) []loadgen.Message {
	text, starts := w.text(turn.Request, fmt.Sprint(turn.Stream.ID, ":", turn.Index))
	layout := turn.Messages()
	messages := make([]loadgen.Message, len(layout))
	for i, m := range slices.Backward(layout) {
		messages[i], text = loadgen.Message{Role: m.Role, Content: text[starts[m.Block]:]}, text[:starts[m.Block]]
	}
	if w.marker != "" {
		first := &messages[slices.IndexFunc(layout, func(m trace.Message) bool { return m.Role == trace.User })]
		first.Content = slices.Concat(loadgen.Text{w.marker}, first.Content)
	}
	return messages
}
