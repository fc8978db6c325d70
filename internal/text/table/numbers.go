package table

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// unknownMark stands for the decimal mark of a column whose sample does not show it.
const unknownMark = "?"

var (
	eitherMark = regexp.MustCompile(`^-?[1-9]\d{0,2}[.,]\d{3}$`)
	grouped    = regexp.MustCompile(`^-?[1-9]\d{0,2}([\p{Zs}.,'’]\d{3})+$`)
	notDigit   = regexp.MustCompile(`[^-\d]`)
)

// Number returns a cell as a finite number.
func (r *Reader) Number(column int) float64 { return r.number(column, false) }

// Count returns a cell as a whole number from 0 to most.
func (r *Reader) Count(column, most int) int {
	n := r.number(column, true)
	if n != math.Trunc(n) || n < 0 || n > float64(most) {
		r.Fail(column, "is not a whole number from 0 to "+strconv.Itoa(most))
		return 0
	}
	return int(n)
}

func (r *Reader) number(column int, whole bool) float64 {
	text, decimal := r.columns[column].digits(r.Text(column)), "."
	if whole {
		if n, err := strconv.Atoi(text); err == nil {
			return float64(n)
		}
	}
	if r.separator != 0 && strings.ContainsAny(text, ".,") { // JSON has one spelling
		if r.marks[column] == "" {
			r.marks[column] = r.decimalMark(column, whole)
		}
		decimal = r.marks[column]
		if decimal == unknownMark {
			decimal = shownMark(text)
		}
		if decimal == "" && eitherMark.MatchString(text) {
			r.Fail(column, "may hold decimals or thousands: save the file without thousands separators")
		}
	}
	n, err := strconv.ParseFloat(text, 64)
	if r.separator != 0 && (decimal == "," || err != nil) {
		integer, fraction, found := strings.Cut(text, cmp.Or(decimal, "."))
		if grouped.MatchString(integer) {
			integer = notDigit.ReplaceAllString(integer, "")
		}
		n, err = strconv.ParseFloat(integer+display.OnlyIf(found, "."+fraction), 64)
	}
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		r.Fail(column, "is not a number")
		return 0
	}
	return n
}

func (c *Column) digits(cell string) string {
	return strings.TrimSpace(strings.TrimSuffix(cell, c.Unit))
}

var otherMark = map[string]string{".": ",", ",": "."}

// shownMark returns the decimal mark that a number can only have been written with, if any.
func shownMark(text string) string {
	at := strings.LastIndexAny(text, ".,")
	if at < 0 || eitherMark.MatchString(text) {
		return ""
	}
	mark := text[at : at+1]
	if strings.Count(text, mark) > 1 {
		return otherMark[mark]
	}
	return mark
}

func (r *Reader) decimalMark(column int, whole bool) string {
	for _, row := range r.sample.rows {
		text := r.columns[column].digits(row.cells[column])
		if mark := shownMark(text); mark != "" {
			return mark
		}
		if whole && r.separator != ',' && eitherMark.MatchString(text) && !strings.HasSuffix(text, "000") {
			return otherMark[text[len(text)-4:len(text)-3]]
		}
	}
	if r.separator == ',' {
		return "."
	}
	return unknownMark
}
