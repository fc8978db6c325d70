// Package template renders Jinja chat templates as the Python package transformers does.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ardanlabs/jinja"
	"github.com/tidwall/gjson"
)

// A Template is a compiled template. It is safe for concurrent use.
type Template struct {
	compiled *jinja.Template
	// overran is why a rendering was given up. It may still be running, so no other is started.
	overran atomic.Pointer[error]
}

// Compile parses a template.
func Compile(source string) (*Template, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("it is longer than the limit of %d KiB", maxSource>>10)
	}
	if name := reservedName.FindString(source); name != "" {
		return nil, fmt.Errorf("names that start with %s are reserved", name)
	}
	if err := checkNesting(source); err != nil {
		return nil, err
	}
	return watch(0, func(error) {}, func() (*Template, error) {
		rewritten, err := rewrite(source)
		if err != nil {
			return nil, err
		}
		compiled, err := jinja.Compile(rewritten)
		if err != nil {
			return nil, err
		}
		return &Template{compiled: compiled}, nil
	})
}

// Render runs the template. It sees each variable as its JSON, and now as the time.
func (t *Template) Render(variables map[string]any, now time.Time) (string, error) {
	if err := t.overran.Load(); err != nil {
		return "", *err
	}
	spent, given := new(budget), 0
	values := spent.hooks()
	values["strftime_now"], values["dict"], values["range"] = clock(now), dict, boundedRange
	for name, variable := range variables {
		encoded, err := json.Marshal(variable)
		if err != nil {
			return "", fmt.Errorf("argument %q: %w", name, err)
		}
		values[name] = fromJSON(gjson.ParseBytes(encoded))
		given += len(encoded)
	}
	spent.maxValue = maxValue + 4*given
	stop := func(err error) {
		spent.stopped.Store(true)
		t.overran.Store(&err)
	}
	return watch(given, stop, func() (string, error) {
		output, err := t.compiled.RenderValues(values)
		spent.allow(float64(len(output)))
		return output, err
	})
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
