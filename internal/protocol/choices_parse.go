package protocol

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/tidwall/gjson"
)

// A completion is a streamed chunk or a whole reply, on completions or chat and from any server.
type completion struct {
	event
	hasChoice bool
	failed    bool
	opening   bool // it names the role, or is llama.cpp reporting on the prompt
}

// parse fills a new completion, and reports whether data is one JSON object of the right shape.
func (e *completion) parse(data []byte) bool {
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
		case "usage", "usageMetadata", "usage_metadata", "amazon-bedrock-invocationMetrics":
			e.readUsage(&s)
		case "x_groq":
			e.parseGroq(&s)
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
			e.parseTimings(&s)
		case "prompt_progress":
			e.opening = !isUnset(s.skip()) || e.opening
		case "sglext":
			e.parseAcceptance(s.skip(), "spec_tokens_details")
		case "metrics":
			e.parseAcceptance(s.skip(), "speculative_decoding")
		default:
			s.skip()
		}
	}
	// Gateways word errors in ways of their own, and may send [DONE] after one.
	if !isChunk && e.usage == noUsage {
		e.failed = e.failed || complains || bytes.Contains(bytes.ToLower(kind), []byte("error"))
	}
	e.blank = e.blank && !e.opening
	return s.finish()
}

func (e *completion) parseChoice(s *jsonScanner) {
	kept := e.kept
	if kept != nil && choiceIndex(*s) != 0 {
		e.kept, e.mixed = nil, true
	}
	index, finishes, texts, hasDelta := 0, false, e.texts, false
	var text, message jsonScanner // some gateways repeat the delta in these
	for key := range s.members {
		e.hasChoice = true
		switch string(key) {
		case "index":
			s.count(&index)
		case "usage": // Moonshot
			e.readUsage(s)
		case "text":
			text.in = s.skip()
		case "message":
			message.in = s.skip()
		case "delta":
			hasDelta = s.peek() == '{'
			e.parseDelta(s)
		case "finish_reason":
			reason := s.text()
			finishes = len(reason) > 0
			e.setFinish(reason)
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
	if message.in != nil && !hasDelta {
		e.parseDelta(&message)
	}
	if text.in != nil && e.texts == texts {
		e.parseContent(&text)
	}
	s.bad = s.bad || message.bad || text.bad
	if finishes {
		e.finished |= 1 << (index % 64)
	}
	e.kept = kept
}

// choiceIndex looks ahead, on a copy of the scanner, since a choice's index may follow its text.
func choiceIndex(s jsonScanner) (index int) {
	for key := range s.members {
		if string(key) == "index" {
			s.count(&index)
			break
		}
		s.skip()
	}
	return index
}

func (e *completion) parseDelta(s *jsonScanner) {
	e.blank = true // Dynamo leaves the content out of a token that has no text
	reasoned := false
	for key := range s.members {
		switch string(key) {
		case "content":
			e.parseContent(s)
		case "reasoning", "reasoning_content", "reasoning_text", "reasoning_details", "thinking", "thinking_blocks":
			if reasoned { // gateways send the same text under several names
				s.skip()
				continue
			}
			texts := e.texts
			e.parseParts(s, reasoningText)
			reasoned = e.texts > texts
		case "role":
			e.opening = len(s.text()) > 0 || e.opening
		case "refusal":
			e.addText(answerText, s.skip())
		case "tool_calls":
			position := 0
			for range s.elements {
				e.parseToolCall(s, position)
				position++
			}
		case "function_call":
			name, arguments := parseFunction(s)
			if name != nil || arguments != nil {
				e.addToolCall(0, nil, name, arguments)
			}
		default:
			s.skip()
		}
	}
}

// parseContent reads a string, a list of parts or null.
func (e *completion) parseContent(s *jsonScanner) {
	if first := s.peek(); first != '"' && first != '[' {
		s.literal("null")
		return
	}
	e.blank = true
	e.parseParts(s, answerText)
}

// parseParts reads any value, and takes the text in it. A part's key or type may make it reasoning.
func (e *completion) parseParts(s *jsonScanner, p part) {
	switch s.peek() {
	case '"':
		e.addText(p, s.skip())
	case '[':
		for range s.elements {
			e.parseParts(s, p)
		}
	case '{':
		var text []byte
		for key := range s.members {
			switch string(key) {
			case "thinking", "reasoning", "summary":
				e.parseParts(s, reasoningText)
			case "text", "content", "refusal":
				text = s.skip()
			case "type":
				if kind := s.skip(); bytes.Contains(kind, []byte("think")) || bytes.Contains(kind, []byte("reason")) {
					p = reasoningText
				}
			default:
				s.skip()
			}
		}
		e.addText(p, text)
	default:
		s.skip()
	}
}

// parseToolCall takes a call's position in its list for its index, unless it has one.
func (e *completion) parseToolCall(s *jsonScanner, index int) {
	var id, name, arguments []byte
	for key := range s.members {
		switch string(key) {
		case "index":
			s.count(&index)
		case "id":
			id = s.skip()
		case "function":
			name, arguments = parseFunction(s)
		default:
			s.skip()
		}
	}
	e.addToolCall(index, id, name, arguments)
}

func parseFunction(s *jsonScanner) (name, arguments []byte) {
	for key := range s.members {
		switch value := s.skip(); string(key) {
		case "name":
			name = value
		case "arguments":
			arguments = value
		}
	}
	return name, arguments
}

func (e *completion) parseGroq(s *jsonScanner) {
	if !s.object() {
		return
	}
	for key := range s.members {
		switch string(key) {
		case "usage":
			e.readUsage(s)
		case "error":
			e.failed = !isUnset(s.skip()) || e.failed
		default:
			s.skip()
		}
	}
}

// parseTimings reads llama.cpp's counts, which stand in for any that usage lacks.
func (e *completion) parseTimings(s *jsonScanner) {
	if !s.object() {
		return
	}
	counts, uncached, drafted, accepted := noUsage, -1, 0, 0
	for key := range s.members {
		switch string(key) {
		case "prompt_n":
			s.count(&uncached)
		case "cache_n":
			s.count(&counts.Cached)
		case "predicted_n":
			s.count(&counts.Completion)
		case "draft_n":
			s.count(&drafted)
		case "draft_n_accepted":
			s.count(&accepted)
		default:
			s.skip()
		}
	}
	if uncached >= 0 && counts.Cached >= 0 {
		counts.Prompt = uncached + counts.Cached
	}
	// Each step gives one token that was not drafted.
	if steps := counts.Completion - accepted; drafted > 0 && steps > 0 {
		e.acceptLength = cmp.Or(e.acceptLength, float64(counts.Completion)/float64(steps))
	}
	counts.update(&e.usage)
	e.usage = counts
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
