package trace

import (
	"slices"
	"time"
)

// timeTolerance is how far apart two recorded times may be and still count as equal.
const timeTolerance = time.Microsecond

func readWeka(o object, blockSize int) *Trace {
	t := &Trace{ID: o.name("id"), BlockSize: blockSize}
	if blockSize == 0 {
		t.BlockSize = o.count("block_size", 1)
	} else {
		o.doc.note(uint64(blockSize))
	}
	if o.has("hash_id_scope") && o.text("hash_id_scope") != "local" {
		o.want("hash_id_scope", false, `"local" (ids that traces share are not supported)`)
	}
	t.Main.SystemTokens = systemTokens(o)
	agents := map[string]bool{}
	o.each("requests", func(position int, item object) {
		if item.fields["type"].Str != "subagent" {
			t.Main.Requests = append(t.Main.Requests, readRequest(item, position, t.BlockSize, `"n", "s" or "subagent"`))
			return
		}
		agent := readSubagent(item, position, t.BlockSize)
		if agents[agent.ID] {
			item.fail("agent_id", "%.40q is used twice in this trace", agent.ID)
		}
		agents[agent.ID] = true
		if len(agent.Requests) > 0 {
			t.Subagents = append(t.Subagents, agent)
		}
	})
	return t
}

func systemTokens(o object) int {
	total := 0
	for _, key := range []string{"tool_tokens", "system_tokens"} {
		if o.has(key) {
			total += o.count(key, 0)
		}
	}
	return total
}

func readRequest(o object, position, blockSize int, types string) *Request {
	kind := o.fields["type"].Str
	o.want("type", kind == "n" || kind == "s", types)
	r := &Request{Position: position, Start: o.instant("t", time.Second), In: max(o.count("in", 0), 1), Out: max(o.count("out", 0), 1)}
	r.End = r.Start
	if o.has("api_time") {
		r.End += o.span("api_time", time.Second)
	}
	if o.has("model") {
		r.Model = o.text("model")
	}
	ids, blocks := o.blocks(), ceilDiv(r.In, blockSize)
	if ids.Len() > 0 {
		o.doc.ids += ids.Len()
		o.doc.blocks += blocks
		o.doc.wholeBlocks += r.In / blockSize
	}
	r.Blocks = ids.prefix(blocks)
	return r
}

func readSubagent(o object, position, blockSize int) Agent {
	a := Agent{ID: o.name("agent_id"), Position: position, Start: o.instant("t", time.Second), SystemTokens: systemTokens(o)}
	o.each("requests", func(position int, item object) {
		a.Requests = append(a.Requests, readRequest(item, position, blockSize, `"n" or "s" (sub-agents do not nest)`))
	})
	// Some corpora count a sub-agent's times from its own start. That is decided for all
	// its requests at once, because a long sub-agent's later times can pass its start.
	relative := slices.ContainsFunc(a.Requests, func(r *Request) bool { return r.Start+timeTolerance < a.Start })
	for _, r := range a.Requests {
		if relative {
			r.Start, r.End = r.Start+a.Start, r.End+a.Start
		}
		a.End = max(a.End, r.End)
	}
	if o.has("duration_ms") {
		a.End = a.Start + o.span("duration_ms", time.Millisecond)
	}
	return a
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
