package template

import (
	"errors"
	"fmt"

	"github.com/ardanlabs/jinja"
)

// Limits on a template, which stop one that would not end or would overflow the stack.
const (
	maxSource = 128 << 10 // bytes; the longest in use have about 20,000
	maxSteps  = 1_000_000 // turns of loops and calls of macros
	maxDepth  = 200       // macros in macros, and brackets in brackets
	maxRange  = 100_000   // as in Jinja's sandbox
)

// stepHook names the function that a rewritten template calls at each step, with the change in depth.
const stepHook = "__step"

// newBudget returns the stepHook for one rendering.
func newBudget() jinja.Value {
	var steps, depth int64
	return jinja.NewCallable(stepHook, func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		steps, depth = steps+1, depth+args[0].AsInt()
		switch {
		case steps > maxSteps:
			return jinja.Undefined(), fmt.Errorf("it takes more than the limit of %d steps", maxSteps)
		case depth > maxDepth:
			return jinja.Undefined(), fmt.Errorf("macros call each other deeper than the limit of %d", maxDepth)
		}
		return jinja.NewString(""), nil
	})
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
