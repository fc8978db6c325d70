package protocol

import (
	"cmp"
	"fmt"
	"maps"

	"github.com/goloadgen/go-loadgen/internal/wire"
)

// modelAnd returns the fields of an API that samples nothing.
func modelAnd(others map[string]any) func(Options) map[string]any {
	return func(opts Options) map[string]any {
		fields := map[string]any{"model": opts.Model}
		maps.Copy(fields, others)
		return fields
	}
}

// appendList appends a JSON array of texts, each between before and after.
func appendList(body []string, before string, texts [][]string, after string) []string {
	body = append(body, "[")
	for i, text := range texts {
		if i > 0 {
			body = append(body, ",")
		}
		body = appendText(body, before, text, after)
	}
	return append(body, "]")
}

// A Batch is what a reply on a batched API must hold.
type Batch struct {
	Inputs  int // how many were sent
	Results int // how many must come back; fewer if the request asked for only the best
}

// results is the format of replies that have one result for each input, in any server's dialect.
type results struct {
	noun  string
	valid func(*jsonScanner) bool // reads one
}

func (results) readEvent(*Decoder, []byte) bool { return false } // nothing asks for events
func (results) endStream(*Decoder)              {}

func (f results) readDocument(d *Decoder, body []byte) bool {
	list := resultList{results: f, seen: make([]bool, d.batch.Inputs)}
	e, s, total := d.newEvent(), jsonScanner{in: body}, 0
	if s.peek() == '[' {
		list.read(&s)
	} else {
		for key := range s.members {
			switch string(key) {
			case "data", "results", "rankings":
				list.read(&s)
			case "usage": // some give only a total
				ahead := s
				(&jsonScanner{in: member(&ahead, "total_tokens")}).count(&total)
				e.readUsage(&s)
			case "meta": // Cohere
				e.readUsage(&jsonScanner{in: member(&s, "tokens")})
			default:
				s.skip()
			}
		}
	}
	switch r := d.reply; {
	case !s.finish():
		return false
	case list.items == 0 && d.failIfError(body):
	case list.items == 0:
		r.Fail(wire.KindEmpty, fmt.Sprintf("the reply has no %ss: %s", f.noun, excerpt(body)))
	case list.good < d.batch.Results || list.good < list.items:
		r.Fail(wire.KindMalformed, fmt.Sprintf("the reply has a usable %s for %d of %d inputs, in a list of %d",
			f.noun, list.good, d.batch.Results, list.items))
	default:
		r.Finish()
		r.Usage.Prompt = cmp.Or(max(e.usage.Prompt, 0), total, list.tokens, r.ComputeTokens, -1)
		r.Usage.Cached = e.usage.Cached
	}
	return true
}

// A resultList counts the inputs that have a result.
type resultList struct {
	results
	seen        []bool // by input
	items, good int
	tokens      int // SGLang counts each document apart
}

func (l *resultList) read(s *jsonScanner) {
	for range s.elements {
		index, valid := l.readItem(s)
		if valid && index >= 0 && index < len(l.seen) && !l.seen[index] {
			l.seen[index] = true
			l.good++
		}
		l.items++
	}
}

// readItem reads a bare result, or an object that holds one.
func (l *resultList) readItem(s *jsonScanner) (index int, valid bool) {
	if index = l.items; s.peek() != '{' {
		return index, l.valid(s)
	}
	for key := range s.members {
		switch string(key) {
		case "index":
			index = -1
			s.count(&index)
		case "embedding", "relevance_score", "score", "logit":
			valid = l.valid(s) || valid
		case "meta_info":
			tokens := 0
			(&jsonScanner{in: member(s, "prompt_tokens")}).count(&tokens)
			l.tokens += tokens
		default:
			s.skip()
		}
	}
	return index, valid
}

func isNumber(s *jsonScanner) bool {
	raw := s.skip()
	return !s.bad && (isDigit(raw[0]) || raw[0] == '-')
}
