// Package display makes text fit to show in a terminal, a spreadsheet or a sentence.
package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Printable keeps text from a server or a file from acting on the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsGraphic(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Cell returns text for a CSV file, such that a spreadsheet does not take it for a formula.
func Cell(text string) string {
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 || strings.IndexAny(text, "\t\r") == 0 {
		return "'" + text
	}
	return text
}

// Plural counts a noun whose plural ends in s.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// Number shows at least three significant digits, with thousands set apart.
func Number(value float64) string {
	switch size := math.Abs(value); {
	case size >= 1000:
		return Count(int64(math.Round(value)))
	case size >= 100:
		return fmt.Sprintf("%.1f", value)
	case size >= 1 || size == 0:
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.3f", value)
}

// Dollars shows a price in cents, or to three significant digits if it is below a dollar.
func Dollars(value float64) string {
	if value > 0 && value < 1 {
		return "$" + threeDigits(value)
	}
	return fmt.Sprintf("$%.2f", value)
}

func threeDigits(fraction float64) string {
	return fmt.Sprintf("%.*f", 2-int(math.Floor(math.Log10(fraction))), fraction)
}

// Joules shows an energy, with three significant digits however small it is.
func Joules(value float64) string {
	if value > 0 && value < 1 {
		return strings.TrimPrefix(Dollars(value), "$")
	}
	return Number(value)
}

// Count shows a whole number with thousands set apart.
func Count[T int | int64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// PrintableLines is Printable for text that may have several lines.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Duration shows a duration to about three digits.
func Duration(d time.Duration) string {
	for unit := time.Second; unit > 1; unit /= 10 {
		if d >= 100*unit || unit == time.Second && d >= time.Minute {
			return d.Round(unit).String()
		}
	}
	return d.String()
}

// OnlyIf returns the text, or nothing.
func OnlyIf(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// Indented returns printable text in lines that fit 80 columns. Each starts with a line break and an indent.
func Indented(text string) string {
	var out strings.Builder
	start, room := "\n  ", 0
	for word := range strings.FieldsSeq(Printable(text)) {
		if room -= len(word) + 1; room < 0 {
			out.WriteString(start + word)
			start, room = "\n    ", 75-len(word)
		} else {
			out.WriteString(" " + word)
		}
	}
	return out.String()
}
