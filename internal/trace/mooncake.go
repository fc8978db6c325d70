package trace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/table"
)

// Tokens for each block id.
const (
	MooncakeBlockSize = 512
	bailianBlockSize  = 16
)

// rowFields are replayed, or say nothing of the work. So are those that end in "_id".
var rowFields = []string{
	"timestamp", "delay", "input_length", "output_length", "hash_ids", "text_input", "messages", "context_mode",
	"block_size", "id", "turn", "type", "metadata",
}

// arrivals gathers the rows of a Mooncake file, or of Bailian's variant of it, into sessions.
type arrivals struct {
	Format
	list     Arrivals
	sessions map[string]int // index in list
	links    []linkedRow    // Bailian's rows
	timed    bool
	assumed  bool   // that times are milliseconds
	fraction bool   // some timestamp has one
	mode     string // aiperf's context_mode
	blocks   blockFit
	classes  classCounts
	unsent   map[string]bool
}

// A linkedRow names the request before it in its conversation.
type linkedRow struct {
	*Row
	id, parent string
	turn       int64
	class      uint32
}

func (a *arrivals) add(o object) {
	stamp, bailian := o.fields["timestamp"].Num, o.has("chat_id") && o.fields["parent_chat_id"].Exists()
	if a.sessions == nil {
		a.sessions, a.classes, a.unsent = map[string]int{}, classCounts{}, map[string]bool{}
		a.timed, a.TimeUnit = o.has("timestamp"), cmp.Or(a.TimeUnit, table.UnixUnit(stamp))
		if bailian {
			a.TimeUnit = cmp.Or(a.TimeUnit, time.Second)
		}
		a.assumed, a.TimeUnit = a.TimeUnit == 0, cmp.Or(a.TimeUnit, time.Millisecond)
	}
	if o.has("block_size") && a.BlockSize == 0 {
		a.BlockSize = o.count("block_size", 1)
	}
	row := readRow(o, a.TimeUnit)
	a.blocks.add(&row.Request)
	a.fraction = a.fraction || stamp != math.Trunc(stamp)
	a.mode = cmp.Or(a.mode, o.fields["context_mode"].Str)
	for key := range o.fields {
		known := slices.Contains(rowFields, key) || strings.HasSuffix(key, "_id") || key == "tools" && row.Tools != nil
		if o.has(key) && !known && len(a.unsent) < 100 {
			a.unsent[strings.Clone(key)] = true
		}
	}
	if o.has("session_id") && !bailian {
		id := o.name("session_id")
		if i, ok := a.sessions[id]; ok {
			a.list[i] = append(a.list[i], row)
			return
		}
		a.sessions[id] = len(a.list)
	}
	if o.has("timestamp") != a.timed {
		o.fail("timestamp", "give one in every session's first row, or in none")
	}
	if !bailian {
		a.list = append(a.list, Arrival{row})
		return
	}
	parent, kind := o.fields["parent_chat_id"].String(), o.fields["type"].Str
	o.doc.noteText(parent + "/" + kind)
	a.links = append(a.links, linkedRow{row, o.name("chat_id"), strings.Clone(parent), o.fields["turn"].Int(), a.classes.add(kind)})
}

// joinLinks makes sessions of Bailian's rows. One whose parent is not in the file starts its own.
func (a *arrivals) joinLinks(c *Corpus) {
	slices.SortFunc(a.links, func(x, y linkedRow) int {
		return cmp.Or(cmp.Compare(x.Start, y.Start), cmp.Compare(x.turn, y.turn), cmp.Compare(x.id, y.id))
	})
	names, classOf := a.classes.rank()
	c.Classes = names
	sessions := map[string]int{}
	for _, link := range a.links {
		i, known := sessions[link.parent]
		if !known {
			i, a.list = len(a.list), append(a.list, nil)
		}
		link.Row.class = classOf(link.class)
		sessions[link.id], a.list[i] = i, append(a.list[i], link.Row)
		a.list[i][max(len(a.list[i])-2, 0):].markExtending()
	}
}

// markHistory says how later rows of a session follow the earlier. As for aiperf they add to the
// conversation, unless the file shows that each holds all of it.
func (a *arrivals) markHistory(c *Corpus) {
	var later, sharing, growing int
	for _, session := range a.list {
		session.markExtending()
		for i, row := range session[1:] {
			later++
			if row.Extends {
				growing++
			} else if row.Blocks.common(session[i].Blocks) > 0 {
				sharing++
			}
		}
	}
	whole := strings.HasPrefix(a.mode, "message_array") || a.mode == "" && (sharing > 0 || growing == later)
	if a.mode == "" && later > 0 && growing == later {
		c.warn("history_assumed", `rows grow within each session, so each is taken for a whole prompt: if they hold only what is new, give them "context_mode": "deltas_without_responses"`)
	}
	for _, session := range a.list {
		for i, row := range session[1:] {
			row.Adds = !whole && row.Messages == nil && session[i].Messages == nil
			row.Extends = row.Extends && whole && session[i].In > 0
		}
	}
}

// finish puts the sessions in a corpus, once it is known what their rows' units are.
func (a *arrivals) finish(c *Corpus) error {
	a.markHistory(c)
	usual := MooncakeBlockSize
	if len(a.links) > 0 {
		usual = bailianBlockSize
		a.joinLinks(c)
	}
	slices.SortStableFunc(a.list, func(x, y Arrival) int { return cmp.Compare(x[0].Start, y[0].Start) })
	c.Arrivals, c.Timed, c.BlockSize = a.list, a.timed, cmp.Or(a.BlockSize, a.blocks.size(usual))
	for _, session := range a.list {
		c.Requests += len(session)
		if session.PeakContext() > 2*maxTokens {
			return fmt.Errorf("a session's rows add up to more than the limit of %d tokens", 2*maxTokens)
		}
		c.Span = max(c.Span, session[len(session)-1].Start-a.list[0][0].Start)
	}
	if c.BlockSize != MooncakeBlockSize {
		c.Digest = fmt.Sprintf("%016x", splitmix.MixText(uint64(c.BlockSize), c.Digest))
	}
	c.warnUnsent(a.unsent)
	if a.assumed && c.Span > 0 && c.Requests > 1 {
		switch gap := c.Span / time.Duration(c.Requests-1); {
		case a.fraction && gap < 10*time.Millisecond:
			return errors.New("its timestamps look like seconds, where Mooncake's are milliseconds: give their unit with Source.TimeUnit")
		case gap <= 2*time.Millisecond:
			c.warn("time_unit_assumed", "timestamps are taken for milliseconds, which puts requests %v apart: give their unit with Source.TimeUnit", gap)
		}
	}
	return a.blocks.check(c, c.BlockSize)
}

func readRow(o object, unit time.Duration) *Row {
	row := new(Row)
	if o.has("timestamp") {
		row.Start = o.instant("timestamp", unit)
	}
	if o.has("delay") {
		row.Delay = o.instant("delay", time.Millisecond)
	}
	switch {
	case o.has("text_input"):
		row.Text = o.text("text_input")
		o.want("text_input", row.Text != "", "some text")
		o.refuseBeside("text_input", "messages", "input_length", "hash_ids")
	case o.has("messages"):
		row.Messages = o.rawArray("messages")
		if o.has("tools") {
			row.Tools = o.rawArray("tools")
		}
		o.refuseBeside("messages", "input_length", "hash_ids")
	default:
		row.In, row.Blocks = max(o.count("input_length", 0), 1), o.blocks()
		if row.Blocks.Len() > row.In {
			o.fail("hash_ids", "%d ids for only %d tokens", row.Blocks.Len(), row.In)
		}
	}
	if row.In > 0 || o.has("output_length") {
		row.Out = max(o.count("output_length", 0), 1)
	}
	return row
}

// refuseBeside fails if any of the others is given beside key.
func (o object) refuseBeside(key string, others ...string) {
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
