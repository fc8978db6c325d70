package loadgen

import (
	"cmp"

	"github.com/goloadgen/go-loadgen/internal/protocol"
)

// A bodyWriter passes the public types to an API's writer.
type bodyWriter struct{ *protocol.BodyWriter }

func newBodyWriter(cfg Config) (*bodyWriter, error) {
	api := protocol.Find(string(cmp.Or(cfg.API, Completions)))
	w, err := protocol.NewBodyWriter(api, protocol.Options{
		Model: cfg.Model, Temperature: cfg.Temperature, ExtraBody: cfg.ExtraBody,
		Stream: !cfg.NoStream, IgnoreEOS: !cfg.AllowEOS,
	})
	return &bodyWriter{w}, err
}

// appendBody appends the pieces of req's body.
func (w *bodyWriter) appendBody(body []string, req *Request) ([]string, error) {
	var messages []protocol.Message
	if req.Messages != nil {
		messages = make([]protocol.Message, len(req.Messages))
	}
	for i, message := range req.Messages {
		messages[i] = protocol.Message{Role: message.Role, Content: message.Content}
	}
	return w.Append(body, protocol.Request{
		Prompt: req.Prompt, RawPrompt: req.RawPrompt, TokenIDs: req.TokenIDs, IDText: req.idText, Messages: messages,
		OutputTokens: req.OutputTokens, ExtraBody: req.ExtraBody,
	})
}
