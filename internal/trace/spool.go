package trace

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"
)

const (
	entrySize = 36
	pageSize  = 512     // entries that are read at once
	runSize   = 1 << 17 // entries that are held, and sorted, in memory
)

// An entry is a row of a log, or stands for a session of several.
type entry struct {
	at      time.Duration
	key     uint64 // a row's session, or where a session's rows start
	in, out uint32 // a session's in is its peak context
	class   uint32
	took    uint32 // milliseconds
	turns   uint32 // zero in a row
}

// byTime orders entries by all that they hold, so that the order of a file's rows has no effect.
func byTime(a, b entry) int {
	if a.at != b.at {
		return cmp.Compare(a.at, b.at)
	}
	return cmp.Or(cmp.Compare(a.in, b.in), cmp.Compare(a.out, b.out), cmp.Compare(a.class, b.class),
		cmp.Compare(a.key, b.key), cmp.Compare(a.took, b.took))
}

func bySession(a, b entry) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	return byTime(a, b)
}

// A spool is a list of entries that moves to a temporary file as it grows. With an order,
// each run of it is sorted. Once written, it may be read concurrently.
type spool struct {
	order   func(a, b entry) int
	file    *os.File
	written int
	tail    []entry
	err     error

	writing chan error // of the run in spare, which is sorted and written while tail fills
	spare   []entry
}

func (s *spool) len() int { return s.written + len(s.tail) }

func (s *spool) add(e entry) {
	s.tail = append(s.tail, e)
	if len(s.tail) == runSize {
		s.wait()
		run, writing := s.tail, make(chan error, 1)
		s.tail, s.spare, s.writing, s.written = s.spare[:0], run, writing, s.written+runSize
		go func() { writing <- s.writeRun(run) }()
	}
}

func (s *spool) wait() {
	if s.writing != nil {
		s.err, s.writing = cmp.Or(s.err, <-s.writing), nil
	}
}

func (s *spool) writeRun(run []entry) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "loadgen-log-"); err != nil {
			return fmt.Errorf("a long log is sorted in the temporary folder: %w", err)
		}
		if os.Remove(s.file.Name()) != nil { // Windows keeps a file that is open
			runtime.AddCleanup(s, func(file *os.File) { _, _ = file.Close(), os.Remove(file.Name()) }, s.file)
		}
	}
	if s.order != nil {
		slices.SortFunc(run, s.order)
	}
	out, le := bufio.NewWriterSize(s.file, 4*pageSize*entrySize), binary.LittleEndian
	for _, e := range run {
		b := le.AppendUint64(le.AppendUint64(out.AvailableBuffer(), uint64(e.at)), e.key)
		for _, n := range [...]uint32{e.in, e.out, e.class, e.took, e.turns} {
			b = le.AppendUint32(b, n)
		}
		_, _ = out.Write(b) // Flush reports a failure
	}
	return out.Flush()
}

// done ends the writing, and frees what it needed.
func (s *spool) done() error {
	s.wait()
	s.tail, s.spare = slices.Clone(s.tail), nil
	return s.err
}

// merge ends the writing, and visits all entries in order.
func (s *spool) merge(visit func(entry)) error {
	if err := s.done(); err != nil {
		return err
	}
	slices.SortFunc(s.tail, s.order)
	type run struct {
		cursor
		next int
		head entry
	}
	var runs []*run
	for start := 0; start < s.len(); start += runSize {
		r := &run{cursor: cursor{spool: s, end: min(start+runSize, s.len())}, next: start}
		r.head, runs = r.at(start), append(runs, r)
	}
	order := func(a, b *run) int { return s.order(a.head, b.head) }
	for slices.SortFunc(runs, order); len(runs) > 0; {
		r := runs[0]
		if r.err != nil {
			return r.err
		}
		visit(r.head)
		r.next++
		if r.next == r.end {
			runs = runs[1:]
			continue
		}
		r.head = r.at(r.next)
		if len(runs) > 1 && order(r, runs[1]) > 0 {
			place, _ := slices.BinarySearchFunc(runs[1:], r, order)
			copy(runs, runs[1:place+1])
			runs[place] = r
		}
	}
	return nil
}

// A cursor reads the entries of a spool before end, a page at a time.
type cursor struct {
	spool      *spool
	first, end int
	page       []byte
	err        error
}

func (c *cursor) at(i int) entry {
	s := c.spool
	if i >= s.written {
		return s.tail[i-s.written]
	}
	if i < c.first || i >= c.first+len(c.page)/entrySize {
		size := min(pageSize, c.end-i, s.written-i) * entrySize
		c.first, c.page = i, slices.Grow(c.page[:0], size)[:size]
		_, err := s.file.ReadAt(c.page, int64(i)*entrySize)
		c.err = cmp.Or(c.err, err)
	}
	b, le := c.page[(i-c.first)*entrySize:], binary.LittleEndian
	return entry{
		at: time.Duration(le.Uint64(b)), key: le.Uint64(b[8:]), in: le.Uint32(b[16:]), out: le.Uint32(b[20:]),
		class: le.Uint32(b[24:]), took: le.Uint32(b[28:]), turns: le.Uint32(b[32:]),
	}
}
