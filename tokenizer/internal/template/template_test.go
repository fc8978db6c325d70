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
	spent := budget{steps: maxSteps - 1, maxValue: maxValue}
	_, err = watch(0, func(error) {}, func() (string, error) { return compiled.compiled.RenderValues(spent.hooks()) })
	if err == nil || !strings.Contains(err.Error(), "steps") {
		t.Errorf("got the error %v", err)
	}
}

func TestGuardsKeepTheValue(t *testing.T) {
	for _, source := range []string{
		`{{ 12 / 2 * 3 }} {{ 2 * 3 ** 2 }} {{ -2 * -3 }} {{ "ab" * 2 * (1 + 1 * 2) }} {{ x|length * 2 }} {{ 1.5 * 2 }}`,
		`{{ "abcde"[1:] }} {{ "abcde"[::-1] }} {{ [1, 2, 3][ : x|length + 1 ] }} {{ {"a": [x]}["a"][-1:][0] }} {{ [1].0 }}`,
		`{{ x is not none and x is in(["X"]) and x not in "ab" }} {{ "a" if not y is defined else "b" }}`,
		`{{ x.replace("X", "a{}").format(1)|replace("a", "b\nc")|indent(2, first=true) }} {{ [x, x]|join }} {{ [x]|tojson(indent=1) }}`,
		`{% set d = {"format": 1, "if": 2} %}{% set _ = d.update({"b": d.format}) %}{% for k, v in d.items() if v == 1 %}{{ k }}{% endfor %}`,
		`{% macro f(a, b=x ~ "!", c=[]) %}{{ a }}{{ b }}{{ caller(1) }}{% endmacro %}{% call(n) f(x) %}{{ n }}{% endcall %}`,
		`{% set ns = namespace(a=1) %}{% set ns.a = ns.a + 1 %}{% set b %}{{ ns.a }}{% endset %}{% filter upper %}a{{ b }}{% endfilter %}`,
	} {
		plain, err := jinja.Compile(source)
		if err != nil {
			t.Errorf("%s: %v", source, err)
			continue
		}
		want, _ := plain.Render(map[string]any{"x": "X"})
		if got, err := render(source); got != want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", source, got, err, want)
		}
	}
}

func TestRunawaysAreRefused(t *testing.T) {
	const long = `{% set s = "a" * 1000000 %}`
	grow := func(start, step string) string {
		return "{% set ns = namespace(s=" + start + ") %}{% for i in range(90) %}{% set ns.s = " + step + " %}{% endfor %}{{ ns.s }}"
	}
	for _, source := range []string{
		grow(`"ab"`, "ns.s + ns.s"), grow(`"ab"`, "ns.s ~ ns.s"), grow("[1]", "ns.s + ns.s"), grow("[1]", "[ns.s, ns.s]"),
		grow(`"ab"`, "[ns.s, ns.s]|join"), grow("1", "ns"),
		`{{ "a" * 100000000000 }}`, `{{ "a" * 9999 * 9999 * 9999 }}`, `{{ x|upper * (99999 * 999999)|abs }}`,
		`{% set s = "a" * 10000000 %}{% for i in range(100000) %}{% set t = s|upper %}{% endfor %}`,
		long + `{{ s|replace("a", s) }}`, long + `{% set f = s.replace %}{{ f("", s) }}`, long + `{{ range(99999)|join(s) }}`,
		long + `{{ ("{0}" * 99999).format(s) }}`, `{{ "a"|indent(99999999999) }}`, `{{ [1]|tojson(indent=99999999999) }}`,
		`{{ '"'` + strings.Repeat("|tojson", 60) + ` }}`,
		`{% set l = [] %}{{ l ~ l.append(l) }}`, `{% set d = {} %}{{ d.update({"a": d}) }}{{ d == d }}`,
		`{% macro f(a=f()) %}{% endmacro %}{{ f() }}`,
		`{% macro m() %}{{ caller(caller) }}{% endmacro %}{% call(c) m() %}{{ c(c) }}{% endcall %}`,
		long + `{% for i in range(99999) %}{{ s }}{% endfor %}`, long + `{{ s }}{{ s }}{{ s }}`,
		long + `{{ s` + strings.Repeat("+s", 9999) + ` }}`,
		long + `{% for i in range(99999) if (s|upper|lower)[0] == "b" %}{% endfor %}`,
		`{% set __limit_step = range %}`,
	} {
		if _, err := render(source); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.200s: got the error %v", source, err)
		}
	}
	if got, err := render(`{{ [1, 2, 3][0:999999999999999:2] }}`); got != "[1, 3]" {
		t.Errorf("a slice with a far end gave %q and %v", got, err)
	}
}

func TestLimitsGrowWithTheVariables(t *testing.T) {
	compiled, err := Compile(`{{ "<" + x.replace("a", "b")|trim }}`)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := compiled.Render(map[string]any{"x": strings.Repeat("a ", maxValue)}, time.Time{}); len(got) != 2*maxValue {
		t.Errorf("got %d bytes and %v", len(got), err)
	}
}
