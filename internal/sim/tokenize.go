package sim

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/text/jsontext"
)

func (s *Server) tokenize(body string) (string, *refusal) {
	fields, refused := parseObject(body)
	if refused != nil {
		return "", refused
	}
	if s.opts.Dialect == LlamaCpp { // any other server's request gets an empty list
		return `{"tokens":[` + jsontext.JoinIDs(s.giveIDs(fields["content"].Str, fields["add_special"].Bool())) + `]}`, nil
	}
	text, special := fields["prompt"].Str, fields["add_special_tokens"].Type != gjson.False
	switch {
	case fields["messages"].Exists():
		text, refused = s.renderMessages(fields, new(content))
		special = false
	case fields["prompt"].Type != gjson.String:
		refused = refuse(http.StatusBadRequest, "The request needs a prompt or messages.")
	}
	ids := s.giveIDs(text, special)
	answer := fmt.Sprintf(`{"count":%d,"max_model_len":%d,"tokens":[%s]}`, len(ids), s.opts.ContextLength, jsontext.JoinIDs(ids))
	return answer, cmp.Or(s.checkModel(fields["model"].Str), refused)
}

// giveIDs encodes text for a client, which may ask for it back.
func (s *Server) giveIDs(text string, special bool) []int {
	if s.opts.Tokenizer.model == nil {
		s.wordIndex.learn(text)
	}
	return s.opts.Tokenizer.encode(text, special)
}

func (s *Server) detokenize(body string) (string, *refusal) {
	fields, refused := parseObject(body)
	ids, ok := parseIDs(fields["tokens"])
	if !ok {
		return "", cmp.Or(refused, refuse(http.StatusBadRequest, "tokens must be a list of token ids."))
	}
	key := map[Dialect]string{VLLM: "prompt", SGLang: "text", LlamaCpp: "content"}[s.opts.Dialect]
	decode := s.wordIndex.decode
	if model := s.opts.Tokenizer.model; model != nil {
		decode = model.Decode
	}
	return fmt.Sprintf(`{%q:%s}`, key, quote(decode(ids))), nil
}

func (s *Server) applyTemplate(body string) (string, *refusal) {
	fields, refused := parseObject(body)
	text, failed := s.renderMessages(fields, new(content))
	return `{"prompt":` + quote(text) + `}`, cmp.Or(refused, failed)
}
