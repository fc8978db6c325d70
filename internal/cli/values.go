package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// A kind is a type of flag value: its name in the help, and how to read it.
type kind[T any] struct {
	name  string
	parse func(string) (T, error)
}

// bind adds a flag that stores into target. A target that is not zero is shown as the default.
func bind[T comparable](flags *pflag.FlagSet, target *T, name string, k kind[T], usage string) {
	var zero T
	value := funcValue{kind: k.name, set: func(text string) (err error) {
		*target, err = k.parse(strings.TrimSpace(text))
		return err
	}}
	if *target != zero {
		value.shown = fmt.Sprint(*target)
	}
	flags.Var(value, name, usage)
}

// bindFunc adds a flag that calls set each time it is given.
func bindFunc(flags *pflag.FlagSet, name, kind, usage string, set func(string) error) {
	flags.Var(funcValue{kind: kind, set: set}, name, usage)
}

// bindFile adds a flag that reads its file at once, and keeps the path for checkOutputs.
func bindFile(flags *pflag.FlagSet, name, usage string, read func(path string) error) {
	value := &funcValue{kind: "FILE"}
	value.set = func(path string) error {
		value.shown = path
		return read(path)
	}
	flags.Var(value, name, usage)
}

type funcValue struct {
	kind, shown string
	set         func(string) error
}

func (v funcValue) Set(text string) error { return v.set(text) }
func (v funcValue) String() string        { return v.shown }
func (v funcValue) Type() string          { return v.kind }

var (
	// aCount is 1 or more, and aCountOrZero may be 0. "8k" is 8192.
	aCount       = kind[int]{"N", func(text string) (int, error) { return parseCount(text, 1) }}
	aCountOrZero = kind[int]{"N", func(text string) (int, error) { return parseCount(text, 0) }}

	aDuration      = kind[time.Duration]{"TIME", parseDuration}
	aShare         = aNumber("a share from 0 to 1, such as 0.05", func(f float64) bool { return f >= 0 && f <= 1 })
	aPositive      = aNumber("a number above 0", func(f float64) bool { return f > 0 && !math.IsInf(f, 1) })
	aPositiveOrInf = aNumber("a number above 0, or inf", func(f float64) bool { return f > 0 })
)

func aNumber(want string, allowed func(float64) bool) kind[float64] {
	return kind[float64]{"X", func(text string) (float64, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || !allowed(number) {
			return 0, errors.New("give " + want)
		}
		return number, nil
	}}
}

func parseCount(text string, least int) (int, error) {
	digits, kilo := strings.CutSuffix(strings.ToLower(text), "k")
	count, err := strconv.ParseInt(digits, 10, 32)
	if kilo {
		count *= 1024
	}
	if err != nil || count < int64(least) || count > math.MaxInt32 {
		return 0, fmt.Errorf("give a whole number from %d to %d, such as 64 or 8k", least, math.MaxInt32)
	}
	return int(count), nil
}

// parseDuration takes a bare number as seconds, as other benchmark clients do.
func parseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, errors.New("give a time above 0, such as 90s or 5m")
	}
	return duration, nil
}

// parseList reads values that are separated by commas.
func parseList[T any](text string, k kind[T]) (values []T, err error) {
	for item := range strings.SplitSeq(text, ",") {
		value, err := k.parse(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}
