package template

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ardanlabs/jinja"
)

// Limits on a template, which stop one that would not end, or would fill the stack or the heap.
const (
	maxSource = 128 << 10 // bytes; the longest in use have about 20,000
	maxSteps  = 1_000_000 // turns of loops and calls of macros
	maxDepth  = 200       // macros in macros, brackets in brackets, and values in values
	maxRange  = 100_000   // as in Jinja's sandbox
	maxValue  = 2 << 20   // bytes in a value or the output, besides four times the variables
	itemSize  = 16        // what a value counts for, besides its text
)

// The functions that a rewritten template calls.
const (
	hookPrefix   = "__limit_"
	stepHook     = hookPrefix + "step" // at each step, with the change in depth
	valueHook    = hookPrefix + "value"
	factorHook   = hookPrefix + "factor" // told whether a "*" comes before and after the value
	boundHook    = hookPrefix + "bound"  // of a slice
	receiverHook = hookPrefix + "receiver"
	methodHook   = hookPrefix + "method"
)

var (
	// One call of these can make a value that is far larger than its arguments, or holds itself.
	growingFilters = []string{"replace", "join", "indent", "tojson"}
	growingMethods = []string{"replace", "format", "append", "insert", "update"}

	reservedName = regexp.MustCompile(hookPrefix + `|__filter_`)
	placeholder  = regexp.MustCompile(`\{\d*\}`)
)

// A budget is what one rendering has spent. It ends the rendering with a panic, since the
// engine drops some errors.
type budget struct {
	maxValue     int
	steps, depth int64
	products     []float64   // the lengths of the strings that are being multiplied
	receiver     jinja.Value // of the method that is being looked up
	stopped      atomic.Bool
}

// A limitError says which limit a template has passed.
type limitError string

func (e limitError) Error() string { return string(e) }

func refuseIf(passed bool, format string, limit int) {
	if passed {
		panic(limitError(fmt.Sprintf(format, limit)))
	}
}

// hooks returns the functions that a rewritten template needs.
func (b *budget) hooks() map[string]jinja.Value {
	hooks := map[string]jinja.Value{}
	add := func(name string, hook func(args []jinja.Value) jinja.Value) {
		hooks[name] = jinja.NewCallable(name, func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
			if b.stopped.Load() {
				panic(limitError("it was stopped"))
			}
			return hook(args), nil
		})
	}
	add(stepHook, b.step)
	add(factorHook, b.factor)
	add(valueHook, func(args []jinja.Value) jinja.Value { b.weigh(args[0]); return args[0] })
	add(receiverHook, func(args []jinja.Value) jinja.Value { b.receiver = args[0]; return args[0] })
	add(methodHook, func(args []jinja.Value) jinja.Value { return b.checked(args[0], b.receiver) })
	add(boundHook, func(args []jinja.Value) jinja.Value {
		if n := number(args[0]); math.Abs(n) > float64(b.maxValue) { // the engine would count up to it
			return jinja.NewInt(int64(math.Copysign(float64(b.maxValue), n)))
		}
		return args[0]
	})
	for name, filter := range engineFilters {
		hooks[hookPrefix+name] = b.checked(filter)
	}
	return hooks
}

// engineFilters holds the growingFilters, which the engine gives only to a template.
var engineFilters = func() map[string]jinja.Value {
	filters := map[string]jinja.Value{}
	for _, name := range growingFilters {
		keep := jinja.NewCallable("keep", func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
			filters[name] = args[0]
			return jinja.None(), nil
		})
		compiled, _ := jinja.Compile("{{ keep(__filter_" + name + ") }}")
		_, _ = compiled.RenderValues(map[string]jinja.Value{"keep": keep})
	}
	return filters
}()

func (b *budget) step(args []jinja.Value) jinja.Value {
	b.steps, b.depth = b.steps+1, b.depth+args[0].AsInt()
	refuseIf(b.steps > maxSteps, "it takes more than the limit of %d steps", maxSteps)
	refuseIf(b.depth > maxDepth, "macros call each other deeper than the limit of %d", maxDepth)
	return jinja.NewString("")
}

func (b *budget) factor(args []jinja.Value) jinja.Value {
	value, follows, leads := args[0], args[1].AsBool(), args[2].AsBool()
	b.weigh(value)
	length := 0.0
	if last := len(b.products) - 1; follows {
		length, b.products = b.products[last]*math.Abs(number(value)), b.products[:last]
	} else if value.IsString() {
		length = float64(len(value.AsString()))
	}
	b.allow(length)
	if leads {
		b.products = append(b.products, length)
	}
	return value
}

func (b *budget) allow(size float64) {
	refuseIf(size > float64(b.maxValue), "it makes a value larger than the limit of %d MiB", b.maxValue>>20)
}

// weigh refuses a value that would print too long, counting a shared part at each use. It
// returns the sum of its parts' depths, which is how often indented JSON would indent.
func (b *budget) weigh(value jinja.Value) (indents int) {
	size := 0
	var walk func(jinja.Value, int)
	walk = func(value jinja.Value, depth int) {
		size, indents = size+itemSize, indents+depth
		refuseIf(depth > maxDepth, "values are nested deeper than the limit of %d", maxDepth)
		switch {
		case value.IsString():
			size += len(value.AsString())
		case value.IsList():
			for _, item := range value.AsList().Items {
				walk(item, depth+1)
			}
		case value.IsDict():
			for key, item := range value.AsDict().Data {
				size += len(key)
				walk(item, depth+1)
			}
		}
		b.allow(float64(size))
	}
	walk(value, 0)
	return indents
}

// checked returns a filter, or a method of receiver, that first works out what it would add.
func (b *budget) checked(function jinja.Value, receiver ...jinja.Value) jinja.Value {
	if !function.IsCallable() {
		return function
	}
	inner := function.AsCallable()
	return jinja.NewCallable(inner.Name, func(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error) {
		all := slices.AppendSeq(slices.Concat(receiver, args), maps.Values(kwargs))
		b.allow(b.growth(strings.TrimPrefix(inner.Name, "str."), all[0], all[1:]))
		defer b.weigh(all[0])
		return inner.Fn(args, kwargs)
	})
}

// growth returns about the most bytes that a call adds to its subject.
func (b *budget) growth(name string, subject jinja.Value, args []jinja.Value) (added float64) {
	copies := float64(b.weigh(subject))
	switch name {
	case "replace":
		if len(args) < 2 {
			return 0
		}
		return float64(strings.Count(text(subject), text(args[0]))) * float64(len(text(args[1])))
	case "format": // the engine also fills the places that an argument brings
		places := func(value jinja.Value) float64 { return float64(len(placeholder.FindAllStringIndex(text(value), -1))) }
		copies = places(subject)
		for _, arg := range args {
			added, copies = added+copies*float64(len(text(arg))), copies*max(places(arg), 1)
		}
		return added / float64(max(len(args), 1))
	case "indent":
		copies = float64(strings.Count(text(subject), "\n"))
		fallthrough
	case "join", "tojson":
		for _, arg := range args {
			added += max(copies, 1) * max(float64(len(text(arg))), number(arg))
		}
	}
	return added
}

func text(value jinja.Value) string {
	if value.IsString() {
		return value.AsString()
	}
	return value.String()
}

// number reads a value as leniently as the engine does.
func number(value jinja.Value) (n float64) {
	if value.IsInt() {
		return float64(value.AsInt())
	}
	_, _ = fmt.Sscanf(text(value), "%g", &n)
	return n
}

// checkNesting bounds the recursion of the engine's parser. It need not be exact, so it
// counts the brackets in text too.
func checkNesting(source string) error {
	depth := 0
	for _, c := range []byte(source) {
		switch c {
		case '(', '[', '{':
			if depth++; depth > maxDepth {
				return fmt.Errorf("brackets are nested deeper than the limit of %d", maxDepth)
			}
		case ')', ']', '}':
			depth = max(0, depth-1)
		}
	}
	return nil
}

var boundedRange = jinja.NewCallable("range", func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
	bounds := [3]int64{0, 0, 1}
	given := bounds[:]
	if len(args) == 1 {
		given = bounds[1:]
	}
	for i, arg := range args {
		given[i] = arg.AsInt()
	}
	start, stop, step := bounds[0], bounds[1], bounds[2]
	if len(args) == 0 || step == 0 {
		return jinja.Undefined(), errors.New("range needs an end, and a step other than 0")
	}
	var items []jinja.Value
	for i := start; step > 0 && i < stop || step < 0 && i > stop; i += step {
		if len(items) == maxRange {
			return jinja.Undefined(), fmt.Errorf("a range is longer than the limit of %d", maxRange)
		}
		items = append(items, jinja.NewInt(i))
	}
	return jinja.NewList(items), nil
})
