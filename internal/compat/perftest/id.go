package perftest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/text/display"
	"github.com/goloadgen/go-loadgen/loadgen/sweep"
)

// A Test is one id. One that is skipped has nothing else.
type Test struct {
	ID      string
	Skipped string   // why it cannot be measured
	Unknown []string // labels that were ignored

	Model, DType          string
	Deployment            string        // the labels of the id that are about the server
	Runs                  []sweep.Shape // in turn, on one server
	Requests, Concurrency int
	Streaming             bool
	TP, PP, EP            int

	labels map[string]string
}

// A label is a part of an id, with the form of its value.
type label struct {
	name, example string
	form          *regexp.Regexp
}

var (
	bare  = regexp.MustCompile(`^$`)
	word  = regexp.MustCompile(`^[\w.+]*$`)
	count = regexp.MustCompile(`^[1-9]\d{0,6}$`)
	pairs = regexp.MustCompile(`^[1-9]\d{0,6},[1-9]\d{0,6}(\+[1-9]\d{0,6},[1-9]\d{0,6}){0,99}$`)

	// grammar has the labels in the order that the harness demands.
	grammar = []label{
		{"exe", "", bare}, {"pytorch", "", bare}, {"streaming", "", bare}, {"dtype", "", word},
		{"gwp", ":0.5", word}, {"mp", "", bare}, {"maxbs", ":128", count}, {"maxnt", ":2048", count},
		{"kv_frac", ":0.9", regexp.MustCompile(`^(0?\.\d+|1(\.0*)?)$`)},
		{"bs", ":1+8", regexp.MustCompile(`^\d+(\+\d+){0,99}$`)},
		{"input_output_len", ":128,128", pairs},
		{"beams", ":1", count}, {"loras", ":1", word}, {"quant", "", bare}, {"kv_cache_dtype", ":fp8", word},
		{"reqs", ":512", count}, {"con", ":256", count},
		{"ep", ":4", count}, {"tp", ":4", count}, {"pp", ":2", count}, {"gpus", ":4", count},
		{"moe", ":CUTLASS", word}, {"cfg", ":reuse", word},
	}
	dtypes     = []string{"float32", "float16", "bfloat16", "float8", "float4"}
	loadLabels = []string{"exe", "pytorch", "streaming", "bs", "input_output_len", "reqs", "con"}
)

func parseID(id string) (Test, error) {
	parts := strings.Split(id, "-")
	switch {
	case len(parts) > 1 && parts[1] == "bench":
		return Test{ID: id, Skipped: "a bench case runs inside the engine, with no server"}, nil
	case len(parts) == 1 || parts[1] != "serve" || parts[0] == "" || !word.MatchString(parts[0]):
		return Test{}, fmt.Errorf("%.200q is not a test's id, which starts with MODEL-serve- or MODEL-bench-", id)
	case strings.Contains(id, "-prefix:") || strings.Contains(id, "-input_len:") || strings.HasSuffix(parts[0], "_image"):
		return Test{ID: id, Skipped: "its images, shared prefix or encoder input cannot be reproduced"}, nil
	}
	t := Test{ID: id, Model: parts[0], Deployment: parts[0], labels: map[string]string{}}
	previous := -1
	for _, part := range parts[2:] {
		name, value, _ := strings.Cut(part, ":")
		if slices.Contains(dtypes, part) {
			name, value = "dtype", part
		}
		switch at := slices.IndexFunc(grammar, func(l label) bool { return l.name == name }); {
		case at < 0:
			t.Unknown = append(t.Unknown, part)
		case at <= previous:
			return t, fmt.Errorf("the label %.60q is repeated or out of order: it cannot follow %s", part, grammar[previous].name)
		case !grammar[at].form.MatchString(value):
			return t, fmt.Errorf("the label %.60q must be like %s%s", part, name, grammar[at].example)
		default:
			t.labels[name], previous = cmp.Or(value, "true"), at
		}
		if !slices.Contains(loadLabels, name) {
			t.Deployment += "-" + part
		}
	}
	return t.resolved()
}

// resolved fills in the fields from the labels and the harness's defaults.
func (t Test) resolved() (Test, error) {
	t.DType, t.Streaming = t.labels["dtype"], t.labels["streaming"] != ""
	if t.DType == "" || t.labels["input_output_len"] == "" {
		return t, fmt.Errorf("%.200q needs input_output_len and one of %s", t.ID, strings.Join(dtypes, ", "))
	}
	for range strings.SplitSeq(t.labels["bs"], "+") { // which only repeats the runs
		for pair := range strings.SplitSeq(t.labels["input_output_len"], "+") {
			input, output, _ := strings.Cut(pair, ",")
			t.Runs = append(t.Runs, sweep.Shape{ISL: number(input, 0), OSL: number(output, 0)})
		}
	}
	t.Requests = number(t.labels["reqs"], 512)
	t.Concurrency = min(number(t.labels["con"], t.Requests), t.Requests)
	t.TP, t.PP, t.EP = number(t.labels["tp"], 1), number(t.labels["pp"], 1), number(t.labels["ep"], 1)
	gpus := number(t.labels["gpus"], 1)
	if t.GPUs() == 1 {
		t.TP = gpus
	}
	if t.TP == 1 && gpus > 1 && gpus != t.PP {
		return t, fmt.Errorf("%.200q has %d GPUs, but tp × pp is %d", t.ID, gpus, t.GPUs())
	}
	return t, nil
}

// GPUs returns the size of the deployment.
func (t Test) GPUs() int { return t.TP * t.PP }

// number reads a value whose form has been checked.
func number(text string, otherwise int) int {
	n, _ := strconv.Atoi(text)
	return cmp.Or(n, otherwise)
}

var unsafeInName = regexp.MustCompile(`^\.|[^\w.-]`)

// ResultName returns the id as a file name, with only one run's lengths in it.
func (t Test) ResultName(run sweep.Shape) string {
	name := strings.Replace(t.ID, "input_output_len:"+t.labels["input_output_len"], display.Lengths(run.ISL, run.OSL), 1)
	return unsafeInName.ReplaceAllString(name, "_")
}
