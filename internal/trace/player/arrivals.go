package player

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/trace"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// planArrivals makes each session one of a Mooncake trace's or a log's, started at its timestamp.
func (r *replay) planArrivals(plan *loadgen.Plan) error {
	sessions, err := r.chooseSessions()
	if err != nil {
		return err
	}
	origin, _ := sessions.Head(0)
	plan.Sessions = r.kept
	if r.Corpus.Timed {
		plan.Arrival = func(index int) time.Duration {
			start, _ := sessions.Head(index)
			return r.scale(start - origin)
		}
	}
	if len(r.Corpus.Classes) > 1 {
		for _, name := range r.Corpus.Classes {
			plan.Classes = append(plan.Classes, loadgen.Class{Name: name})
		}
		plan.ClassOf = func(index int, _ bool) int {
			_, class := sessions.Head(index)
			return class
		}
	}
	plan.Extent = func(count int, duration time.Duration) (int, time.Duration) {
		return r.extent(sessions, count, duration)
	}
	w := r.newWriter("", r.Corpus.BlockSize)
	w.salt = splitmix.MixText(0, r.setup.Salt)
	arrivals, _ := sessions.(trace.Arrivals) // a log has no blocks
	hits := idealHits(arrivals)
	plan.Script = func(ctx context.Context, s *loadgen.Session) error {
		rows, err := sessions.Rows(s.Index())
		if err != nil {
			return err
		}
		r.tally.countPlay()
		return r.playRows(ctx, s, rows, w, hits)
	}
	return nil
}

func (r *replay) chooseSessions() (trace.Sessions, error) {
	log := r.Corpus.Log
	if log == nil {
		kept, err := choose(r, r.Corpus.Arrivals)
		return trace.Arrivals(kept), err
	}
	var err error
	if r.MaxContext > 0 {
		log, err = log.Within(r.MaxContext)
	}
	r.kept, r.dropped = log.Len(), r.Corpus.Log.Len()-log.Len()
	if err == nil && r.kept == 0 {
		err = fmt.Errorf("a context length of %d drops all %d sessions of the log", r.MaxContext, r.dropped)
	}
	return log, err
}

// extent returns the requests that this shard has in the first count sessions, and when the last
// is due. A duration other than zero cuts them short.
func (r *replay) extent(sessions trace.Sessions, count int, duration time.Duration) (requests int, last time.Duration) {
	shard := r.setup.Shard
	if r.Corpus.Log != nil && count == r.Corpus.Log.Len() && shard.Count <= 1 && (duration == 0 || duration > r.scale(r.Corpus.Span)) {
		return r.Corpus.Requests, r.scale(r.Corpus.Span)
	}
	origin, _ := sessions.Head(0)
	for i := shard.Index; i < count; i += max(shard.Count, 1) {
		rows, _ := sessions.Rows(i) // the script reports a failure
		var at time.Duration
		for turn, row := range rows {
			if turn > 0 {
				at += r.scale(row.Delay)
			}
			at = max(at, r.scale(row.Start-origin))
			if duration == 0 || at < duration {
				requests, last = requests+1, max(last, at)
			} else if turn == 0 {
				return requests, last
			}
		}
	}
	return requests, last
}

// idealHits returns how many leading blocks of each row an earlier row had too.
func idealHits(arrivals []trace.Arrival) map[*trace.Row]int {
	var rows []*trace.Row
	sent := map[*trace.Row]time.Duration{}
	for _, session := range arrivals {
		var at time.Duration
		for _, row := range session {
			at = max(at+row.Delay, row.Start)
			if !row.Adds {
				rows, sent[row] = append(rows, row), at
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b *trace.Row) int { return cmp.Compare(sent[a], sent[b]) })
	var cache trace.Cache[struct{}]
	hits := map[*trace.Row]int{}
	for _, row := range rows {
		hits[row], _ = cache.Lookup(row.Blocks)
		cache.Add(row.Blocks, struct{}{})
	}
	return hits
}

// playRows sends a session's rows in turn. A later row waits for its delay and for its timestamp.
func (r *replay) playRows(ctx context.Context, s *loadgen.Session, rows trace.Arrival, w writer, hits map[*trace.Row]int) error {
	began, name := time.Now(), strconv.Itoa(s.Index())
	var previous loadgen.Request
	var filler string
	var counted int // by the server, in the previous prompt
	for i, row := range rows {
		early := r.scale(row.Start-rows[0].Start) - time.Since(began)
		if i > 0 && !pause(s, max(r.scale(row.Delay), early)) {
			return nil
		}
		if row.Start > rows[0].Start && early < -lateTurn {
			r.tally.lateTurns.Add(1)
		}
		req := loadgen.Request{InputTokens: row.In, OutputTokens: row.Out, CachedTokens: min(hits[row]*w.blockSize, row.In)}
		if r.Corpus.Requests > r.Corpus.Sessions().Len() {
			req.Turn = i + 1
		}
		if row.Extends {
			req.CachedTokens = previous.InputTokens
		} else {
			filler = fmt.Sprint(name, ":", i)
		}
		switch {
		case row.Messages != nil:
			req.RawPrompt = loadgen.Text{`"messages":`, string(row.Messages)}
			if row.Tools != nil {
				req.RawPrompt = append(req.RawPrompt, `,"tools":`, string(row.Tools))
			}
		case row.Text != "":
			req.Prompt = loadgen.Text{row.Text}
		default:
			req.Prompt, _ = w.text(&row.Request, filler)
		}
		if row.Adds {
			w.continueFrom(&previous, &req, filler)
			req.CachedTokens = cmp.Or(previous.InputTokens, counted)
		}
		r.Affinity.mark(&req, uuid(r.setup.Salt, name), "", i == len(rows)-1)
		record, err := s.Do(ctx, req)
		r.tally.add(record, &req, hits[row], row.Blocks.Len())
		if err != nil || record.Error == loadgen.KindContextOverflow {
			return err
		}
		previous, counted = req, record.InputTokens
	}
	return nil
}

// pause reports whether the run is still going after so long.
func pause(s *loadgen.Session, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.Stopping():
		return false
	}
}
