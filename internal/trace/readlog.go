package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/goloadgen/go-loadgen/internal/random/splitmix"
	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/internal/text/table"
)

const (
	maxRows  = 200_000_000
	maxTurns = 100_000
	maxSpan  = 20 * 365 * 24 * time.Hour
)

// A logReader gathers the rows of one or more logs.
type logReader struct {
	Format
	heads, named spool // rows without a session, and with one
	classes      classCounts
	unsent       map[string]bool
	skipped      int
	firstSkipped int // its line
	digest       uint64

	first, last time.Duration
	fractions   bool // some time is no whole second
	assumed     bool // that numbers are seconds
}

func newLogReader(format Format) *logReader {
	return &logReader{
		Format: format, heads: spool{order: byTime}, named: spool{order: bySession},
		classes: classCounts{}, unsent: map[string]bool{}, first: math.MaxInt64,
	}
}

func (l *logReader) len() int { return l.heads.len() + l.named.len() }

func (l *logReader) read(ctx context.Context, text io.Reader) error {
	rows, err := table.NewReader(text, l.Columns.wanted()...)
	if errors.Is(err, table.ErrNoColumn) {
		return fmt.Errorf("%w; name the time, input and output columns with Source.Columns", err)
	} else if err != nil {
		return err
	}
	for count := 0; rows.Next(); count++ {
		l.add(rows)
		if count%pageSize == 0 {
			if err := cmp.Or(context.Cause(ctx), l.heads.err, l.named.err); err != nil {
				return err
			}
		}
		if l.len() > maxRows {
			return fmt.Errorf("more rows than the limit of %s", display.Count(maxRows))
		}
	}
	return rows.Err()
}

func (l *logReader) add(row *table.Reader) {
	var e entry
	if !isBlank(row.Text(inputColumn)) && !isBlank(row.Text(outputColumn)) {
		e.in, e.out = uint32(max(wholePrompt(row), 1)), uint32(row.Count(outputColumn, maxTokens))
	}
	if !isBlank(row.Text(requestsColumn)) && row.Number(requestsColumn) > 1 {
		row.Fail(requestsColumn, "requests share this row, so its lengths are totals: give a log with a row for each request")
	}
	if e.out == 0 || strings.EqualFold(row.Text(cacheHitColumn), "true") {
		l.skipped, l.firstSkipped = l.skipped+1, cmp.Or(l.firstSkipped, row.Line())
		return
	}
	e.at, e.class = l.instant(row, timeColumn), l.classes.add(row.Text(classColumn))
	l.first, l.last, l.fractions = min(l.first, e.at), max(l.last, e.at), l.fractions || e.at%time.Second != 0
	for column := cacheReadColumn; column < len(usualNames); column++ {
		if cell := row.Text(column); cell != "" && strings.Trim(cell, "0.[]") != "" {
			l.unsent[row.Name(column)] = true
		}
	}
	if session := row.Text(sessionColumn); isBlank(session) {
		l.heads.add(e)
	} else {
		e.key, e.took = splitmix.MixText(0, session), uint32(min(max(l.latency(row, e.at), 0), 24*time.Hour).Milliseconds())
		l.named.add(e)
	}
	l.digest += splitmix.Mix(splitmix.Mix(splitmix.Mix(e.key, uint64(e.at)), uint64(e.in)<<32|uint64(e.out)), uint64(e.class))
}

func wholePrompt(row *table.Reader) int {
	tokens := row.Count(inputColumn, maxTokens)
	for _, column := range []int{cacheWriteColumn, cacheReadColumn} {
		if !isBlank(row.Text(column)) && anthropicInput.MatchString(row.Name(inputColumn)) {
			tokens += row.Count(column, maxTokens-tokens)
		}
	}
	return tokens
}

// isBlank reports whether a cell is one of the ways in which exports write that there is no value.
func isBlank(cell string) bool {
	return cell == "" || len(cell) <= 4 && !unicode.IsDigit(rune(cell[0])) &&
		slices.Contains([]string{"null", "none", "nan", "n/a", "-", `\n`}, strings.ToLower(cell))
}

func (l *logReader) latency(row *table.Reader, start time.Duration) time.Duration {
	switch {
	case !isBlank(row.Text(endColumn)):
		return l.instant(row, endColumn) - start
	case !isBlank(row.Text(elapsedColumn)):
		return time.Duration(min(row.Number(elapsedColumn), 1e6) * float64(time.Second))
	}
	return 0
}

func (l *logReader) instant(row *table.Reader, column int) time.Duration {
	var ns float64
	if row.IsDate(column) {
		t := row.Time(column, time.UTC)
		if t.Unix() >= 0 && t.Unix() < int64(maxTime/time.Second) {
			return time.Duration(t.UnixNano())
		}
		ns = -1
	} else {
		number := row.Number(column)
		if cell := row.Text(column); len(cell) <= len("1.70016E+12") && strings.Contains(cell, "E+") && table.UnixUnit(number) != 0 {
			row.Fail(column, "is a time that a spreadsheet has rounded: save the column as whole numbers")
			return 0
		}
		if l.TimeUnit == 0 {
			l.TimeUnit = cmp.Or(unitInName(row.Name(column)), table.UnixUnit(number))
			l.assumed = l.TimeUnit == 0 && !strings.EqualFold(strings.ReplaceAll(row.Name(inputColumn), "_", " "), burstGPTInput)
			l.TimeUnit = cmp.Or(l.TimeUnit, time.Second)
		}
		ns = number * float64(l.TimeUnit)
	}
	if ns < 0 || ns > float64(maxTime) {
		row.Fail(column, "is no time from 1970 to 2065: if it is a number, give its unit with Source.TimeUnit")
		return 0
	}
	return time.Duration(ns).Round(time.Microsecond) // a float's last digits are noise
}

// finish sorts the rows into a corpus's log.
func (l *logReader) finish(c *Corpus) error {
	c.Requests, c.Span, c.Timed, c.Digest = l.len(), l.last-l.first, true, fmt.Sprintf("%016x", l.digest)
	switch {
	case c.Requests == 0:
		return fmt.Errorf("holds no requests%s", display.OnlyIf(l.skipped > 0, " that have both an input and an output length"))
	case c.Span > maxSpan:
		return errors.New("its times span over 20 years: look for a stray one, such as 0, or one in another unit")
	case l.assumed && c.Span > 0 && (!l.fractions || c.Span < time.Duration(c.Requests)*time.Millisecond/10):
		return errors.New("its times are bare numbers that do not show their unit: save a spreadsheet's days as dates, or else give it with Source.TimeUnit")
	case l.assumed && c.Span > 0:
		c.warn("time_unit_assumed", "the log's times are taken for seconds: give their unit with Source.TimeUnit")
	}
	if l.skipped > 0 {
		c.warn("rows_skipped", "left out %s, the first on line %d, with an empty length, no output or a cached reply",
			display.Plural(l.skipped, "row"), l.firstSkipped)
	}
	c.warnUnsent(l.unsent)
	rows, err := groupSessions(&l.named, &l.heads)
	if err != nil {
		return err
	}
	heads, err := inTimeOrder(&l.heads, !l.fractions)
	c.Log = &Log{rows: rows, heads: cursor{spool: heads, end: heads.len()}}
	c.Classes, c.Log.classOf = l.classes.rank()
	return err
}
