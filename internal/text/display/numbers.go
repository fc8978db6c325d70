package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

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

// Joules shows an energy, with three significant digits however small it is.
func Joules(value float64) string {
	if value > 0 && value < 1 {
		return strings.TrimPrefix(Dollars(value), "$")
	}
	return Number(value)
}

func threeDigits(fraction float64) string {
	return fmt.Sprintf("%.*f", 2-int(math.Floor(math.Log10(fraction))), fraction)
}

// Count shows a whole number with thousands set apart.
func Count[T int | int64](n T) string {
	digits := strconv.FormatInt(int64(n), 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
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
