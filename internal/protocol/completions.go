package protocol

import (
	"errors"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

var completions = &API{
	Name: "completions", Route: "/completions", Backend: "openai",
	lengthField: "max_tokens", ownedFields: []string{"prompt", "messages", "stream"},
	fields: samplingFields, appendPrompt: appendCompletionsPrompt, format: choices{},
}

// samplingFields are the ones that every supported server accepts, on completions and on chat.
func samplingFields(opts Options) map[string]any {
	fields := generationFields(opts)
	if opts.Stream {
		fields["stream_options"] = map[string]any{"include_usage": true}
	}
	return fields
}

// generationFields are the ones that every API which generates text has.
func generationFields(opts Options) map[string]any {
	fields := map[string]any{"model": opts.Model, "temperature": opts.Temperature, "stream": opts.Stream}
	if opts.IgnoreEOS {
		fields["ignore_eos"] = true
	}
	return fields
}

func appendCompletionsPrompt(body []string, req Request) ([]string, error) {
	switch {
	case req.Messages != nil:
		return nil, errors.New("messages can be sent only to the chat, responses and messages APIs")
	case req.IDText != nil:
		body = append(body, `"prompt":[`)
		body = append(body, req.IDText...)
		return append(body, `]`), nil
	case req.TokenIDs != nil:
		return append(body, `"prompt":[`, jsontext.JoinIDs(req.TokenIDs), `]`), nil
	}
	return appendText(body, `"prompt":"`, req.Prompt, `"`), nil
}
