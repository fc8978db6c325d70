package sim

import (
	"cmp"
	"math"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/protocol"
	"github.com/goloadgen/go-loadgen/tokenizer"
)

// naturalLength is where the model stops when a request sets no limit.
const naturalLength = 256

// A job is a valid request to generate.
type job struct {
	model  string
	route  string
	chat   bool // the prompt is a conversation
	prompt []int
	salt   string
	tool   string // the name of the one to call, as JSON
	output int    // tokens

	results int // of a batch
	base64  bool

	stream, wantsUsage, continuousUsage bool
	wantsSpeculation                    bool // SGLang's opt-in details
}

// object holds the top level of a request's body, without its nulls.
type object map[string]gjson.Result

func parseObject(body string) (object, *refusal) {
	if !gjson.Valid(body) || !gjson.Parse(body).IsObject() {
		return nil, refuse(http.StatusBadRequest, "The request's body is not a JSON object.")
	}
	fields := object{}
	for key, value := range gjson.Parse(body).ForEach {
		if value.Type != gjson.Null {
			fields[key.Str] = value
		}
	}
	return fields, nil
}

func (s *Server) parseJob(body, route string) (*job, *refusal) {
	chat := route == chatRoute || route == responsesRoute || route == messagesRoute
	fields, refused := parseObject(body)
	if refused != nil {
		return nil, refused
	}
	switch route {
	case completionsRoute, chatRoute:
		refused = s.checkFields(fields, chat)
	case responsesRoute:
		fields.asChat("instructions", "input", "max_output_tokens")
	case messagesRoute:
		fields.asChat("system", "messages", "max_tokens")
		if !fields["max_tokens"].Exists() {
			refused = refuse(http.StatusBadRequest, "max_tokens is required.")
		}
	}
	if refused = cmp.Or(refused, s.checkModel(fields["model"].Str)); refused != nil {
		return nil, refused
	}
	options, d := fields["stream_options"], s.opts.Dialect
	j := &job{
		model: cmp.Or(s.opts.Model, fields["model"].Str, DefaultModel), route: route, chat: chat, salt: fields["cache_salt"].Str,
		stream: fields["stream"].Bool(), wantsUsage: options.Get("include_usage").Bool(),
		tool:             cmp.Or(fields["tools"].Get("0.function.name").Raw, fields["tools"].Get("0.name").Raw, `"search"`),
		wantsSpeculation: fields["return_spec_tokens_details"].Bool(),
	}
	j.continuousUsage = j.wantsUsage && d != LlamaCpp && options.Get("continuous_usage_stats").Bool() || s.opts.has(ContinuousUsage)
	if route == embeddingsRoute || route == rerankRoute {
		return j, s.parseBatch(j, fields)
	}
	if j.prompt, refused = s.parsePrompt(fields, chat); refused != nil {
		return nil, refused
	}
	if len(j.prompt) == 0 {
		return nil, refuse(http.StatusBadRequest, "The prompt cannot be empty.")
	}
	if j.output, refused = d.maxTokens(fields, chat); refused != nil {
		return nil, refused
	}
	j.output, refused = d.fit(len(j.prompt), j.output, s.opts.ContextLength)
	return j, refused
}

// asChat moves another API's system prompt, conversation and limit to where the chat API has them.
func (o object) asChat(system, conversation, limit string) {
	var messages []string
	if o[system].Exists() {
		messages = append(messages, `{"role":"system","content":`+o[system].Raw+"}")
	}
	for _, item := range o[conversation].Array() {
		if item.Type == gjson.String {
			item.Raw = `{"role":"user","content":` + item.Raw + "}"
		}
		messages = append(messages, item.Raw)
	}
	o["messages"], o["max_tokens"] = gjson.Parse("["+strings.Join(messages, ",")+"]"), o[limit]
}

func (s *Server) checkFields(fields object, chat bool) *refusal {
	d := s.opts.Dialect
	for name := range fields {
		if !d.knows(name, chat) {
			return d.unknownField(name)
		}
	}
	for name := range fields["stream_options"].Map() {
		if d == TRTLLM && name != "include_usage" && name != "continuous_usage_stats" {
			return d.unknownField("stream_options." + name)
		}
	}
	switch {
	case d == TRTLLM && fields["max_tokens"].Exists() && fields["max_completion_tokens"].Exists():
		return d.unknownField("max_tokens") // one is an alias of the other
	case d == VLLM && fields["stream_options"].Exists() && !fields["stream"].Bool():
		return refuse(http.StatusBadRequest, "Stream options can only be defined when `stream=True`.")
	case fields["n"].Int() > 1:
		return refuse(http.StatusBadRequest, "The simulator generates one choice for each request: leave out n.")
	}
	return nil
}

func (s *Server) checkModel(name string) *refusal {
	if s.opts.Model == "" || name == "" || name == s.opts.Model || s.opts.Dialect == LlamaCpp {
		return nil
	}
	return refuse(http.StatusNotFound, "The model `%s` does not exist.", name)
}

func (d Dialect) maxTokens(fields object, chat bool) (int, *refusal) {
	limit := fields["max_tokens"]
	if newer := fields["max_completion_tokens"]; newer.Exists() && (chat || d == LlamaCpp) {
		limit = newer
	}
	switch {
	case !limit.Exists() && !chat && (d == VLLM || d == SGLang):
		return 16, nil
	case !limit.Exists():
		return naturalLength, nil
	case !isCount(limit) || limit.Num < 1:
		return 0, refuse(http.StatusBadRequest, "max_tokens must be a whole number, at least 1.")
	}
	return int(limit.Num), nil
}

func isCount(value gjson.Result) bool {
	return value.Type == gjson.Number && value.Num >= 0 && value.Num <= math.MaxInt32 && value.Num == math.Trunc(value.Num)
}

func (s *Server) parsePrompt(fields object, chat bool) ([]int, *refusal) {
	if ids, ok := parseIDs(fields["prompt_token_ids"]); ok && s.opts.Dialect == TRTLLM {
		return ids, nil
	}
	if chat {
		return s.parseMessages(fields)
	}
	prompt := fields["prompt"]
	if first := prompt.Get("0"); prompt.IsArray() && first.Type != gjson.Number && prompt.Get("#").Int() == 1 {
		prompt = first // a batch of one
	}
	if prompt.Type == gjson.String {
		special := fields["add_special_tokens"]
		optional := s.opts.Dialect == VLLM || s.opts.Dialect == TRTLLM
		return s.opts.Tokenizer.encode(prompt.Str, !optional || special.Type != gjson.False), nil
	}
	if ids, ok := parseIDs(prompt); ok {
		return ids, nil
	}
	return nil, refuse(http.StatusBadRequest, "prompt must be one text or one list of token ids.")
}

func parseIDs(list gjson.Result) (ids []int, ok bool) {
	for _, id := range list.ForEach {
		if !isCount(id) {
			return nil, false
		}
		ids = append(ids, int(id.Num))
	}
	return ids, list.IsArray()
}

func (s *Server) parseMessages(fields object) (ids []int, refused *refusal) {
	var c content
	text, refused := s.renderMessages(fields, &c)
	for i, part := range strings.SplitN(text, imageMark, len(c.images)+1) {
		if i > 0 {
			ids = append(ids, imageIDs(c.images[i-1])...)
		}
		// Only llama.cpp adds a BOS to a template's text.
		ids = append(ids, s.opts.Tokenizer.encode(part, i == 0 && s.opts.Dialect == LlamaCpp)...)
	}
	return ids, refused
}

func (s *Server) renderMessages(fields object, c *content) (string, *refusal) {
	var messages []tokenizer.Message
	for _, message := range fields["messages"].ForEach {
		role := cmp.Or(message.Get("role").Str, itemRoles[message.Get("type").Str])
		if !fields["messages"].IsArray() || role == "" {
			return "", refuse(http.StatusBadRequest, "messages must be a list of objects, each with a role.")
		}
		messages = append(messages, tokenizer.Message{Role: role, Content: c.text(message)})
	}
	tools, _ := protocol.ParseTools(fields["tools"]) // any that are not functions cost nothing
	text, err := s.opts.Tokenizer.render(messages, tools)
	if err != nil {
		return "", refuse(http.StatusBadRequest, "The chat template failed: %v", err)
	}
	return text, nil
}

// itemRoles are those of the Responses API's items that name none.
var itemRoles = map[string]string{"function_call": "assistant", "function_call_output": "tool"}
