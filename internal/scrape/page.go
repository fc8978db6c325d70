package scrape

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Limits on one page. A large vLLM deployment's has some thousand lines and is under 1 MiB.
const (
	MaxPage     = 16 << 20
	maxLine     = 8 << 10
	maxBadLines = 100
)

var errNotPrometheus = errors.New("not Prometheus text")

// A reading is one line of a page.
type reading struct {
	name    string
	labels  map[string]string
	counter bool
	value   float64
}

// key identifies the reading's series on its page.
func (r reading) key() string {
	parts := make([]string, 0, len(r.labels))
	for name, value := range r.labels {
		parts = append(parts, name+"\xfe"+value)
	}
	slices.Sort(parts)
	return r.name + "\xff" + strings.Join(parts, "\xff")
}

// parsePage returns a page's finite values, and how many lines it could not read.
//
// The parser gives up at the first fault, and servers that join several registries repeat
// TYPE lines, which it takes for one. So it sees only the samples, and resumes after a bad one.
func parsePage(page []byte) (readings []reading, bad int, err error) {
	if len(page) > MaxPage {
		return nil, 0, fmt.Errorf("the page is larger than %d MiB", MaxPage>>20)
	}
	lines, types, bad := splitPage(page)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	for len(lines) > 0 && bad <= maxBadLines {
		families, err := parser.TextToMetricFamilies(bytes.NewReader(lines))
		for name, family := range families {
			for _, metric := range family.GetMetric() {
				value := metric.GetUntyped().GetValue()
				if metric.GetUntyped() == nil || math.IsNaN(value) || math.Abs(value) > 1e100 {
					continue
				}
				labels := make(map[string]string, len(metric.GetLabel()))
				for _, label := range metric.GetLabel() {
					labels[label.GetName()] = label.GetValue()
				}
				readings = append(readings, reading{name, labels, isCounter(name, types), value})
			}
		}
		var fault expfmt.ParseError
		if !errors.As(err, &fault) {
			break
		}
		bad++
		for range max(fault.Line, 1) {
			_, lines, _ = bytes.Cut(lines, []byte("\n"))
		}
	}
	// A page with types and no samples is a server's that has had no request yet.
	if len(types) == 0 && (len(readings) == 0 || bad > len(readings)) {
		return nil, bad, errNotPrometheus
	}
	return readings, bad, nil
}

// Each calls visit with each of a page's finite values.
func Each(page []byte, visit func(name string, labels map[string]string, value float64)) error {
	readings, _, err := parsePage(page)
	for _, r := range readings {
		visit(r.name, r.labels, r.value)
	}
	return err
}

// splitPage separates the sample lines from the declared types. It leaves out histogram
// buckets, which are most of a page and of no use here.
func splitPage(page []byte) (samples []byte, types map[string]string, tooLong int) {
	types = map[string]string{}
	for line := range bytes.Lines(bytes.TrimPrefix(page, []byte("\uFEFF"))) {
		line = bytes.TrimSpace(line)
		name, _, _ := bytes.Cut(line, []byte("{"))
		switch {
		case len(line) > maxLine:
			tooLong++
		case len(line) == 0 || bytes.HasSuffix(name, []byte("_bucket")):
		case line[0] == '#':
			if words := strings.Fields(string(line)); len(words) == 4 && words[1] == "TYPE" {
				types[words[2]] = words[3]
			}
		default:
			samples = append(append(samples, line...), '\n')
		}
	}
	return samples, types, tooLong
}

func isCounter(name string, types map[string]string) bool {
	if kind := types[name]; kind == "counter" || kind == "gauge" {
		return kind == "counter"
	}
	return strings.HasSuffix(name, "_total") || strings.HasSuffix(name, "_sum") || strings.HasSuffix(name, "_count")
}
