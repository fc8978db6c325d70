package loadgen

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goloadgen/go-loadgen/internal/text/display"
)

// A Clause is one comparison of an SLO, with its verdict.
// Its limit and value are in the unit of [Result.Figure].
type Clause struct {
	Text   string   `json:"clause"` // such as "p99_ttft<=500ms"
	Figure string   `json:"figure"` // such as "p99_ttft"
	Limit  float64  `json:"limit"`
	Value  *float64 `json:"value"` // nil if the run lacks the figure
	Held   bool     `json:"held"`
	// Class names the class whose own SLO this is part of. Empty means the whole run.
	Class string `json:"class,omitzero"`
	// Reason says why the clause did not hold, where the value does not.
	Reason string `json:"reason,omitzero"`
	// Doubt says so if the run has too few samples for the clause's percentile.
	Doubt string `json:"doubt,omitzero"`
}

// String gives the verdict as a sentence, such as "p99_ttft<=500ms missed: 812.4 ms".
func (c Clause) String() string {
	verdict := "missed"
	if c.Held {
		verdict = "held"
	}
	var facts []string
	if c.Value != nil {
		facts = append(facts, showFigure(c.Figure, *c.Value))
	}
	if c.Reason != "" {
		facts = append(facts, c.Reason)
	}
	return fmt.Sprintf("%s%s %s: %s", c.Text, display.OnlyIf(c.Class != "", " for class "+c.Class), verdict, strings.Join(facts, ", but "))
}

func showFigure(name string, value float64) string {
	if f, _ := findFigure(name, false); f.latency {
		return display.Number(value) + " ms"
	}
	if strings.HasSuffix(name, "_rate") {
		return display.Number(100*value) + "%"
	}
	return display.Number(value)
}

// Meets reports whether every clause of an SLO holds. See [Result.Check].
func (r *Result) Meets(slo string) (bool, error) {
	clauses, err := r.Check(slo)
	return err == nil && !slices.ContainsFunc(clauses, func(c Clause) bool { return !c.Held }), err
}

// Check judges an SLO: comparisons of a [Result.Figure] with a limit, joined by commas,
// such as "p99_ttft<=500ms,output_throughput>=1000". An error means that the SLO is
// malformed, whatever the result.
//
// Latencies are judged as the server's user would feel them. They count from when a request was
// due. A request that did not complete took at least as long as it had waited, and counts at
// that value wherever it makes the statistic worse.
//
// No clause holds in an invalid run, or if the run lacks its figure. No clause on latency or
// goodput holds in a run with the warning "overloaded", since a longer run would be slower still.
// None on the time between tokens holds with "buffered_stream", but in a group of which no stream
// was held back. None on ITL holds with "several_choices".
// None on latency or goodput holds in a replay of which over 1%, and over MaxErrorRate, overflowed the context.
func (r *Result) Check(slo string) ([]Clause, error) {
	comparisons, err := parseSLO(slo)
	if err != nil {
		return nil, err
	}
	clauses := make([]Clause, len(comparisons))
	for i, c := range comparisons {
		clauses[i] = c.judge(r)
	}
	return clauses, nil
}

// checkAll judges the Text of each clause, which may be a whole SLO, by its Class, or by the whole
// run if that has no name or is the only one. What is malformed, or only a later release knows, is left out.
func (r *Result) checkAll(asked []Clause) (clauses []Clause) {
	for _, slo := range asked {
		verdicts, _ := cmp.Or(r.Groups["class"][slo.Class], r).Check(slo.Text)
		for _, verdict := range verdicts {
			verdict.Class = slo.Class
			clauses = append(clauses, verdict)
		}
	}
	return clauses
}

// A comparison is a clause that has yet to be judged.
type comparison struct {
	Clause
	figure   figure
	operator string
}

func (c comparison) judge(r *Result) Clause {
	clause := c.Clause
	value, known := c.figure.read(r)
	if !known {
		clause.Reason = "the run has no such metric"
		return clause
	}
	clause.Value, clause.Doubt = &value, c.figure.doubt(r)
	switch {
	case !c.admits(value):
	case !r.Valid():
		clause.Reason = "the run is invalid"
	case r.Warned("overloaded") && (c.figure.latency || strings.Contains(c.Figure, "good")):
		clause.Reason = "the server was overloaded"
	case r.Warned("buffered_stream") && betweenTokens.MatchString(c.Figure):
		clause.Reason = "streams were held back"
	case r.Warned("several_choices") && strings.Contains(c.Figure, "_itl"):
		clause.Reason = "replies had several choices"
	case r.leftOutOverflows() && (c.figure.latency || strings.Contains(c.Figure, "good")):
		clause.Reason = "too many requests overflowed the context"
	default:
		clause.Held = true
	}
	return clause
}

// leftOutOverflows reports whether a replay lost too many of its longest requests for the rest
// to stand for it. The least share that is allowed is AgentX's.
func (r *Result) leftOutOverflows() bool {
	allowed := max(r.Settings.MaxErrorRate, 0.01) * float64(r.Completed+r.Failed)
	return r.Warned("context_overflow") && float64(r.Errors[KindContextOverflow].Count) > allowed
}

var betweenTokens = regexp.MustCompile(`_(tpot|itl|token_time)`)

func (c comparison) admits(value float64) bool {
	switch c.operator {
	case "<":
		return value < c.Limit
	case "<=":
		return value <= c.Limit
	case ">":
		return value > c.Limit
	}
	return value >= c.Limit
}

func parseSLO(slo string) (comparisons []comparison, err error) {
	for text := range strings.SplitSeq(slo, ",") {
		c, err := parseComparison(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("SLO %q: %w", text, err)
		}
		comparisons = append(comparisons, c)
	}
	return comparisons, nil
}

var comparisonPattern = regexp.MustCompile(`^([\w.]+)\s*(<=|>=|<|>)\s*(\S+)$`)

func parseComparison(text string) (comparison, error) {
	parts := comparisonPattern.FindStringSubmatch(text)
	if parts == nil {
		return comparison{}, errors.New("write a metric, one of <= < >= >, and a limit, such as p99_ttft<=500ms")
	}
	name, operator := parts[1], parts[2]
	f, known := findFigure(name, true)
	if !known {
		return comparison{}, fmt.Errorf(
			"there is no metric %q: use one such as p99_ttft, mean_tpot, median_e2el, output_throughput or error_rate", name)
	}
	limit, err := f.parseLimit(name, parts[3])
	return comparison{Clause{Text: text, Figure: name, Limit: limit}, f, operator}, err
}

func (f figure) parseLimit(name, text string) (float64, error) {
	if f.latency {
		limit, err := time.ParseDuration(text)
		if err == nil {
			return millis(limit), nil
		}
		if !strings.HasSuffix(name, "_ms") {
			return 0, fmt.Errorf("%q is not a time: give one with its unit, such as 500ms or 2s", text)
		}
	}
	number, percent := strings.CutSuffix(text, "%")
	limit, err := strconv.ParseFloat(number, 64)
	if err != nil || math.IsNaN(limit) || percent && !strings.HasSuffix(name, "_rate") {
		return 0, fmt.Errorf("%q is not a number", text)
	}
	if percent {
		limit /= 100
	}
	return min(max(limit, -math.MaxFloat64), math.MaxFloat64), nil // JSON has no infinity
}
