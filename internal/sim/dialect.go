package sim

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

// A Dialect is one real server's way of speaking the OpenAI protocol.
type Dialect string

// The dialects. docs/servers.md sets out how they differ.
const (
	VLLM     Dialect = "vllm"
	SGLang   Dialect = "sglang"
	TRTLLM   Dialect = "trtllm"
	Dynamo   Dialect = "dynamo"
	LlamaCpp Dialect = "llamacpp"
)

// Dialects returns every dialect.
func Dialects() []Dialect { return []Dialect{VLLM, SGLang, TRTLLM, Dynamo, LlamaCpp} }

// keepAlive is how long a connection may idle between requests, as with uvicorn.
const keepAlive = 5 * time.Second

// roleDelta returns the delta of the event that opens a chat stream, or "" if there is none.
func (d Dialect) roleDelta() string {
	switch d {
	case TRTLLM:
		return `"role":"assistant"`
	case LlamaCpp:
		return `"role":"assistant","content":null`
	case Dynamo: // it is on the first token's event
		return ""
	default:
		return `"role":"assistant","content":""`
	}
}

func (d Dialect) reasoningKey() string {
	if d == VLLM {
		return "reasoning"
	}
	return "reasoning_content"
}

// finishesApart reports whether the finish reason has an event of its own.
func (d Dialect) finishesApart(chat bool) bool {
	return d == LlamaCpp || d == Dynamo || d == SGLang && chat
}

// skipsBlanks reports whether a token without text gets no event.
func (d Dialect) skipsBlanks(chat bool) bool { return chat && (d == SGLang || d == LlamaCpp) }

// The request fields that the two strict servers know, as far as a benchmark might send them.
const (
	sharedFields = " model stream stream_options max_tokens min_tokens ignore_eos temperature top_p top_k min_p seed n stop" +
		" frequency_penalty presence_penalty repetition_penalty logit_bias logprobs user skip_special_tokens include_stop_str_in_output"
	completionsFields = " prompt best_of echo suffix"
	chatFields        = " messages max_completion_tokens tools tool_choice top_logprobs response_format reasoning_effort chat_template_kwargs"
	trtllmFields      = " add_special_tokens stop_token_ids detokenize use_beam_search length_penalty early_stopping truncate_prompt_tokens prompt_token_ids"
	dynamoFields      = " nvext cache_salt metadata thinking"
)

// knows reports whether the server lets a request's field pass.
func (d Dialect) knows(field string, chat bool) bool {
	known := sharedFields + completionsFields
	if chat {
		known = sharedFields + chatFields
	}
	switch d {
	case TRTLLM:
		known += trtllmFields
	case Dynamo:
		known += dynamoFields
	default:
		return true
	}
	return strings.Contains(known+" ", " "+field+" ")
}

// A refusal is an error that the server reports to its client.
type refusal struct {
	status  int
	message string
	body    string // if set, it is sent in place of the dialect's usual shape
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

func (d Dialect) unknownField(field string) *refusal {
	if d == Dynamo {
		return refuse(http.StatusBadRequest, "Validation: Unsupported parameter(s): `%s`", field)
	}
	detail := fmt.Sprintf("[{'type': 'extra_forbidden', 'loc': ('body', '%s'), 'msg': 'Extra inputs are not permitted'}]", field)
	return &refusal{status: http.StatusBadRequest, body: `{"error":` + quote(detail) + `}`}
}

// fit returns how many of the output tokens asked for the server generates, or why it refuses.
func (d Dialect) fit(prompt, output, limit int) (int, *refusal) {
	const status = http.StatusBadRequest
	switch {
	case prompt < limit && (output <= limit-prompt || d == TRTLLM || d == LlamaCpp || d == VLLM && output <= limit):
		return min(output, limit-prompt), nil // those three shorten the output in silence
	case d == TRTLLM:
		return 0, refuse(status, "`default_max_tokens` (%d) must be greater than 0: max_seq_len is %d and the prompt has %d tokens", limit-prompt, limit, prompt)
	case d == LlamaCpp:
		return 0, &refusal{status: status, body: fmt.Sprintf(
			`{"error":{"code":400,"message":"request (%d tokens) exceeds the available context size (%d tokens), try increasing it",`+
				`"type":"exceed_context_size_error","n_prompt_tokens":%[1]d,"n_ctx":%[2]d}}`, prompt, limit)}
	case d == Dynamo:
		return 0, &refusal{status: status, body: fmt.Sprintf(`{"message":"Invalid request","type":"Bad Request","code":400,`+
			`"details":{"type":"context_length","limit":%d,"actual":%d}}`, limit, prompt+output)}
	case d == VLLM && prompt < limit:
		return 0, refuse(status, "max_tokens=%d cannot be greater than max_model_len=%d.", output, limit)
	case d == SGLang && prompt >= limit:
		return 0, refuse(status, "The input (%d tokens) is longer than the model's context length (%d tokens).", prompt, limit)
	case d == SGLang:
		return 0, refuse(status, "Requested token count exceeds the model's maximum context length of %d tokens.", limit)
	default:
		return 0, refuse(status, "This model's maximum context length is %d tokens. The request has %d input and %d output tokens.", limit, prompt, output)
	}
}

// errorBody returns a refusal as the body of an HTTP error.
func (d Dialect) errorBody(r *refusal) string {
	switch {
	case r.body != "":
		return r.body
	case d == SGLang || d == TRTLLM:
		return d.errorObject(r)
	default:
		return d.errorEvent(r)
	}
}

// errorEvent returns a refusal as the data of an event.
func (d Dialect) errorEvent(r *refusal) string { return `{"error":` + d.errorObject(r) + `}` }

func (d Dialect) errorObject(r *refusal) string {
	message, words := quote(r.message), strings.Fields(http.StatusText(r.status))
	class := strings.TrimSuffix(strings.Join(words, ""), "Error") + "Error"
	switch d {
	case VLLM:
		return fmt.Sprintf(`{"message":%s,"type":%q,"param":null,"code":%d}`, message, class, r.status)
	case SGLang, TRTLLM:
		return fmt.Sprintf(`{"object":"error","message":%s,"type":%q,"param":null,"code":%d}`, message, class, r.status)
	default:
		return fmt.Sprintf(`{"code":%d,"message":%s,"type":%q}`, r.status, message, strings.ToLower(strings.Join(words, "_")))
	}
}

// quote returns text as a JSON string.
func quote(text string) string { return jsontext.Compact(text) }
