package display

import (
	"fmt"
	"strconv"
)

// Decimal writes a number in full, with no exponent and no needless digit.
func Decimal(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

// Lengths writes an input and an output length as the names of files have them, such as "8k1k" or "512x128".
func Lengths(isl, osl int) string {
	if isl%1024 == 0 && osl%1024 == 0 {
		return fmt.Sprintf("%dk%dk", isl/1024, osl/1024)
	}
	return fmt.Sprintf("%dx%d", isl, osl)
}

// ThreeDigits rounds to three significant digits, which keeps a rate short in names and sentences.
func ThreeDigits(value float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return rounded
}

// Texts returns the String of each value.
func Texts[T fmt.Stringer](values []T) (all []string) {
	for _, value := range values {
		all = append(all, value.String())
	}
	return all
}
