package loadgen

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// A bodyWriter turns requests into pieces of JSON that point into their prompts' memory.
// The fields that it adds are the ones that every supported server accepts.
type bodyWriter struct {
	api      API
	defaults map[string]any
	extra    map[string]any
	// head is the body up to the prompt, for requests with no ExtraBody of their own.
	// It lacks max_tokens, unless Config.ExtraBody has decided that.
	head string
}

func newBodyWriter(cfg Config) (*bodyWriter, error) {
	w := &bodyWriter{
		api: cfg.API, extra: cfg.ExtraBody,
		defaults: map[string]any{"model": cfg.Model, "temperature": cfg.Temperature, "stream": !cfg.NoStream},
	}
	if !cfg.NoStream {
		w.defaults["stream_options"] = map[string]any{"include_usage": true}
	}
	if !cfg.AllowEOS {
		w.defaults["ignore_eos"] = true
	}
	for _, owned := range []string{"prompt", "messages", "stream"} {
		if _, ok := cfg.ExtraBody[owned]; ok {
			return nil, fmt.Errorf("the extra body may not set %q: the workload and the streaming option decide that", owned)
		}
	}
	var err error
	w.head, err = openObject(patched(w.defaults, w.extra))
	return w, err
}

// appendBody appends the pieces of req's body.
func (w *bodyWriter) appendBody(body []string, req *Request) ([]string, error) {
	body, err := w.appendHead(body, req)
	if err != nil {
		return nil, err
	}
	switch {
	case req.RawPrompt != nil:
		body = append(append(body, req.RawPrompt...), "}")
	case w.api == Chat && req.TokenIDs != nil:
		return nil, errors.New("token ids can be sent only to the completions API")
	case w.api == Chat && req.Messages == nil:
		body = append(appendText(append(body, `"messages":[{"role":"user","content":"`), req.Prompt), `"}]}`)
	case w.api == Chat:
		body = append(appendMessages(append(body, `"messages":[`), req.Messages), `]}`)
	case req.Messages != nil:
		return nil, errors.New("messages can be sent only to the chat API")
	case req.idText != nil:
		body = append(append(append(body, `"prompt":[`), req.idText...), `]}`)
	case req.TokenIDs != nil:
		body = append(body, `"prompt":[`, jsontext.JoinIDs(req.TokenIDs), `]}`)
	default:
		body = append(appendText(append(body, `"prompt":"`), req.Prompt), `"}`)
	}
	return body, nil
}

func (w *bodyWriter) appendHead(body []string, req *Request) ([]string, error) {
	if req.ExtraBody != nil {
		head, err := w.ownHead(req)
		return append(body, head), err
	}
	if _, decided := w.extra["max_tokens"]; decided || req.OutputTokens == 0 {
		return append(body, w.head), nil
	}
	return append(body, w.head, `"max_tokens":`, strconv.Itoa(req.OutputTokens), ","), nil
}

func (w *bodyWriter) ownHead(req *Request) (string, error) {
	fields := maps.Clone(w.defaults)
	if req.OutputTokens > 0 {
		fields["max_tokens"] = req.OutputTokens
	}
	return openObject(patched(patched(fields, req.ExtraBody), w.extra))
}

// patched returns base with patch merged in, as RFC 7386 does. Neither is changed.
func patched(base, patch map[string]any) map[string]any {
	merged := make(map[string]any, len(base)+len(patch))
	maps.Copy(merged, base)
	for key, value := range patch {
		if inner, ok := value.(map[string]any); ok {
			old, _ := merged[key].(map[string]any)
			value = patched(old, inner)
		}
		if merged[key] = value; value == nil {
			delete(merged, key)
		}
	}
	return merged
}

// openObject returns fields as a JSON object that is ready for one more key.
func openObject(fields map[string]any) (string, error) {
	if len(fields) == 0 {
		return "{", nil
	}
	encoded, err := json.Marshal(fields)
	if err != nil {
		return "", fmt.Errorf("the extra body is not JSON: %w", err)
	}
	return string(encoded[:len(encoded)-1]) + ",", nil
}

func appendMessages(body []string, messages []Message) []string {
	for i, message := range messages {
		if i > 0 {
			body = append(body, ",")
		}
		body = append(body, `{"role":"`, escaped(message.Role), `","content":"`)
		body = append(appendText(body, message.Content), `"}`)
	}
	return body
}

func appendText(body []string, text Text) []string {
	for _, piece := range text {
		body = append(body, escaped(piece))
	}
	return body
}

// escaped returns text as the inside of a JSON string. Most text is that already, and is not copied.
func escaped(text string) string {
	if !needsEscape(text) {
		return text
	}
	return jsontext.Escape(text)
}

// needsEscape looks at eight bytes at a time, because every byte of every prompt passes here.
func needsEscape(text string) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	var special, all uint64
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		word := uint64(rest[0]) | uint64(rest[1])<<8 | uint64(rest[2])<<16 | uint64(rest[3])<<24 |
			uint64(rest[4])<<32 | uint64(rest[5])<<40 | uint64(rest[6])<<48 | uint64(rest[7])<<56
		// A subtraction sets the high bit of an ASCII byte that is below what is subtracted.
		special |= ((word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) &^ word
		all |= word
	}
	for _, c := range []byte(rest) {
		if c < ' ' || c == '"' || c == '\\' {
			return true
		}
		all |= uint64(c)
	}
	return special&highs != 0 || all&highs != 0 && !utf8.ValidString(text)
}
