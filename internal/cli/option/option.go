// Package option has the kinds of value that flags take, so that one is read alike in every command.
package option

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// A Kind is a type of flag value: its name in the help, and how to read it.
type Kind[T any] struct {
	Name  string
	Parse func(string) (T, error)
}

// Bind adds a flag that stores into target. A target that is not zero is shown as the default.
func Bind[T comparable](flags *pflag.FlagSet, target *T, name string, k Kind[T], usage string) {
	var zero T
	value := Value{Kind: k.Name, OnSet: func(text string) (err error) {
		*target, err = k.Parse(strings.TrimSpace(text))
		return err
	}}
	if *target != zero {
		value.Shown = fmt.Sprint(*target)
	}
	flags.Var(value, name, usage)
}

// BindFunc adds a flag that calls set each time it is given.
func BindFunc(flags *pflag.FlagSet, name, kind, usage string, set func(string) error) {
	flags.Var(Value{Kind: kind, OnSet: set}, name, usage)
}

// BindFile adds a flag that reads its file at once, and keeps the path for console.CheckOutputs.
func BindFile(flags *pflag.FlagSet, name, usage string, read func(path string) error) {
	value := &Value{Kind: "FILE"}
	value.OnSet = func(path string) error {
		value.Shown = path
		return read(path)
	}
	flags.Var(value, name, usage)
}

// A Value is a flag that calls OnSet each time it is given. Shown is its default in the help.
type Value struct {
	Kind, Shown string
	OnSet       func(string) error
}

// Set implements [pflag.Value].
func (v Value) Set(text string) error { return v.OnSet(text) }

// String implements [pflag.Value].
func (v Value) String() string { return v.Shown }

// Type implements [pflag.Value].
func (v Value) Type() string { return v.Kind }

// The kinds that several commands use.
var (
	// Count is 1 or more, and CountOrZero may be 0. "8k" is 8192.
	Count       = Kind[int]{"N", func(text string) (int, error) { return parseCount(text, 1) }}
	CountOrZero = Kind[int]{"N", func(text string) (int, error) { return parseCount(text, 0) }}

	Duration      = Kind[time.Duration]{"TIME", ParseDuration}
	Share         = Kind[float64]{"X", parseShare}
	Positive      = Number("a number above 0", func(f float64) bool { return f > 0 && !math.IsInf(f, 1) })
	PositiveOrInf = Number("a number above 0, or inf", func(f float64) bool { return f > 0 })
)

// Number is a number that is allowed. Its error asks for what want describes.
func Number(want string, allowed func(float64) bool) Kind[float64] {
	return Kind[float64]{"X", func(text string) (float64, error) {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || !allowed(number) {
			return 0, errors.New("give " + want)
		}
		return number, nil
	}}
}

func parseShare(text string) (float64, error) {
	if digits, percent := strings.CutSuffix(text, "%"); percent {
		text = strings.TrimSpace(digits) + "e-2" // dividing would round 0.7% to another number than 0.007
	}
	return Number("a share from 0 to 1, such as 0.05 or 5%", func(f float64) bool { return f >= 0 && f <= 1 }).Parse(text)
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

// ParseDuration takes a bare number as seconds, as other benchmark clients do.
func ParseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return 0, errors.New("give a time above 0, such as 90s or 5m")
	}
	return duration, nil
}

// ParseList reads values that are separated by commas.
func ParseList[T any](text string, k Kind[T]) (values []T, err error) {
	for item := range strings.SplitSeq(text, ",") {
		value, err := k.Parse(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// BindList adds a flag that takes values separated by commas, and may be repeated.
func BindList[T any](flags *pflag.FlagSet, target *[]T, name string, k Kind[T], usage string) {
	BindFunc(flags, name, "LIST", usage, func(text string) error {
		values, err := ParseList(text, k)
		*target = append(*target, values...)
		return err
	})
}

// Choice is one of a few words.
func Choice(name string, choices ...string) Kind[string] {
	return Kind[string]{name, func(text string) (string, error) {
		if !slices.Contains(choices, text) {
			return "", errors.New("give one of " + strings.Join(choices, ", "))
		}
		return text, nil
	}}
}

// ParseJSONObject keeps numbers as they are written.
func ParseJSONObject(text string) (object map[string]any, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&object) != nil || object == nil {
		return nil, errors.New(`give one JSON object, such as '{"top_k": 1}'`)
	}
	return object, nil
}

// Percentile is from 0 to 100.
var Percentile = Number("percentiles from 0 to 100, such as 50,95,99", func(f float64) bool { return f >= 0 && f <= 100 })
