package loadgen

import (
	"net/http"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// A bodyWriter passes the public types to an API's writer.
type bodyWriter struct {
	*protocol.BodyWriter
	header http.Header // Config's
}

func newBodyWriter(cfg Config, api *protocol.API) (*bodyWriter, error) {
	w, err := protocol.NewBodyWriter(api, protocol.Options{
		Model: cfg.Model, Temperature: cfg.Temperature, ExtraBody: cfg.ExtraBody,
		Stream: !cfg.NoStream, IgnoreEOS: !cfg.AllowEOS, LengthField: cfg.MaxTokensField,
	})
	return &bodyWriter{w, cfg.Header}, err
}

// appendHeader appends req's headers, and those that the API needs and nobody has given.
func (w *bodyWriter) appendHeader(lines [][2]string, req *Request) ([][2]string, error) {
	for _, line := range w.API.Header {
		if !hasHeader(w.header, line[0]) && !hasHeader(req.Header, line[0]) {
			lines = append(lines, line)
		}
	}
	return appendHeader(lines, req.Header)
}

func hasHeader(header http.Header, name string) bool {
	for given := range header {
		if strings.EqualFold(given, name) {
			return true
		}
	}
	return false
}

// messages returns the request's messages, or nil if its prompt has another form.
func (r *Request) messages() []protocol.Message {
	if r.chat != nil || r.Messages == nil {
		return r.chat
	}
	messages := make([]protocol.Message, len(r.Messages))
	for i, message := range r.Messages {
		messages[i] = protocol.Message{Role: message.Role, Content: message.Content}
	}
	return messages
}

// appendBody appends the pieces of req's body.
func (w *bodyWriter) appendBody(body []string, req *Request) ([]string, error) {
	var tools *protocol.Tools
	if req.Tools != nil && req.Tools.forms.Chat != "" {
		tools = &req.Tools.forms
	}
	raw := req.RawPrompt
	if req.chat != nil {
		raw = nil // it is a dry run's copy, in the chat API's form
	}
	var inputs [][]string
	for _, input := range req.Inputs {
		inputs = append(inputs, input)
	}
	prompt := req.Prompt
	if w.API.Batched && inputs == nil { // a lone prompt is a batch of one
		inputs = [][]string{prompt}
		prompt, _ = queryFor(prompt)
	}
	return w.Append(body, protocol.Request{
		Prompt: prompt, RawPrompt: raw, TokenIDs: req.TokenIDs, IDText: req.idText, Messages: req.messages(),
		Inputs: inputs, Tools: tools, OutputTokens: req.OutputTokens, ExtraBody: req.ExtraBody,
	})
}
