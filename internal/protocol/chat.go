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
	return appendMessages(append(body, `"messages":`), `{"role":"`, req.Messages), nil
}

// appendMessages appends a JSON array of messages. Each starts with open, which ends where the role goes.
func appendMessages(body []string, open string, messages []Message) []string {
	body = append(body, "[")
	for i, message := range messages {
		if i > 0 {
			body = append(body, ",")
		}
		body = append(body, open, escaped(message.Role))
		body = appendText(body, `","content":"`, message.Content, `"}`)
	}
	return append(body, "]")
}
