package inferencex

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/saved"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// A Shape is an input and an output length, in tokens.
type Shape = sweep.Shape

// A Span is the concurrencies from First to Last, both included.
type Span struct{ First, Last int }

// Doublings returns First, twice that, and so on, and always ends with Last.
// First must be positive.
func (s Span) Doublings() []int {
	var values []int
	for value := s.First; value < s.Last; value *= 2 {
		values = append(values, value)
	}
	return append(values, s.Last)
}

// A Filter keeps the points that match each of its fields. An empty field matches all.
type Filter struct {
	Keys       []string // patterns, as for Match
	Scenario   string
	Shapes     []Shape
	TP         []int    // of a single node, or of either side's workers
	Topologies []string // as Job.Topology gives them
	Recipes    []string // the starts of fingerprints
	Conc       []Span
}

// Apply returns the jobs' matching points. If a field leaves none, the error says what it
// could have matched.
func (f Filter) Apply(jobs []Job) ([]Job, error) {
	if len(jobs) == 0 {
		return nil, nil
	}
	keys, err := Match(distinct(jobs, func(j Job) string { return j.Key }), f.Keys)
	if err != nil {
		return nil, err
	}
	for _, test := range f.tests(keys) {
		if !test.used {
			continue
		}
		kept := slices.DeleteFunc(slices.Clone(jobs), func(j Job) bool { return !test.passes(j) })
		if len(kept) == 0 {
			const most = 20
			choices := distinct(jobs, test.show)
			return nil, fmt.Errorf("no selected job has that %s; they have %s", test.name, strings.Join(choices[:min(len(choices), most)], ", "))
		}
		jobs = kept
	}
	narrowed := make([]Job, len(jobs))
	for i, job := range jobs {
		narrowed[i] = job.At(f.concurrencies(job)...)
	}
	return narrowed, nil
}

type jobTest struct {
	name   string
	used   bool
	passes func(Job) bool
	show   func(Job) string
}

func (f Filter) tests(keys []string) []jobTest {
	hasTP := func(j Job) bool {
		return slices.ContainsFunc(j.tensorSizes(), func(tp int) bool { return slices.Contains(f.TP, tp) })
	}
	hasRecipe := func(j Job) bool {
		return slices.ContainsFunc(f.Recipes, func(start string) bool { return strings.HasPrefix(j.Fingerprint(), start) })
	}
	return []jobTest{
		{"key", len(f.Keys) > 0, func(j Job) bool { return slices.Contains(keys, j.Key) }, func(j Job) string { return j.Key }},
		{"scenario", f.Scenario != "", func(j Job) bool { return j.Scenario == f.Scenario }, func(j Job) string { return j.Scenario }},
		{"shape", len(f.Shapes) > 0, func(j Job) bool { return slices.Contains(f.Shapes, j.Shape) }, Job.Work},
		{"tp", len(f.TP) > 0, hasTP, func(j Job) string { return strconv.Itoa(j.tensorSizes()[0]) }},
		{"topology", len(f.Topologies) > 0, func(j Job) bool { return slices.Contains(f.Topologies, j.Topology()) }, Job.Topology},
		{"recipe", len(f.Recipes) > 0, hasRecipe, func(j Job) string { return j.Fingerprint()[:16] }},
		{"concurrency", len(f.Conc) > 0, func(j Job) bool { return len(f.concurrencies(j)) > 0 }, func(j Job) string { return j.ConcList(", ") }},
	}
}

func (f Filter) concurrencies(j Job) []int {
	return slices.DeleteFunc(slices.Clone(j.Conc), func(conc int) bool {
		return len(f.Conc) > 0 && !slices.ContainsFunc(f.Conc, func(s Span) bool { return s.First <= conc && conc <= s.Last })
	})
}

func (j Job) tensorSizes() []int {
	switch {
	case !j.Multinode():
		return []int{j.TP}
	case j.Decode.Count == 0:
		return []int{j.Prefill.TP}
	}
	return []int{j.Prefill.TP, j.Decode.TP}
}

// distinct returns each value that the jobs have, once, in their order.
func distinct(jobs []Job, value func(Job) string) []string {
	return each(saved.GroupBy(jobs, value), func(same []Job) string { return value(same[0]) })
}

// The wildcards of a pattern on the command line, and of one in the changelog.
var (
	globs = strings.NewReplacer(`\*`, ".*", `\?`, ".")
	stars = strings.NewReplacer(`\*`, ".*")
)

// Match returns the keys that match the patterns, or all of them if there are no patterns.
// In a pattern, * stands for any text and ? for one character.
func Match(keys, patterns []string) ([]string, error) {
	if len(patterns) == 0 {
		return keys, nil
	}
	return match(keys, patterns, globs)
}

// match returns each matching key once, in the patterns' order. Wildcards turns the
// quoted form of a pattern into a regular expression.
func match(all, patterns []string, wildcards *strings.Replacer) ([]string, error) {
	var keys []string
	seen := map[string]bool{}
	for _, pattern := range patterns {
		matcher, err := regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$")
		if err != nil || !slices.ContainsFunc(all, matcher.MatchString) {
			return nil, fmt.Errorf("no config key matches %q%s", pattern, suggest(all, pattern))
		}
		for _, key := range all {
			if !seen[key] && matcher.MatchString(key) {
				keys, seen[key] = append(keys, key), true
			}
		}
	}
	return keys, nil
}

// suggest names the keys that share the longest start with the pattern.
func suggest(all []string, pattern string) string {
	const most, longestKey = 5, 200
	for n := min(len(pattern), longestKey); n >= 0; n-- {
		near := slices.DeleteFunc(slices.Clone(all), func(key string) bool { return !strings.HasPrefix(key, pattern[:n]) })
		if len(near) > 0 {
			return "; the nearest are " + strings.Join(near[:min(len(near), most)], ", ")
		}
	}
	return ""
}
