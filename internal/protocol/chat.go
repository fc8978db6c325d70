package protocol

import "errors"

var chat = &API{
	Name: "chat", Route: "/chat/completions", Backend: "openai-chat", templated: true,
	lengthField: "max_tokens", ownedFields: []string{"prompt", "messages", "stream"},
	fields: samplingFields, appendPrompt: appendChatPrompt, format: choices{},
}

var errTokenIDs = errors.New("token ids can be sent only to the completions API")

func appendChatPrompt(body []string, req Request) ([]string, error) {
	if req.TokenIDs != nil {
		return nil, errTokenIDs
	}
	if req.Messages == nil {
		return appendText(body, `"messages":[{"role":"user","content":"`, req.Prompt, `"}]`), nil
	}
	return AppendChat(body, req.Messages), nil
}

var chatParts = partForm{`{"type":"text","text":"`, func(body []string, image Part) []string {
	body = append(append(body, `{"type":"image_url","image_url":{"url":"`), image.Image...)
	if image.Detail != "" {
		body = append(body, `","detail":"`, escaped(image.Detail))
	}
	return append(body, `"}}`)
}}

// AppendChat appends the "messages" of a body on the chat API.
func AppendChat(body []string, messages []Message) []string {
	body = append(body, `"messages":[`)
	for _, m := range messages {
		body = chatParts.appendContent(append(body, `{"role":"`, escaped(m.Role), `","content":`), m)
		if m.CallID != "" {
			body = append(body, `,"tool_call_id":"`, escaped(m.CallID), `"`)
		}
		if m.Calls != nil {
			body = append(body, `,"tool_calls":[`)
			for _, call := range m.Calls {
				body = append(body, `{"id":"`, escaped(call.ID), `","type":"function","function":{"name":"`, escaped(call.Name),
					`","arguments":"`, escaped(call.Arguments), `"}}`, ",")
			}
			body = closeList(body)
		}
		body = append(body, m.Members, "}", ",")
	}
	return closeList(body)
}
