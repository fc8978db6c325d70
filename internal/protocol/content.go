package protocol

import "slices"

// A Message is one turn of a chat.
type Message struct {
	Role    string
	Content []string
	Parts   []Part     // follow any Content
	Calls   []ToolCall // that the assistant made; their arguments are JSON objects
	CallID  string     // if set, Content is the result of that call
	Members string     // more JSON for the chat API, each member after a comma
}

// A Part is some of a message's content. It has one of Text, Image and Raw.
type Part struct {
	Text   []string
	Image  []string // a URL that is escaped for JSON already; a data URL's first piece has its comma
	Detail string   // of the image, on OpenAI's APIs
	Raw    string   // JSON in the API's own form
}

// HasImage reports whether the message holds a picture.
func (m Message) HasImage() bool {
	return slices.ContainsFunc(m.Parts, func(p Part) bool { return p.Image != nil })
}

func (m Message) hasText() bool {
	return slices.ContainsFunc(m.Content, func(piece string) bool { return piece != "" })
}

// A partForm is how one API spells the parts of a message.
type partForm struct {
	openText    string
	appendImage func(body []string, image Part) []string
}

// appendContent appends a message's content: a string if it is only text, or else a list.
func (f partForm) appendContent(body []string, m Message) []string {
	if m.Parts == nil {
		return appendText(body, `"`, m.Content, `"`)
	}
	return closeList(f.appendParts(append(body, "["), m))
}

// appendParts appends a message's text and parts, each with a comma after it.
func (f partForm) appendParts(body []string, m Message) []string {
	if m.hasText() {
		body = append(appendText(body, f.openText, m.Content, `"}`), ",")
	}
	for _, part := range m.Parts {
		switch {
		case part.Image != nil:
			body = f.appendImage(body, part)
		case part.Raw != "":
			body = append(body, part.Raw)
		default:
			body = appendText(body, f.openText, part.Text, `"}`)
		}
		body = append(body, ",")
	}
	return body
}

// closeList ends a list, in place of the comma after its last item.
func closeList(body []string) []string {
	if last := len(body) - 1; body[last] == "," {
		body = body[:last]
	}
	return append(body, "]")
}
