package option

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// The kinds that say which points to measure.
var (
	Shape = Kind[sweep.Shape]{Name: "SHAPE", Parse: parseShape}
	Range = Kind[[2]int]{Name: "RANGE", Parse: parseRange}
	Rates = Kind[[2]float64]{Name: "RANGE", Parse: parseRates}

	shapeForm = regexp.MustCompile(`^(?:(\d+k)|(\d+k?)[x/_:])(\d+k?)$`)
)

// parseShape reads "8k1k", or two lengths with a mark between them, as in "512x128".
func parseShape(text string) (shape sweep.Shape, err error) {
	parts := shapeForm.FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return shape, fmt.Errorf("%q is not an input and an output length, such as 8k1k or 512x128", text)
	}
	if shape.ISL, err = Count.Parse(parts[1] + parts[2]); err != nil {
		return shape, err
	}
	shape.OSL, err = Count.Parse(parts[3])
	return shape, err
}

// parseRates reads "0.5..80", or one number.
func parseRates(text string) ([2]float64, error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	first, firstErr := Positive.Parse(strings.TrimSpace(from))
	last, lastErr := Positive.Parse(strings.TrimSpace(to))
	if firstErr != nil || lastErr != nil || first > last || strings.Contains(text, "...") {
		return [2]float64{}, fmt.Errorf("%q is neither a number above 0 nor a rising range, such as 0.5..80", text)
	}
	return [2]float64{first, last}, nil
}

// parseRange reads "4..256", or one number.
func parseRange(text string) ([2]int, error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		to = from
	}
	first, firstErr := Count.Parse(strings.TrimSpace(from))
	last, lastErr := Count.Parse(strings.TrimSpace(to))
	if firstErr != nil || lastErr != nil || first > last {
		return [2]int{}, fmt.Errorf("%q is neither a whole number above 0 nor a rising range, such as 4..256", text)
	}
	return [2]int{first, last}, nil
}
