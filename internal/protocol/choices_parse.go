package protocol

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// A completion is what matters in a streamed chunk or a whole reply, on completions or chat and from
// any server. Its slices point into the input.
type completion struct {
	hasChoice bool
	answer    bool // visible text or a tool call
	reasoning bool
	blank     bool // a text field that is there, and empty
	delta     bool // a chat delta, whatever is in it
	role      bool
	progress  bool // llama.cpp reporting on the prompt
	failed    bool
	finish    []byte

	textStart, textEnd int // where a string that made it answer or reasoning stands, with its quotes

	usage        wire.Usage
	tokenIDs     int // how many the choice lists
	timings      timings
	acceptLength float64
}

// timings are llama.cpp's counts. All but cached are 0 when absent.
type timings struct{ cached, predicted, drafted, accepted int }

var noTimings = timings{cached: -1}

// parse fills a zero completion, and reports whether data is one JSON object of the right shape.
func (e *completion) parse(data []byte) bool {
	e.usage, e.timings = wire.NoUsage, noTimings
	s := jsonScanner{in: data}
	if s.peek() != '{' {
		return false
	}
	var isChunk, complains bool
	var kind []byte
	for key := range s.members {
		switch string(key) {
		case "choices":
			isChunk = true
			for range s.elements {
				e.parseChoice(&s)
			}
		case "usage":
			e.parseUsage(&s)
		case "object":
			e.failed = string(s.skip()) == `"error"` || e.failed
		case "error":
			raw := s.skip()
			e.failed = !isUnset(raw) || e.failed
			complains = complains || string(raw) == `""` || string(raw) == "{}"
		case "type":
			kind = s.skip()
		case "detail":
			complains = !isUnset(s.skip()) || complains
		case "code", "status", "status_code":
			status, _ := s.number()
			complains = complains || status >= http.StatusBadRequest
		case "timings":
			e.timings.parse(&s)
		case "prompt_progress":
			e.progress = !isUnset(s.skip())
		case "sglext":
			e.parseAcceptance(s.skip(), "spec_tokens_details")
		case "metrics":
			e.parseAcceptance(s.skip(), "speculative_decoding")
		default:
			s.skip()
		}
	}
	// Gateways word errors in ways of their own, and may send [DONE] after one.
	if !isChunk && e.usage == wire.NoUsage {
		e.failed = e.failed || complains || bytes.Contains(bytes.ToLower(kind), []byte("error"))
	}
	return s.finish()
}

func (e *completion) parseChoice(s *jsonScanner) {
	for key := range s.members {
		e.hasChoice = true
		switch string(key) {
		case "text":
			e.parseContent(s)
		case "delta", "message":
			e.parseDelta(s)
		case "finish_reason":
			if reason := s.text(); len(reason) > 0 && !isAbort(string(e.finish)) {
				e.finish = reason
			}
		case "error":
			e.failed = !isUnset(s.skip()) || e.failed
		case "token_ids":
			for range s.elements {
				s.skip()
				e.tokenIDs++
			}
		case "avg_decoded_tokens_per_iter":
			if length, ok := s.number(); ok {
				e.acceptLength = cmp.Or(e.acceptLength, length)
			}
		case "speculative_decoding":
			e.parseAcceptance(s.skip(), "@this")
		default:
			s.skip()
		}
	}
}

func (e *completion) parseDelta(s *jsonScanner) {
	e.delta = true
	for key := range s.members {
		switch string(key) {
		case "content":
			e.parseContent(s)
		case "reasoning", "reasoning_content":
			e.reasoning = e.hasText(s) || e.reasoning
		case "role":
			e.role = len(s.text()) > 0
		case "refusal":
			e.answer = e.hasText(s) || e.answer
		case "tool_calls":
			for range s.elements {
				e.parseToolCall(s)
			}
		case "function_call":
			e.parseFunction(s)
		default:
			s.skip()
		}
	}
}

// parseContent reads a string, a list of parts or null.
func (e *completion) parseContent(s *jsonScanner) {
	switch first := s.peek(); {
	case first != '"' && first != '[':
		s.literal("null")
	case e.hasText(s):
		e.answer = true
	case first == '"':
		e.blank = true
	}
}

// hasText reads a value, and reports whether there is anything in it.
func (e *completion) hasText(s *jsonScanner) bool {
	raw := s.skip()
	if s.bad || isUnset(raw) {
		return false
	}
	if raw[0] == '"' {
		e.textStart, e.textEnd = s.pos-len(raw), s.pos
	}
	return true
}

func (e *completion) parseToolCall(s *jsonScanner) {
	for key := range s.members {
		if string(key) == "function" {
			e.parseFunction(s)
		} else {
			s.skip()
		}
	}
}

func (e *completion) parseFunction(s *jsonScanner) {
	for key := range s.members {
		if string(key) == "name" || string(key) == "arguments" {
			e.answer = e.hasText(s) || e.answer
		} else {
			s.skip()
		}
	}
}

func (e *completion) parseUsage(s *jsonScanner) {
	if !s.object() {
		return
	}
	for key := range s.members {
		switch string(key) {
		case "prompt_tokens":
			s.count(&e.usage.Prompt)
		case "completion_tokens":
			s.count(&e.usage.Completion)
		case "reasoning_tokens":
			s.count(&e.usage.Reasoning)
		case "prompt_tokens_details":
			parseDetail(s, "cached_tokens", &e.usage.Cached)
		case "completion_tokens_details":
			parseDetail(s, "reasoning_tokens", &e.usage.Reasoning)
		default:
			s.skip()
		}
	}
}

func parseDetail(s *jsonScanner, name string, n *int) {
	if !s.object() {
		return
	}
	for key := range s.members {
		if string(key) == name {
			s.count(n)
		} else {
			s.skip()
		}
	}
}

func (t *timings) parse(s *jsonScanner) {
	if !s.object() {
		return
	}
	for key := range s.members {
		switch string(key) {
		case "cache_n":
			s.count(&t.cached)
		case "predicted_n":
			s.count(&t.predicted)
		case "draft_n":
			s.count(&t.drafted)
		case "draft_n_accepted":
			s.count(&t.accepted)
		default:
			s.skip()
		}
	}
}

// acceptLength is tokens per step, where each step gives one token that was not drafted.
func (t timings) acceptLength() float64 {
	if steps := t.predicted - t.accepted; t.drafted > 0 && steps > 0 {
		return float64(t.predicted) / float64(steps)
	}
	return 0
}

// parseAcceptance reads a report on speculative decoding, which a reply has at most once.
func (e *completion) parseAcceptance(raw []byte, path string) {
	if isUnset(raw) {
		return
	}
	report := gjson.GetBytes(raw, path)
	length := cmp.Or(report.Get("spec_accept_length").Num, report.Get("mean_acceptance_length").Num)
	accepted := cmp.Or(report.Get("total_accepted_draft_tokens").Num, report.Get("num_accepted_draft_tokens").Num)
	if steps := report.Get("num_spec_steps").Num; length == 0 && steps > 0 {
		length = 1 + accepted/steps
	}
	e.acceptLength = cmp.Or(length, e.acceptLength)
}
