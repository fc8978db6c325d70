package cli

import (
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// printableLines is display.Printable for text that may have several lines.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = display.Printable(line)
	}
	return strings.Join(lines, "\n")
}

// brief shows a duration to about three digits.
func brief(d time.Duration) string {
	for unit := time.Second; unit > 1; unit /= 10 {
		if d >= 100*unit || unit == time.Second && d >= time.Minute {
			return d.Round(unit).String()
		}
	}
	return d.String()
}
