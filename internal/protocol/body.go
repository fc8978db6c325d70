package protocol

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// Options are what the bodies of many requests have in common.
type Options struct {
	Model             string
	Temperature       float64
	Stream, IgnoreEOS bool
	ExtraBody         map[string]any
	LengthField       string // if set, it replaces the API's own name
}

// A Request is what one body has of its own. Its fields are those of loadgen.Request.
type Request struct {
	Prompt, RawPrompt []string
	TokenIDs          []int
	IDText            []string // TokenIDs, already spelled as JSON
	Messages          []Message
	Inputs            [][]string
	Tools             *Tools
	OutputTokens      int
	ExtraBody         map[string]any
}

// A BodyWriter turns requests into pieces of JSON that point into their prompts' memory.
// It is safe for concurrent use.
type BodyWriter struct {
	API    *API
	Stream bool // the bodies ask for events

	lengthFields    []string // the limit, and then any other that is set to the output's length
	defaults, extra map[string]any
	// head is the body up to the prompt, for requests with no ExtraBody of their own.
	// It lacks the length fields, unless Options.ExtraBody has decided them.
	head string
}

// NewBodyWriter returns a writer of api's requests.
func NewBodyWriter(api *API, opts Options) (*BodyWriter, error) {
	for _, owned := range api.ownedFields {
		if _, ok := opts.ExtraBody[owned]; ok {
			const reason = "the workload and the streaming option decide that"
			return nil, fmt.Errorf("the extra body may not set %q: %s", owned, reason)
		}
	}
	defaults := api.fields(opts)
	head, err := openObject(patched(defaults, opts.ExtraBody))
	if err != nil {
		return nil, err
	}
	w := &BodyWriter{API: api, Stream: opts.Stream && !api.Batched, defaults: defaults, extra: opts.ExtraBody, head: head}
	if _, taken := defaults[opts.LengthField]; taken || slices.Contains(api.ownedFields, opts.LengthField) {
		return nil, fmt.Errorf("Config.MaxTokensField is %q, which a request has for another purpose", opts.LengthField)
	}
	if !api.Batched {
		w.lengthFields = []string{cmp.Or(opts.LengthField, api.lengthField)}
	}
	if api.floorField != "" && opts.IgnoreEOS && opts.LengthField != api.floorField {
		w.lengthFields = append(w.lengthFields, api.floorField)
	}
	return w, nil
}

// Batch returns what the reply to a request with so many inputs must hold. It is zero
// unless the API is batched.
func (w *BodyWriter) Batch(inputs int, extra map[string]any) Batch {
	if !w.API.Batched {
		return Batch{}
	}
	inputs = max(inputs, 1)
	best, _ := strconv.Atoi(fmt.Sprint(cmp.Or(w.extra["top_n"], extra["top_n"]))) // a number of any type
	if !w.API.Ranks || best <= 0 {
		best = inputs
	}
	return Batch{Inputs: inputs, Results: min(best, inputs)}
}

// Append appends the pieces of req's body.
func (w *BodyWriter) Append(body []string, req Request) ([]string, error) {
	if err := w.API.check(&req); err != nil {
		return nil, err
	}
	body, err := w.appendHead(body, &req)
	if err != nil {
		return nil, err
	}
	if req.Tools != nil && !has(w.extra, "tools") && !has(req.ExtraBody, "tools") {
		body = append(body, `"tools":`, req.Tools.list(w.API), ",")
	}
	if req.RawPrompt != nil {
		body = append(body, req.RawPrompt...)
	} else {
		body, err = w.API.appendPrompt(body, req)
	}
	return append(body, "}"), err
}

// check refuses a prompt of a kind that the API has no place for.
func (api *API) check(req *Request) error {
	inChatForm := len(req.RawPrompt) > 0 && strings.HasPrefix(req.RawPrompt[0], `"messages":`)
	switch {
	case req.Inputs != nil && !api.Batched:
		return errors.New("a batch of inputs can be sent only to the embeddings and rerank APIs")
	case api.Batched && (req.Messages != nil || inChatForm || req.TokenIDs != nil || req.IDText != nil):
		return fmt.Errorf("the %s API takes texts, not messages or token ids", api.Name)
	case req.Tools != nil && !api.templated:
		return fmt.Errorf("the %s API takes no tools", api.Name)
	case inChatForm && !slices.Contains(api.ownedFields, "messages"):
		return fmt.Errorf("these messages are in the chat API's own form, which the %s API does not take", api.Name)
	}
	return nil
}

func (w *BodyWriter) appendHead(body []string, req *Request) ([]string, error) {
	names, length := w.lengthFields, cmp.Or(req.OutputTokens, w.API.defaultLength)
	switch {
	case length == 0 || names == nil || has(w.extra, names[0]) || has(req.ExtraBody, names[0]):
		names = nil
	case w.API == chat && (limitsChat(w.extra) || limitsChat(req.ExtraBody)):
		names = nil
	case req.OutputTokens == 0:
		names = names[:1] // nobody asked for this length, so it is not forced
	}
	if req.ExtraBody != nil {
		fields := maps.Clone(w.defaults)
		for _, name := range names {
			fields[name] = length
		}
		head, err := openObject(patched(patched(fields, req.ExtraBody), w.extra))
		return append(body, head), err
	}
	body = append(body, w.head)
	for _, name := range names {
		if !has(w.extra, name) {
			body = append(body, `"`, escaped(name), `":`, strconv.Itoa(length), ",")
		}
	}
	return body, nil
}

// limitsChat reports whether fields set the limit under either name. TensorRT-LLM refuses a request with both.
func limitsChat(fields map[string]any) bool {
	return fields["max_tokens"] != nil || fields["max_completion_tokens"] != nil
}

func has(fields map[string]any, name string) bool {
	_, ok := fields[name]
	return ok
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
		merged[key] = value
		if value == nil {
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

// appendText appends text, escaped, between two pieces of JSON that hold its quotes.
func appendText(body []string, before string, text []string, after string) []string {
	body = append(body, before)
	for _, piece := range text {
		body = append(body, escaped(piece))
	}
	return append(body, after)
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
