package trace

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// MooncakeBlockSize is the tokens for each block id in a Mooncake trace.
const MooncakeBlockSize = 512

// arrivals gathers a Mooncake file's rows into sessions.
type arrivals struct {
	list     []Arrival
	sessions map[string]int // index in list
	timed    bool
}

func (a *arrivals) add(o object) {
	row := readRow(o)
	if o.has("session_id") {
		id := o.name("session_id")
		if i, ok := a.sessions[id]; ok {
			a.list[i] = append(a.list[i], row)
			return
		}
		a.sessions[id] = len(a.list)
	}
	if len(a.list) == 0 {
		a.timed = o.has("timestamp")
	}
	if o.has("timestamp") != a.timed {
		o.fail("timestamp", "give one in every session's first row, or in none")
	}
	a.list = append(a.list, Arrival{row})
}

func (a *arrivals) inTimeOrder() []Arrival {
	slices.SortStableFunc(a.list, func(x, y Arrival) int { return cmp.Compare(x[0].Start, y[0].Start) })
	return a.list
}

func readRow(o object) *Row {
	row := new(Row)
	if o.has("timestamp") {
		row.Start = o.instant("timestamp", time.Millisecond)
	}
	if o.has("delay") {
		row.Delay = o.instant("delay", time.Millisecond)
	}
	switch {
	case o.has("text_input"):
		row.Text = o.text("text_input")
		o.want("text_input", row.Text != "", "some text")
		o.alone("text_input", "messages", "input_length", "hash_ids")
	case o.has("messages"):
		row.Messages = o.rawArray("messages")
		if o.has("tools") {
			row.Tools = o.rawArray("tools")
		}
		o.alone("messages", "input_length", "hash_ids")
	default:
		row.In, row.Blocks = max(o.count("input_length", 0), 1), o.blocks()
		if most := ceilDiv(row.In, MooncakeBlockSize); row.Blocks.Len() > most {
			o.fail("hash_ids", "%d ids, but %d tokens fill only %d blocks of %d", row.Blocks.Len(), row.In, most, MooncakeBlockSize)
		}
	}
	if row.In > 0 || o.has("output_length") {
		row.Out = max(o.count("output_length", 0), 1)
	}
	return row
}

// alone fails if any of the others is given beside key.
func (o object) alone(key string, others ...string) {
	for _, other := range others {
		if o.has(other) {
			o.fail(other, "cannot be given with %s", key)
		}
	}
}

func (o object) rawArray(key string) json.RawMessage {
	raw := o.want(key, o.fields[key].IsArray(), "an array").Get("@ugly").Raw
	o.doc.noteText(raw)
	return json.RawMessage(raw)
}
