package protocol

import "strings"

var messages = &API{
	Name: "messages", Route: "/messages", Backend: "anthropic-messages", templated: true,
	Header:      [][2]string{{"Anthropic-Version", "2023-06-01"}},
	lengthField: "max_tokens", defaultLength: 1024, floorField: "min_tokens", // vLLM drops ignore_eos here
	ownedFields: []string{"messages", "stream"}, fields: generationFields, appendPrompt: appendMessagesPrompt,
	format: typedEvents{end: "message_stop", read: readMessages},
}

// appendMessagesPrompt moves the system prompt out of the messages, where this API has no role for it.
func appendMessagesPrompt(body []string, req Request) ([]string, error) {
	var system []string
	for len(req.Messages) > 1 && (req.Messages[0].Role == "system" || req.Messages[0].Role == "developer") {
		if system != nil {
			system = append(system, "\n")
		}
		system, req.Messages = append(system, req.Messages[0].Content...), req.Messages[1:]
	}
	if system != nil {
		body = appendText(body, `"system":"`, system, `",`)
	}
	if req.Messages == nil {
		return appendChatPrompt(body, req)
	}
	body = append(body, `"messages":[`)
	for i, m := range req.Messages {
		switch {
		case m.CallID != "": // the results of one reply's calls share a message
			if i == 0 || req.Messages[i-1].CallID == "" {
				body = append(body, `{"role":"user","content":[`)
			}
			body = append(body, `{"type":"tool_result","tool_use_id":"`, escaped(m.CallID), `","content":`)
			body = append(messagesParts.appendContent(body, m), "}", ",")
			if i+1 < len(req.Messages) && req.Messages[i+1].CallID != "" {
				continue
			}
			body = closeList(body)
		case m.Calls != nil:
			body = messagesParts.appendParts(append(body, `{"role":"assistant","content":[`), m)
			for _, call := range m.Calls {
				body = append(body, `{"type":"tool_use","id":"`, escaped(call.ID), `","name":"`, escaped(call.Name),
					`","input":`, call.Arguments, "}", ",")
			}
			body = closeList(body)
		default:
			body = messagesParts.appendContent(append(body, `{"role":"`, escaped(m.Role), `","content":`), m)
		}
		body = append(body, "}", ",")
	}
	return closeList(body), nil
}

var messagesParts = partForm{`{"type":"text","text":"`, func(body []string, image Part) []string {
	body = append(body, `{"type":"image","source":{"type":`)
	rest, isData := strings.CutPrefix(image.Image[0], "data:")
	if kind, data, found := strings.Cut(rest, ";base64,"); isData && found {
		body = append(body, `"base64","media_type":"`, kind, `","data":"`, data)
	} else {
		body = append(body, `"url","url":"`, image.Image[0])
	}
	return append(append(body, image.Image[1:]...), `"}}`)
}}

// readMessages reads an event or a whole message.
func readMessages(d *Decoder, data []byte) (ok bool) {
	var kind, start []byte
	e, index, s := d.newEvent(), 0, jsonScanner{in: data}
	var block, content jsonScanner // the index may follow the block
	for key := range s.members {
		switch string(key) {
		case "type":
			kind = s.text()
		case "index":
			s.count(&index)
		case "delta", "content_block":
			block.in = s.skip()
		case "content":
			content.in = s.skip()
		case "message":
			start = s.skip()
		case "stop_reason":
			e.setFinish(s.text())
		case "usage":
			e.readUsage(&s)
		default:
			s.skip()
		}
	}
	if !s.finish() {
		return false
	}
	if d.content == document {
		for range content.elements {
			e.readBlock(&content, index)
			index++
		}
		d.takeLast(&e, data)
		return true
	}
	switch string(kind) {
	case "message_start":
		e.readUsage(&jsonScanner{in: member(&jsonScanner{in: start}, "usage")})
		e.usage.Completion = -1 // it is a placeholder
	case "content_block_start":
		e.readBlock(&block, index)
		e.blank = false
	case "content_block_delta", "message_delta":
		e.readBlock(&block, index)
	case "message_stop":
		d.sawLast = true
		d.reply.EndEvent()
	default:
		d.failIfError(data)
		return true
	}
	// Input counts are optional after the first. Zeros, or input tokens without the cache's that
	// came with them before, must not replace a whole count.
	if u := &e.usage; u.Prompt == 0 || u.Cached < 0 && d.usage.Cached >= 0 && u.Prompt < d.usage.Prompt {
		u.Prompt, u.Cached, u.total = -1, -1, -1
	}
	d.take(&e, data)
	return block.in == nil || !block.bad
}

// readBlock reads a block of content, or a delta. Its keys say what it is.
func (e *event) readBlock(s *jsonScanner, index int) {
	var id, name, arguments []byte
	for key := range s.members {
		switch string(key) {
		case "text":
			e.addText(answerText, s.skip())
			e.blank = true
		case "thinking":
			e.addText(reasoningText, s.skip())
			e.blank = true
		case "signature", "data":
			e.sizes.Sealed += len(unquoted(s.skip()))
		case "id":
			id = s.skip()
		case "name":
			name = s.skip()
		case "input", "partial_json":
			arguments = s.skip()
		case "stop_reason":
			e.setFinish(s.text())
		default:
			s.skip()
		}
	}
	if (name != nil || arguments != nil) && !s.bad {
		e.addToolCall(index, id, name, arguments)
	}
}
