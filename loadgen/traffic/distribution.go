package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// A Quantity is what a distribution gives: a count of tokens or turns, or a time.
type Quantity interface{ int | time.Duration }

// A Distribution says how a quantity varies. The zero Distribution was not given.
//
//	512
//	uniform(256, 1k)
//	normal(mean=300, sd=100)
//	lognormal(median=200, p99=2k)
//	exponential(mean=5s)
//	choice(128:70, 4k:30)
//
// In a count, k is 1024, and a time with no unit is in seconds. A lognormal takes its median and
// one of p90, p95, p99 and mean. Each form also takes min= and max=, to which values beyond them
// are moved. A count is at least 1, and a time at least 0.
type Distribution[T Quantity] struct {
	text     string
	quantile func(p float64) float64
	min, max float64
}

// Fixed returns the distribution that always gives value.
func Fixed[T Quantity](value T) Distribution[T] {
	return Distribution[T]{text: fmt.Sprint(value), quantile: func(float64) float64 { return 0 }, min: float64(value), max: float64(value)}
}

// String returns a text that [Parse] reads. It is the same however the numbers were spelled,
// and empty for the zero Distribution.
func (d Distribution[T]) String() string { return d.text }

func (d Distribution[T]) given() bool { return d.quantile != nil }

// Quantile returns the value that a share p of all values do not exceed. Tails end at one in
// a million, so 0 gives the least value and 1 the greatest. The zero Distribution gives 0.
func (d Distribution[T]) Quantile(p float64) T {
	const tail = 1e-6
	if !d.given() {
		return 0
	}
	return T(math.Round(min(max(d.quantile(min(max(p, tail), 1-tail)), d.min), d.max)))
}

func (d Distribution[T]) varies() bool { return d.Quantile(0) != d.Quantile(1) }

// A unit reads and writes one kind of quantity. Times are in nanoseconds.
type unit struct {
	least, most float64
	step        float64 // between one value and the next
	read        func(string) (float64, error)
	write       func(float64) string
}

var (
	counts = unit{least: 1, most: 1 << 24, step: 1, read: readCount, write: display.Decimal}
	times  = unit{most: float64(100 * 24 * time.Hour), read: readTime, write: func(ns float64) string { return time.Duration(ns).String() }}
)

func unitOf[T Quantity]() unit {
	if _, isCount := any(T(0)).(int); isCount {
		return counts
	}
	return times
}

// parse reads a value from least to the unit's most.
func (u unit) parse(text string, least float64) (float64, error) {
	value, err := u.read(text)
	if err == nil && !(value >= least && value <= u.most) {
		return 0, fmt.Errorf("%s is not from %s to %s", text, u.write(least), u.write(u.most))
	}
	return value, err
}

// parseWhole reads a value that a distribution can give.
func (u unit) parseWhole(text string) (float64, error) {
	value, err := u.parse(text, u.least)
	if err == nil && value != math.Trunc(value) {
		return 0, fmt.Errorf("%s is not a whole number", text)
	}
	return value, err
}

func readCount(text string) (float64, error) {
	digits, kilo := strings.CutSuffix(strings.ToLower(text), "k")
	count, err := readNumber(digits)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number, such as 512 or 8k", text)
	}
	if kilo {
		count *= 1024
	}
	return count, nil
}

func readTime(text string) (float64, error) {
	spelled := strings.ReplaceAll(strings.ToLower(text), " ", "")
	if _, err := readNumber(spelled); err == nil {
		spelled += "s"
	}
	duration, err := time.ParseDuration(spelled)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time, such as 500ms, 5s or 2m", text)
	}
	return float64(duration), nil
}

// readNumber reads a finite number that is not negative.
func readNumber(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(number >= 0) || math.IsInf(number, 1) {
		return 0, fmt.Errorf("%q is not a number of 0 or more, such as 2.5", text)
	}
	return math.Abs(number), nil // -0 passes the check
}

// readWeight reads a share, with or without a percent sign.
func readWeight(text string) (float64, error) {
	const most = 1e15 // so that a sum stays finite
	weight, err := readNumber(strings.TrimSpace(strings.TrimSuffix(text, "%")))
	if weight == 0 || weight > most {
		return 0, cmp.Or(err, errors.New("a share must be above 0, and at most 1e15"))
	}
	return weight, nil
}
