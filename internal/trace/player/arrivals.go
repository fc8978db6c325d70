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

// planArrivals makes each session one of a Mooncake trace's, started at its timestamp.
func (r *replay) planArrivals(plan *loadgen.Plan) error {
	arrivals, err := choose(r, r.Corpus.Arrivals)
	if err != nil {
		return err
	}
	plan.Sessions = len(arrivals)
	if r.Corpus.Timed {
		plan.Arrival = func(index int) time.Duration { return r.scale(arrivals[index][0].Start - arrivals[0][0].Start) }
	}
	w := r.newWriter("", trace.MooncakeBlockSize)
	w.salt = splitmix.MixText(0, r.setup.Salt)
	hits := idealHits(arrivals)
	plan.Script = func(ctx context.Context, s *loadgen.Session) error {
		r.tally.countPlay()
		return r.playRows(ctx, s, arrivals[s.Index()], w, hits)
	}
	return nil
}

// idealHits returns how many leading blocks of each row an earlier row had too.
func idealHits(arrivals []trace.Arrival) map[*trace.Row]int {
	var rows []*trace.Row
	sent := map[*trace.Row]time.Duration{}
	for _, session := range arrivals {
		var at time.Duration
		for _, row := range session {
			at = max(at+row.Delay, row.Start)
			rows, sent[row] = append(rows, row), at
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
	for i, row := range rows {
		if i > 0 && !pause(s, max(r.scale(row.Delay), r.scale(row.Start-rows[0].Start)-time.Since(began))) {
			return nil
		}
		req := loadgen.Request{InputTokens: row.In, OutputTokens: row.Out, CachedTokens: min(hits[row]*w.blockSize, row.In)}
		switch {
		case row.Messages != nil:
			req.RawPrompt = loadgen.Text{`"messages":`, string(row.Messages)}
			if row.Tools != nil {
				req.RawPrompt = append(req.RawPrompt, `,"tools":`, string(row.Tools))
			}
		case row.Text != "":
			req.Prompt = loadgen.Text{row.Text}
		default:
			req.Prompt, _ = w.text(&row.Request, fmt.Sprint(name, ":", i))
		}
		r.Affinity.mark(&req, uuid(r.setup.Salt, name), "", i == len(rows)-1)
		record, err := s.Do(ctx, req)
		r.tally.add(record, &req, hits[row], row.Blocks.Len())
		if err != nil || record.Error == loadgen.KindContextOverflow {
			return err
		}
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
