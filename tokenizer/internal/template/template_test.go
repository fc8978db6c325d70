package template

import (
	"strings"
	"testing"
	"time"

	"github.com/ardanlabs/jinja"
)

func render(source string) (string, error) {
	compiled, err := Compile(source)
	if err != nil {
		return "", err
	}
	variables := map[string]any{"x": "X", "n": 2.0, "m": struct{ B, A float64 }{0.5, 1}}
	return compiled.Render(variables, time.Date(2026, 1, 5, 15, 4, 0, 0, time.UTC))
}

func TestRender(t *testing.T) {
	for source, want := range map[string]string{
		"a {{ x }}{%- if x %}b{% endif %}":                                       "a Xb",
		"{% if x -%}{{ x }} b{% endif %}":                                        "X b",
		"a\n  {% if x %}\n  b\n  {% endif %}\nc\n":                               "a\n  b\nc",
		"a\r\n  {# it's #}\r\nb\r\n\r\n":                                         "a\nb\n",
		"  {%+ if x +%}\nb{% endif %}":                                           "  \nb",
		"{{ x }}  {% if x %}b{% endif %}":                                        "X  b",
		`"a" \n 'b' {`:                                                           `"a" \n 'b' {`,
		`{{ '\r\u00e9\x41\\n\'%}}' }}`:                                           "\réA\\n'%}}",
		"a {%- raw %}\n{{ x }} {%- endraw %}\nb":                                 "a\n{{ x }}b",
		`{{ dict(m, **{x: 3}) | tojson }}`:                                       `{"B": 0.5, "A": 1, "X": 3}`,
		`{{ 'sameas x' if x is not sameas false }}`:                              "sameas x",
		"{{ n }} {{ m | tojson }}":                                               `2 {"B": 0.5, "A": 1}`,
		"{% for i in range(5, 0, -2) %}{{ i }}{% endfor %}{{ range(2) | join }}": "53101",
		`{{ strftime_now("%d %b %Y, %-d %B %H:%M %%") }}`:                        "05 Jan 2026, 5 January 15:04 %",
	} {
		if got, err := render(source); got != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", source, got, err, want)
		}
	}
}

func TestRefuses(t *testing.T) {
	for source, want := range map[string]string{
		"a\n{{ x ":                                        `line 2: "{{" is not closed`,
		"a\n\n{#\n#}{{- x x }}":                           "line 4",
		`{{ strftime_now("%Q") }}`:                        `"%Q" is not supported`,
		"{{ range(1000000000000) }}":                      "range is longer",
		"{{ " + strings.Repeat("(", maxSource-10) + " }}": "nested deeper",
		"{{ range('a') }}":                                "cannot be evaluated",
		strings.Repeat("a", maxSource+1):                  "longer than the limit",
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}": "deeper than",
	} {
		if _, err := render(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got the error %q, want one with %q", source, err, want)
		}
	}
}

func TestLoopsSpendTheBudget(t *testing.T) {
	compiled, err := Compile("{% for i in range(2) %}{% endfor %}")
	if err != nil {
		t.Fatal(err)
	}
	budget, step := newBudget(), []jinja.Value{jinja.NewInt(0)}
	for range maxSteps - 1 {
		if _, err := budget.AsCallable().Fn(step, nil); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := compiled.compiled.RenderValues(map[string]jinja.Value{stepHook: budget}); err == nil || !strings.Contains(err.Error(), "steps") {
		t.Errorf("got the error %v", err)
	}
}
