package protocol

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

var responses = &API{
	Name: "responses", Route: "/responses", Backend: "openai-responses", templated: true,
	lengthField: "max_output_tokens", ownedFields: []string{"input", "stream"},
	fields: responsesFields, appendPrompt: appendResponsesPrompt,
	format: typedEvents{end: "response.completed, .incomplete or .failed", read: readResponses},
}

func responsesFields(opts Options) map[string]any {
	fields := generationFields(opts)
	fields["store"] = false // by default a server keeps every response
	return fields
}

func appendResponsesPrompt(body []string, req Request) ([]string, error) {
	switch {
	case req.TokenIDs != nil:
		return nil, errTokenIDs
	case req.Messages == nil:
		return appendText(body, `"input":"`, req.Prompt, `"`), nil
	}
	body = append(body, `"input":[`)
	for _, m := range req.Messages {
		switch {
		case m.CallID != "":
			body = append(body, `{"type":"function_call_output","call_id":"`, escaped(m.CallID), `","output":`)
			body = append(responsesParts.appendContent(body, m), "}", ",")
		case m.Calls == nil || m.hasText():
			body = append(body, `{"type":"message","role":"`, escaped(m.Role), `","content":`)
			body = append(responsesParts.appendContent(body, m), "}", ",")
		}
		for _, call := range m.Calls {
			body = append(body, `{"type":"function_call","call_id":"`, escaped(call.ID), `","name":"`, escaped(call.Name),
				`","arguments":"`, escaped(call.Arguments), `"}`, ",")
		}
	}
	return closeList(body), nil
}

var responsesParts = partForm{`{"type":"input_text","text":"`, func(body []string, image Part) []string {
	body = append(append(body, `{"type":"input_image","image_url":"`), image.Image...)
	return append(body, `","detail":"`, escaped(cmp.Or(image.Detail, "auto")), `"}`) // vLLM requires it
}}

// readResponses reads an event or a whole response. Events that end in ".done" repeat text, and
// are among the many that say nothing.
func readResponses(d *Decoder, data []byte) (ok bool) {
	e := d.newEvent()
	if d.content == document {
		return d.readResponse(&e, data, nil)
	}
	var kind, delta, item, response []byte
	index, s := 0, jsonScanner{in: data}
	for key := range s.members {
		switch string(key) {
		case "type":
			kind = s.text()
		case "delta":
			delta = s.skip()
		case "item":
			item = s.skip()
		case "response":
			response = s.skip()
		case "sequence_number":
			e.sequence = s.skip()
		case "output_index":
			s.count(&index)
		default:
			s.skip()
		}
	}
	if !s.finish() {
		return false
	}
	switch kind = bytes.TrimPrefix(kind, []byte("response.")); string(kind) {
	case "output_text.delta", "refusal.delta":
		e.addText(answerText, delta)
		e.blank = true
	case "reasoning_text.delta", "reasoning_summary_text.delta", "reasoning.delta":
		e.addText(reasoningText, delta)
		e.blank = true
	case "function_call_arguments.delta", "custom_tool_call_input.delta", "mcp_call_arguments.delta":
		e.addToolCall(index, nil, nil, delta)
	case "output_item.added":
		e.readItem(&jsonScanner{in: item}, index)
	case "completed", "incomplete", "failed", "cancelled":
		return d.readResponse(&e, response, kind)
	default:
		d.failIfError(data)
		return true
	}
	d.take(&e, data)
	return true
}

// readResponse reads a finished response. Servers disagree on which of the event's kind, the
// status and the details says how it ended, so the most precise wins, unless another is bad.
func (d *Decoder) readResponse(e *event, response, kind []byte) bool {
	var status, reason, failure, output []byte
	s := jsonScanner{in: response}
	for key := range s.members {
		switch string(key) {
		case "status":
			status = s.text()
		case "incomplete_details":
			reason = unquoted(member(&s, "reason"))
		case "error":
			failure = s.skip()
		case "output":
			output = s.skip()
		case "usage":
			e.readUsage(&s)
		default:
			s.skip()
		}
	}
	if !s.finish() {
		return false
	}
	for _, said := range [...][]byte{kind, status, reason} {
		e.setFinish(said)
	}
	switch {
	case len(failure) > 0 && !isUnset(failure):
		d.failWithEvent(failure)
		return true
	case slices.Contains([]string{"queued", "in_progress"}, string(e.finish)):
		d.reply.Fail(wire.KindTruncated, "the server sent a response that is still "+string(e.finish))
		return true
	case !d.sawText: // otherwise the output repeats the deltas
		items, index := jsonScanner{in: output}, 0
		for range items.elements {
			e.readItem(&items, index)
			index++
		}
	}
	d.takeLast(e, response)
	return true
}

// readItem reads one item of the output: a message, reasoning or a call.
func (e *event) readItem(s *jsonScanner, index int) {
	var id, name, arguments []byte
	part := answerText
	if ahead := *s; string(member(&ahead, "type")) == `"reasoning"` {
		part = reasoningText
	}
	for key := range s.members {
		switch string(key) {
		case "call_id":
			id = s.skip()
		case "name":
			name = s.skip()
		case "arguments", "input":
			arguments = s.skip()
		case "content", "summary":
			for range s.elements {
				e.addText(part, member(s, "text", "refusal"))
			}
		default:
			s.skip()
		}
	}
	if name != nil && !s.bad {
		e.addToolCall(index, id, name, arguments)
	}
}
