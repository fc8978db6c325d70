package trace

import (
	"cmp"
	"fmt"
	"sync"
	"time"
)

// A Log is a production log, sorted into sessions. Memory does not grow with its length.
type Log struct {
	rows    *spool               // of the sessions that have several, each together
	classOf func(key uint32) int // its place in Corpus.Classes

	mu    sync.Mutex
	heads cursor // an entry for each session, in time order
}

// Len implements [Sessions].
func (l *Log) Len() int { return l.heads.end }

func (l *Log) head(i int) (entry, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heads.at(i), l.heads.err
}

// Head implements [Sessions].
func (l *Log) Head(i int) (start time.Duration, class int) {
	head, _ := l.head(i) // Rows reports it
	return head.at, l.classOf(head.class)
}

// Rows implements [Sessions].
func (l *Log) Rows(i int) (Arrival, error) {
	head, err := l.head(i)
	if err != nil || head.turns == 0 {
		return Arrival{head.row()}, err
	}
	rows := cursor{spool: l.rows, end: int(head.key) + int(head.turns)}
	session := make(Arrival, head.turns)
	for turn := range session {
		session[turn] = rows.at(int(head.key) + turn).row()
	}
	session.markExtending()
	return session, rows.err
}

func (e entry) row() *Row {
	return &Row{Request: Request{Start: e.at, End: e.at + time.Duration(e.took)*time.Millisecond, In: int(e.in), Out: int(e.out)}}
}

// markExtending takes a prompt that is longer than the one before it to start with that one,
// where no block ids tell.
func (a Arrival) markExtending() {
	for i, row := range a[1:] {
		row.Extends = row.Blocks.Len() == 0 && row.In > a[i].In
	}
}

// Within returns the log without the sessions that need more tokens, in and out.
func (l *Log) Within(context int) (*Log, error) {
	all, kept := cursor{spool: l.heads.spool, end: l.Len()}, new(spool)
	for i := range all.end {
		if head := all.at(i); int(head.in+head.out) <= context {
			kept.add(head)
		}
	}
	return &Log{rows: l.rows, classOf: l.classOf, heads: cursor{spool: kept, end: kept.len()}}, cmp.Or(all.err, kept.done())
}

// groupSessions puts each session's rows together, and adds an entry for it to heads.
func groupSessions(named, heads *spool) (rows *spool, err error) {
	rows = new(spool)
	var session []entry
	flush := func() {
		if len(session) == 1 {
			session[0].key = 0
			heads.add(session[0])
		} else if len(session) > 1 {
			head := entry{at: session[0].at, key: uint64(rows.len()), class: session[0].class, turns: uint32(len(session))}
			for _, row := range session {
				rows.add(row)
				head.in = max(head.in, row.in+row.out)
			}
			heads.add(head)
		}
		session = session[:0]
	}
	failed := named.merge(func(row entry) {
		if len(session) > 0 && session[0].key != row.key {
			flush()
		}
		if len(session) == maxTurns {
			err = fmt.Errorf("a session has more requests than the limit of %d: name another session column, or none, with Source.Columns", maxTurns)
			return
		}
		session = append(session, row)
	})
	flush()
	return rows, cmp.Or(failed, err, rows.done())
}

// inTimeOrder sorts sessions. If times are whole seconds, those of one second are spread over it:
// they did not come at once.
func inTimeOrder(heads *spool, wholeSeconds bool) (*spool, error) {
	sorted := new(spool)
	if err := cmp.Or(heads.merge(sorted.add), sorted.done()); err != nil || !wholeSeconds {
		return sorted, err
	}
	ahead, behind, spread := cursor{spool: sorted, end: sorted.len()}, cursor{spool: sorted, end: sorted.len()}, new(spool)
	for first, end := 0, 0; first < sorted.len(); first = end {
		second := behind.at(first).at
		for end++; end < sorted.len() && ahead.at(end).at == second; {
			end++
		}
		for i := first; i < end; i++ {
			head := behind.at(i)
			head.at += time.Second * time.Duration(i-first) / time.Duration(end-first)
			spread.add(head)
		}
	}
	return spread, cmp.Or(ahead.err, behind.err, spread.done())
}
