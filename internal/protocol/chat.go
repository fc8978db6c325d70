package protocol

import "errors"

var chat = &API{
	Name: "chat", Route: "/chat/completions", Backend: "openai-chat", templated: true,
	lengthField: "max_tokens", ownedFields: []string{"prompt", "messages", "stream"},
	fields: samplingFields, appendPrompt: appendChatPrompt, format: choices{},
}

func appendChatPrompt(body []string, req Request) ([]string, error) {
	if req.TokenIDs != nil {
		return nil, errors.New("token ids can be sent only to the completions API")
	}
	if req.Messages == nil {
		return appendText(body, `"messages":[{"role":"user","content":"`, req.Prompt, `"}]`), nil
	}
	body = append(body, `"messages":[`)
	for i, message := range req.Messages {
		if i > 0 {
			body = append(body, ",")
		}
		body = append(body, `{"role":"`, escaped(message.Role))
		body = appendText(body, `","content":"`, message.Content, `"}`)
	}
	return append(body, `]`), nil
}
