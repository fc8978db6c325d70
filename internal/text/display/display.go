// Package display makes text fit to show in a terminal, a spreadsheet or a sentence.
package display

import (
	"strings"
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

// PrintableLines is Printable for text that may have several lines.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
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
		room -= len(word) + 1
		if room < 0 {
			out.WriteString(start + word)
			start, room = "\n    ", 75-len(word)
		} else {
			out.WriteString(" " + word)
		}
	}
	return out.String()
}

// WeakEvidence words the warning on an SLO whose percentiles have too few samples.
func WeakEvidence(doubts string) string {
	return doubts + ": the verdict is weak evidence, so measure more requests"
}
