package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

const maxArguments = 1024

// arguments are what stands in a distribution's brackets, by name.
type arguments map[string]float64

// forms are the distributions that have named arguments. The first ones may go without their names.
var forms = map[string]struct {
	names      []string
	positional int
	example    string
	build      func(arguments, unit) (func(p float64) float64, error)
}{
	"uniform":     {[]string{"min", "max"}, 2, "uniform(256, 1k)", uniform},
	"normal":      {[]string{"mean", "sd", "min", "max"}, 2, "normal(mean=300, sd=100)", normal},
	"lognormal":   {[]string{"median", "p90", "p95", "p99", "mean", "min", "max"}, 0, "lognormal(median=200, p99=2k)", lognormal},
	"exponential": {[]string{"mean", "min", "max"}, 1, "exponential(mean=5)", exponential},
	"choice":      {[]string{"min", "max"}, 0, "choice(128:70, 4k:30)", nil},
}

// Parse reads a [Distribution] of counts or of times.
func Parse[T Quantity](text string) (Distribution[T], error) {
	u := unitOf[T]()
	text = strings.ToLower(strings.TrimSpace(text))
	name, list, isCall := strings.Cut(text, "(")
	if !isCall {
		value, err := u.parseWhole(text)
		if err != nil {
			return Distribution[T]{}, fmt.Errorf("%w: give one value, or a distribution such as uniform(2, 8)", err)
		}
		return Fixed(T(value)), nil
	}
	c := call{name: strings.TrimSpace(name), unit: u, named: arguments{}}
	form, known := forms[c.name]
	if !known {
		return Distribution[T]{}, unknown("distribution", c.name, slices.Sorted(maps.Keys(forms)))
	}
	quantile, err := c.read(list)
	if err != nil {
		return Distribution[T]{}, fmt.Errorf("%w, as in %s", err, form.example)
	}
	return Distribution[T]{c.String(), quantile, c.named.or("min", u.least), c.named.or("max", u.most)}, nil
}

func unknown(what, typed string, names []string) error {
	if nearest := display.Nearest(typed, names); nearest != "" {
		return fmt.Errorf("unknown %s %.60q; the nearest is %s", what, typed, nearest)
	}
	return fmt.Errorf("unknown %s %.60q: give one of %s", what, typed, strings.Join(names, ", "))
}

func (a arguments) or(name string, otherwise float64) float64 {
	if value, given := a[name]; given {
		return value
	}
	return otherwise
}

func (a arguments) need(names ...string) error {
	for _, name := range names {
		if _, given := a[name]; !given {
			return fmt.Errorf("%s is missing", name)
		}
	}
	return nil
}

// A call is a distribution being read.
type call struct {
	name    string
	unit    unit
	named   arguments
	options []option // of a choice
}

type option struct{ value, weight float64 }

// read takes what follows the opening bracket, and returns the quantile function.
func (c *call) read(list string) (func(float64) float64, error) {
	list, closed := strings.CutSuffix(list, ")")
	switch {
	case !closed:
		return nil, errors.New("a distribution ends with its closing bracket")
	case strings.Count(list, ",") >= maxArguments:
		return nil, fmt.Errorf("give %d values at most", maxArguments)
	}
	for i, item := range strings.Split(list, ",") {
		if err := c.add(i, strings.TrimSpace(item)); err != nil {
			return nil, err
		}
	}
	least, most := c.named.or("min", 0), c.named.or("max", c.unit.most)
	if least > most {
		return nil, errors.New("min must not be above max")
	}
	for _, name := range []string{"median", "mean", "p90", "p95", "p99"} {
		if value := c.named.or(name, least); value < least || value > most {
			return nil, fmt.Errorf("%s must be from min to max", name)
		}
	}
	if build := forms[c.name].build; build != nil {
		return build(c.named, c.unit)
	}
	return choice(c.options)
}

func (c *call) add(position int, item string) (err error) {
	form := forms[c.name]
	name, text, isNamed := strings.Cut(item, "=")
	name, text = strings.TrimSpace(name), strings.TrimSpace(text)
	switch {
	case isNamed:
	case form.build == nil:
		return c.addOption(item)
	case position < form.positional:
		name, text = form.names[position], item
	default:
		return fmt.Errorf("%.60q needs a name: one of %s", item, strings.Join(form.names, ", "))
	}
	switch {
	case !slices.Contains(form.names, name):
		return unknown("argument", name, form.names)
	case c.named.need(name) == nil:
		return fmt.Errorf("%s is given twice", name)
	case name == "min" || name == "max":
		c.named[name], err = c.unit.parseWhole(text)
	case name == "sd":
		c.named[name], err = c.unit.parse(text, 0)
	default:
		c.named[name], err = c.unit.parse(text, c.unit.least)
	}
	return err
}

func (c *call) addOption(item string) error {
	valueText, weightText, weighted := strings.Cut(item, ":")
	if !weighted {
		weightText = "1"
	}
	value, err := c.unit.parseWhole(strings.TrimSpace(valueText))
	if err != nil {
		return err
	}
	weight, err := readWeight(weightText)
	c.options = append(c.options, option{value, weight})
	return err
}

func (c *call) String() string {
	var items []string
	for _, o := range c.options {
		items = append(items, c.unit.write(o.value)+":"+display.Decimal(o.weight))
	}
	for _, name := range forms[c.name].names {
		if value, given := c.named[name]; given {
			items = append(items, display.OnlyIf(c.name != "uniform", name+"=")+c.unit.write(value))
		}
	}
	return c.name + "(" + strings.Join(items, ", ") + ")"
}

// uniform reaches half a step beyond each end, so that after rounding the ends are as likely as the rest.
func uniform(a arguments, u unit) (func(float64) float64, error) {
	from, width := a["min"]-u.step/2, a["max"]-a["min"]+u.step
	return func(p float64) float64 { return from + p*width }, a.need("min", "max")
}

func normal(a arguments, _ unit) (func(float64) float64, error) {
	return distuv.Normal{Mu: a["mean"], Sigma: a["sd"]}.Quantile, a.need("mean", "sd")
}

func exponential(a arguments, _ unit) (func(float64) float64, error) {
	return distuv.Exponential{Rate: 1 / a["mean"]}.Quantile, a.need("mean")
}

func lognormal(a arguments, _ unit) (func(float64) float64, error) {
	median := a["median"]
	spreads := slices.DeleteFunc([]string{"p90", "p95", "p99", "mean"}, func(name string) bool { return a.need(name) != nil })
	if median == 0 || len(spreads) != 1 {
		return nil, errors.New("give a median above 0, and one of p90, p95, p99 and mean")
	}
	spread := spreads[0]
	if a[spread] < median {
		return nil, fmt.Errorf("%s must not be below the median", spread)
	}
	ratio := math.Log(a[spread] / median)
	sigma := math.Sqrt(2 * ratio)
	if p, isPercentile := map[string]float64{"p90": 0.9, "p95": 0.95, "p99": 0.99}[spread]; isPercentile {
		sigma = ratio / distuv.UnitNormal.Quantile(p)
	}
	return distuv.LogNormal{Mu: math.Log(median), Sigma: sigma}.Quantile, nil
}

// choice sorts the options.
func choice(options []option) (func(float64) float64, error) {
	if len(options) == 0 {
		return nil, errors.New("give the values to choose from")
	}
	slices.SortStableFunc(options, func(a, b option) int { return cmp.Compare(a.value, b.value) })
	ends, total := make([]float64, len(options)), 0.0
	for i, o := range options {
		total += o.weight
		ends[i] = total
	}
	return func(p float64) float64 {
		at, _ := slices.BinarySearch(ends, p*total)
		return options[at].value
	}, nil
}
