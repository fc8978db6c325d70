// Package table streams the rows of CSV and JSON Lines by column name, as people save them.
// Separators, titles, letter case and the spelling of numbers and dates make no difference.
// Where a cell has two readings, it is an error.
package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

const (
	headSize   = 256 << 10 // holds the header
	sampleRows = 1000      // show how a column spells its numbers and dates
	maxRow     = 32 << 20
)

// ErrNoColumn is in the error for a table that lacks a required column.
var ErrNoColumn = errors.New("no column")

// A Column is one that the caller wants. Methods of [Reader] take its place in the list.
type Column struct {
	// Names are what it may be called, the best first. Letter case, spaces, underscores, hyphens
	// and a unit in brackets are ignored. In JSON, "usage.total" is a key inside another.
	Names    []string
	Optional bool
	Unit     string // may follow a number, as "W" does
}

// A Reader is at one row of a table. The first fault ends it and is kept for Err, so its
// methods return no errors.
type Reader struct {
	columns []column
	read    func(*row) error // fills in the next row, or returns io.EOF
	sample  []row
	next    int // in sample
	row     row
	err     error

	separator rune // zero for JSON
}

type column struct {
	Column
	name string // as the file has it; empty if it does not
	spelling
}

type row struct {
	line  int
	cells []string // as the columns
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{`)
	ignored   = regexp.MustCompile(`\(.*\)|\[.*\]|[\s\p{Z}_#-]`)
)

// IsJSON reports whether a text starts with an object, or a list of them.
func IsJSON(head []byte) bool { return jsonStart.Match(head) }

// NewReader finds the columns in UTF-8 text, such as files.Open gives.
func NewReader(text io.Reader, columns ...Column) (*Reader, error) {
	r := &Reader{row: row{cells: make([]string, len(columns))}}
	for _, c := range columns {
		r.columns = append(r.columns, column{Column: c})
	}
	in := bufio.NewReaderSize(text, headSize)
	head, err := in.Peek(headSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case IsJSON(head):
		err = r.startJSON(in)
	default:
		err = r.startCSV(in, string(head))
	}
	return r, err
}

func (r *Reader) takeSample() error {
	for len(r.sample) < sampleRows {
		next := row{cells: make([]string, len(r.columns))}
		if err := r.read(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for i, cell := range next.cells {
			next.cells[i] = strings.Clone(cell) // or it would keep its whole line
		}
		r.sample = append(r.sample, next)
	}
	return nil
}

func plain(name string) string { return ignored.ReplaceAllString(strings.ToLower(name), "") }

// find returns the place of a column among a header's plain names, or -1.
func (c Column) find(header []string) int {
	for _, name := range c.Names {
		if at := slices.Index(header, plain(name)); at >= 0 && header[at] != "" {
			return at
		}
	}
	return -1
}

// locate returns each column's place in a header, or -1, and how many of the required it found.
func (r *Reader) locate(header []string) (places []int, found int, err error) {
	names := make([]string, len(header))
	for i, name := range header {
		names[i] = plain(name)
	}
	for _, c := range r.columns {
		at := c.find(names)
		places = append(places, at)
		switch {
		case at >= 0 && !c.Optional:
			found++
		case at < 0 && !c.Optional && err == nil:
			err = fmt.Errorf("%w %q: the nearest is %.40q, of %.200s",
				ErrNoColumn, c.Names[0], display.Nearest(c.Names[0], header), strings.Join(header, ", "))
		}
		if at >= 0 && r.separator != 0 && slices.Contains(names[at+1:], names[at]) {
			err = fmt.Errorf("two columns are called %.40q", header[at])
		}
	}
	return places, found, err
}

// Next moves to the next row, and reports whether there is one.
func (r *Reader) Next() bool {
	switch {
	case r.err != nil:
	case r.next < len(r.sample):
		r.row.line = r.sample[r.next].line
		copy(r.row.cells, r.sample[r.next].cells)
		r.next++
	default:
		r.err = r.read(&r.row)
	}
	return r.err == nil
}

// Err returns the first fault, which names its line.
func (r *Reader) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// Fail makes a cell of this row the fault, unless there is one already.
func (r *Reader) Fail(column int, why string) {
	if r.err == nil {
		r.err = fmt.Errorf("line %d: %s: %.40q %s", r.row.line, r.Name(column), r.Text(column), why)
	}
}

// Line returns the line that this row starts on.
func (r *Reader) Line() int { return r.row.line }

// Name returns what the file calls a column. It is empty if the file has not had it so far.
func (r *Reader) Name(column int) string { return r.columns[column].name }

// Text returns a cell, which is empty if it is null or missing. Clone it to keep it for long.
func (r *Reader) Text(column int) string { return r.row.cells[column] }
