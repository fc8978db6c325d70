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
	headSize  = 256 << 10 // holds the header
	batchRows = 1000      // the first batch is the sample that shows how a column spells numbers and dates
	maxRow    = 32 << 20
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
	*source
	marks         []string       // each column's decimal mark, once a cell has needed it
	dates         []dateSpelling // by column
	sample, batch batch
	ahead         chan batch // the next, which is read while the caller works on this one
	next          int        // in batch
	row           row
	err           error
}

// A source divides text into rows.
type source struct {
	columns   []Column
	separator rune             // zero for JSON
	names     []string         // of the columns, as the file has had them so far
	read      func(*row) error // fills in the next row, or returns io.EOF
}

type row struct {
	line  int
	cells []string // as the columns
}

type batch struct {
	rows  []row
	names []string
	err   error // after the rows
}

var (
	jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{`)
	scaled    = regexp.MustCompile(`(?i)[(\[]\s*(in )?(k|thousands?|millions?|[x×]? ?1?['’,.]?000s?)\s*[)\]]`)
	ignored   = regexp.MustCompile(`\(.*\)|\[.*\]|[\s\p{Z}_#-]`)
)

// IsJSON reports whether a text starts with an object, or a list of them.
func IsJSON(head []byte) bool { return jsonStart.Match(head) }

// NewReader finds the columns in UTF-8 text, such as files.Open gives. It reads a little ahead
// of the caller, in a goroutine that ends by itself.
func NewReader(text io.Reader, columns ...Column) (*Reader, error) {
	r := &Reader{
		source: &source{columns: columns, names: make([]string, len(columns))},
		marks:  make([]string, len(columns)), dates: make([]dateSpelling, len(columns)), ahead: make(chan batch, 1),
	}
	in := bufio.NewReaderSize(text, headSize)
	head, err := in.Peek(headSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
	case IsJSON(head):
		r.sample, err = r.startJSON(in)
	default:
		r.sample, err = r.startCSV(in, string(head))
	}
	if err != nil {
		return nil, err
	}
	r.ahead <- r.sample
	return r, nil
}

func (s *source) readBatch() batch {
	var b batch
	var text strings.Builder // holds copies, as a cell would keep its whole line
	width := len(s.columns)
	rows, cells := make([]row, batchRows), make([]string, batchRows*width)
	for i := 0; i < batchRows && text.Len() < maxRow; i++ {
		rows[i].cells = cells[i*width:][:width]
		if b.err = s.read(&rows[i]); b.err != nil {
			break
		}
		for column, cell := range rows[i].cells {
			if cell != "" {
				text.WriteString(cell)
				rows[i].cells[column] = text.String()[text.Len()-len(cell):]
			}
		}
		b.rows = rows[:i+1]
	}
	b.names = slices.Clone(s.names)
	return b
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
func (s *source) locate(header []string) (places []int, found int, err error) {
	names := make([]string, len(header))
	for i, name := range header {
		names[i] = plain(name)
	}
	var missing []string
	unused := slices.Clone(header)
	for _, c := range s.columns {
		at := c.find(names)
		places = append(places, at)
		switch {
		case at < 0 && !c.Optional:
			missing = append(missing, c.Names[0])
		case at >= 0 && s.separator != 0 && slices.Contains(names[at+1:], names[at]):
			return nil, 0, fmt.Errorf("two columns are called %.40q", header[at])
		case at >= 0 && scaled.MatchString(header[at]):
			return nil, 0, fmt.Errorf("the column %.40q is scaled: save its plain numbers", header[at])
		case at >= 0 && !c.Optional:
			found, unused = found+1, slices.DeleteFunc(unused, func(name string) bool { return name == header[at] })
		}
	}
	if len(missing) > 0 {
		nearest := display.Nearest(missing[0], unused)
		nearest = display.OnlyIf(nearest != "", fmt.Sprintf(": the nearest is %.40q,", nearest))
		err = fmt.Errorf("%w %q%s among %.200s", ErrNoColumn, missing[0], nearest, strings.Join(header, ", "))
	}
	return places, found, err
}

// Next moves to the next row, and reports whether there is one.
func (r *Reader) Next() bool {
	for r.err == nil && r.next == len(r.batch.rows) {
		if r.err = r.batch.err; r.err != nil {
			break
		}
		if r.batch, r.next = <-r.ahead, 0; r.batch.err == nil {
			go func() { r.ahead <- r.readBatch() }()
		}
	}
	if r.err == nil {
		r.row, r.next = r.batch.rows[r.next], r.next+1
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
func (r *Reader) Name(column int) string { return r.batch.names[column] }

// Text returns a cell, which is empty if it is null or missing. Clone it to keep it for long.
func (r *Reader) Text(column int) string { return r.row.cells[column] }
