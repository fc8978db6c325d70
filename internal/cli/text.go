package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/display"
)

// printableLines is display.Printable for text that may have several lines.
func printableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = display.Printable(line)
	}
	return strings.Join(lines, "\n")
}

// number shows at least three significant digits, with thousands set apart.
func number(value float64) string {
	switch size := math.Abs(value); {
	case size >= 1000:
		return count(int64(math.Round(value)))
	case size >= 100:
		return fmt.Sprintf("%.1f", value)
	case size >= 1 || size == 0:
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.3f", value)
}

// count shows a whole number with thousands set apart.
func count[T int | int64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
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
