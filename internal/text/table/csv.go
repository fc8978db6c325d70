package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const maxTitleLines = 100

// A header is a line, as one separator divides it.
type header struct {
	line, end int // its number, and the offset after it
	separator rune
	names     []string
	places    []int // of the wanted columns
}

// findHeader returns the first line that has the required columns, or else the likeliest.
func (s *source) findHeader(head string) (best header) {
	var at header
	most := 0
	for line := range strings.Lines(head) {
		at.line, at.end = at.line+1, at.end+len(line)
		if at.line > maxTitleLines {
			break
		}
		for _, separator := range ",;\t|" {
			at.separator = separator
			at.names, _ = newCSVReader(strings.NewReader(line), at.separator).Read() // a title need not be CSV
			_, found, err := s.locate(at.names)
			if err == nil {
				return at
			}
			named := 0
			for _, name := range at.names {
				if name != "" && !hasDigit(name[:1]) {
					named++
				}
			}
			if score := found*headSize + named; score > most {
				best, most = at, score
			}
		}
	}
	return best
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	records := csv.NewReader(text)
	records.Comma, records.TrimLeadingSpace = separator, separator != '\t'
	records.FieldsPerRecord, records.ReuseRecord = -1, true
	return records
}

func (s *source) startCSV(in *bufio.Reader, head string) (batch, error) {
	text := &rowLimit{text: in}
	if !strings.Contains(head, "\n") { // as Excel for Mac ends lines
		head = strings.ReplaceAll(head, "\r", "\n")
		text.text = transform.NewReader(in, runes.Map(func(c rune) rune {
			if c == '\r' {
				return '\n'
			}
			return c
		}))
	}
	h := s.findHeader(head)
	s.separator = h.separator
	places, found, err := s.locate(h.names)
	switch {
	case err == nil:
	case h.names == nil || strings.Contains(head, "\x00"):
		return batch{}, errors.New("found no header of column names: want CSV or JSON Lines")
	case found == 0 && slices.ContainsFunc(strings.Split(head, "\n"), jsonStart.MatchString):
		return batch{}, fmt.Errorf("line 1: want a JSON object, found %.20q", head)
	default:
		return batch{}, fmt.Errorf("line %d: %w", h.line, err)
	}
	for i, at := range places {
		if at >= 0 {
			s.names[i] = strings.TrimSpace(h.names[at])
		}
	}
	h.places = places
	_, _ = in.Discard(h.end) // they are buffered
	records := newCSVReader(bufio.NewReaderSize(text, headSize), h.separator)
	s.read = func(to *row) error {
		cells, err := s.nextRecord(h, records, text)
		if err != nil {
			return err
		}
		line, _ := records.FieldPos(0)
		to.line = h.line + line
		if len(cells) > len(h.names) && strings.TrimSpace(strings.Join(cells[len(h.names):], "")) != "" {
			return fmt.Errorf("line %d: %d cells under %d names: quote a cell that holds %q", to.line, len(cells), len(h.names), h.separator)
		}
		for i, at := range places {
			to.cells[i] = ""
			if at >= 0 && at < len(cells) {
				to.cells[i] = strings.TrimSpace(cells[at])
			}
		}
		return nil
	}
	return s.readBatch(), nil
}

// nextRecord passes over what is no data: comments, totals, the header again, and rows with
// no digit, such as empty ones and those of units.
func (s *source) nextRecord(h header, records *csv.Reader, text *rowLimit) ([]string, error) {
	for {
		text.read = 0
		cells, err := records.Read()
		if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d: %w", h.line+syntax.StartLine, syntax.Err)
		} else if err != nil {
			return nil, err
		}
		isNote := strings.HasPrefix(cells[0], "# ") || strings.EqualFold(cells[0], "total")
		if slices.ContainsFunc(cells, hasDigit) && !isNote && !slices.Equal(cells, h.names) {
			return cells, nil
		}
		if places, found, _ := s.locate(cells); found > 1 && !slices.Equal(places, h.places) {
			line, _ := records.FieldPos(0)
			return nil, fmt.Errorf("line %d: another header, whose columns are not where line %d has them: give all parts the same columns", h.line+line, h.line)
		}
	}
}

func hasDigit(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return c >= '0' && c <= '9' })
}

// A rowLimit keeps a quote that is never closed from taking the whole file into memory.
type rowLimit struct {
	text io.Reader
	read int // since the last row
}

func (l *rowLimit) Read(p []byte) (int, error) {
	if l.read > maxRow {
		return 0, fmt.Errorf("a row is longer than the limit of %d MiB", maxRow>>20)
	}
	n, err := l.text.Read(p)
	l.read += n
	return n, err
}
