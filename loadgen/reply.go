package loadgen

import "github.com/goloadgen/go-loadgen/internal/protocol"

// A Reply is what the model wrote, or as much as came before the request failed. Of several
// choices it is the first.
type Reply struct {
	Text      string     `json:"reply"`
	Reasoning string     `json:"reasoning,omitzero"`
	ToolCalls []ToolCall `json:"tool_calls,omitzero"`
}

// A ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // JSON, if the model wrote it well
}

func newReply(kept *protocol.Reply) *Reply {
	if kept == nil {
		return nil
	}
	reply := &Reply{Text: kept.Text, Reasoning: kept.Reasoning}
	for _, call := range kept.ToolCalls {
		reply.ToolCalls = append(reply.ToolCalls, ToolCall(call))
	}
	return reply
}
