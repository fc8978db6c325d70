// Package template renders Jinja chat templates as the Python package transformers does.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
	"github.com/tidwall/gjson"
)

// A Template is a compiled template. It is safe for concurrent use.
type Template struct{ compiled *jinja.Template }

// Compile parses a template.
func Compile(source string) (_ *Template, err error) {
	defer recoverInto(&err)
	if len(source) > maxSource {
		return nil, fmt.Errorf("it is longer than the limit of %d KiB", maxSource>>10)
	}
	if err := checkNesting(source); err != nil {
		return nil, err
	}
	if source, err = rewrite(source); err != nil {
		return nil, err
	}
	compiled, err := jinja.Compile(source)
	if err != nil {
		return nil, err
	}
	return &Template{compiled}, nil
}

// Render runs the template. It sees each variable as its JSON, and now as the time.
func (t *Template) Render(variables map[string]any, now time.Time) (_ string, err error) {
	defer recoverInto(&err)
	values := map[string]jinja.Value{"strftime_now": clock(now), "dict": dict, "range": boundedRange, stepHook: newBudget()}
	for name, variable := range variables {
		encoded, err := json.Marshal(variable)
		if err != nil {
			return "", fmt.Errorf("argument %q: %w", name, err)
		}
		values[name] = fromJSON(gjson.ParseBytes(encoded))
	}
	return t.compiled.RenderValues(values)
}

// recoverInto makes an error of a panic, which is how the engine meets some wrong types.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("cannot be evaluated: %v", cause)
	}
}

// fromJSON keeps the order of keys and tells integers from floats, as Python does.
func fromJSON(value gjson.Result) jinja.Value {
	switch {
	case value.IsObject():
		object := jinja.NewDict()
		for key, member := range value.ForEach {
			object.AsDict().Set(key.Str, fromJSON(member))
		}
		return object
	case value.IsArray():
		var items []jinja.Value
		for _, item := range value.ForEach {
			items = append(items, fromJSON(item))
		}
		return jinja.NewList(items)
	case value.Type == gjson.Number && !strings.ContainsAny(value.Raw, ".eE"):
		return jinja.NewInt(value.Int())
	}
	return jinja.FromGoValue(value.Value())
}

// dict joins mappings and keyword arguments. The engine's own ignores the mappings.
var dict = jinja.NewCallable("dict", func(args []jinja.Value, kwargs map[string]jinja.Value) (jinja.Value, error) {
	joined := jinja.NewDict()
	for _, mapping := range args {
		for _, key := range mapping.AsDict().Keys {
			joined.AsDict().Set(key, mapping.AsDict().Data[key])
		}
	}
	for _, key := range slices.Sorted(maps.Keys(kwargs)) {
		joined.AsDict().Set(key, kwargs[key])
	}
	return joined, nil
})

func clock(now time.Time) jinja.Value {
	return jinja.NewCallable("strftime_now", func(args []jinja.Value, _ map[string]jinja.Value) (jinja.Value, error) {
		if len(args) != 1 || !args[0].IsString() {
			return jinja.Undefined(), errors.New("strftime_now takes one format")
		}
		text, err := strftime(now, args[0].AsString())
		return jinja.NewString(text), err
	})
}
