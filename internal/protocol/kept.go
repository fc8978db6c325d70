package protocol

import (
	"encoding/json"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

const maxToolCalls = 1024

// A Reply is what the model wrote.
type Reply struct {
	Text, Reasoning string
	ToolCalls       []ToolCall
}

// A ToolCall is one call in a [Reply].
type ToolCall struct{ ID, Name, Arguments string }

// A keeper gathers a reply. It leaves text escaped until the end, which costs a token only a copy
// and joins a character whose halves came in two events. A nil keeper keeps nothing.
type keeper struct {
	response *wire.Response
	size     int
	texts    [toolText]wire.Hold // by part
	calls    []keptCall
	whole    Reply // once the response is over
}

type keptCall struct {
	index     int
	id, name  string
	arguments wire.Hold
}

// addText takes a JSON string.
func (k *keeper) addText(p part, raw []byte) {
	if k != nil && p != toolText {
		k.add(&k.texts[p], unquoted(raw))
	}
}

func (k *keeper) addToolCall(index int, rawID, name, arguments []byte) {
	if k == nil || !k.admit(len(rawID)+len(name)) {
		return
	}
	// Some servers give every call the same index, and only a new id tells them apart.
	id, at := unescape(unquoted(rawID)), -1
	for i, call := range k.calls {
		if call.index == index && (id == "" || call.id == "" || call.id == id) {
			at = i
		}
	}
	if at < 0 {
		at = len(k.calls)
		k.calls = append(k.calls, keptCall{index: index})
	}
	call := &k.calls[at]
	if id != "" {
		call.id = id
	}
	if piece := unescape(unquoted(name)); piece != call.name { // some repeat it in every event
		call.name += piece
	}
	if len(arguments) > 0 && arguments[0] == '{' && !isUnset(arguments) { // an object, not a string that holds one
		arguments, _ = json.Marshal(string(arguments))
	}
	k.add(&call.arguments, unquoted(arguments))
}

func (k *keeper) add(h *wire.Hold, text []byte) {
	if len(text) > 0 && k.admit(len(text)) {
		k.response.Keep(h, text)
	}
}

// admit reports whether there is room for more text, and fails the request if not.
func (k *keeper) admit(size int) bool {
	k.size += size
	if k.size > wire.MaxEvent || len(k.calls) > maxToolCalls {
		k.response.Fail(wire.KindTooLarge, "the reply is too large to keep: it has over 16 MiB or 1,024 tool calls")
	}
	return !k.response.Over()
}

// release makes the reply, and gives back the memory that it was gathered in.
func (k *keeper) release() {
	text := func(h *wire.Hold) string {
		defer k.response.Release(h)
		return unescape(h.Bytes())
	}
	k.whole = Reply{Text: text(&k.texts[answerText]), Reasoning: text(&k.texts[reasoningText])}
	slices.SortStableFunc(k.calls, func(a, b keptCall) int { return a.index - b.index })
	for _, call := range k.calls {
		k.whole.ToolCalls = append(k.whole.ToolCalls, ToolCall{call.id, call.name, text(&call.arguments)})
	}
}

// unquoted returns what stands between a JSON string's quotes, and nil for any other value.
func unquoted(raw []byte) []byte {
	if len(raw) < len(`""`) || raw[0] != '"' {
		return nil
	}
	return raw[1 : len(raw)-1]
}
