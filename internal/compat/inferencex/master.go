package inferencex

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goloadgen/go-loadgen/internal/files"
)

// Files names what jobs are made from.
type Files struct {
	Configs []string
	Runners string // "": runners.yaml beside a config or one folder above it, if there is one

	AllowUnknown bool          // an unknown field is only a warning
	Warn         func(Problem) // may be nil
}

// check passes on the warnings among the problems, and returns the rest.
func (f Files) check(problems Problems) error {
	if f.AllowUnknown {
		problems.AllowUnknown()
	}
	for _, p := range problems {
		if p.Warning && f.Warn != nil {
			f.Warn(p)
		}
	}
	return problems.err()
}

// A Master is a set of valid master configs.
type Master struct {
	keys    []string // in file order
	configs map[string]config
	runners runners
}

type config struct {
	file  string
	line  int
	rows  []row
	plain map[string]any // as written, to tell whether it changed
}

// Load reads and validates the files. One bad config fails them all, as in InferenceX.
// An error about their content is a Problems.
func Load(from Files) (*Master, error) {
	master := &Master{configs: map[string]config{}}
	var problems Problems
	for _, path := range from.Configs {
		text, err := files.Read(path, maxFileSize)
		if err != nil {
			return nil, err
		}
		problems = append(problems, master.add(path, text)...)
	}
	path := from.runners()
	if err := from.check(problems); err != nil || path == "" {
		return master, err
	}
	text, err := files.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	master.runners, problems = parseRunners(path, text)
	return master, from.check(problems)
}

func (f Files) runners() string {
	if f.Runners != "" {
		return f.Runners
	}
	for _, up := range []string{".", ".."} {
		for _, config := range f.Configs {
			if path := filepath.Join(filepath.Dir(config), up, "runners.yaml"); exists(path) {
				return path
			}
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (m *Master) add(file string, text []byte) Problems {
	r := &reader{file: file}
	root, plain := r.parse(text)
	written, _ := plain.(map[string]any)
	top := value{r, "a master config", root}.mapping()
	for _, key := range top.keys {
		r.key = key.Value
		if earlier, ok := m.configs[key.Value]; ok {
			r.fail(key, "this key is also at %s:%d", earlier.file, earlier.line)
			continue
		}
		if strings.Contains(key.Value, "*") {
			r.fail(key, "a key may not contain *")
		}
		body := *top.fields[key.Value]
		body.Line = key.Line // a missing field is reported at the key
		fields, _ := written[key.Value].(map[string]any)
		m.keys = append(m.keys, key.Value)
		m.configs[key.Value] = config{file, key.Line, readConfig(key.Value, value{r, "this config", &body}), fields}
	}
	return r.problems.inLineOrder()
}

// Jobs expands the configs whose keys [Match] the patterns.
func (m *Master) Jobs(patterns ...string) ([]Job, error) {
	keys, err := Match(m.keys, patterns)
	if err != nil {
		return nil, err
	}
	return m.expand(keys, allScenarios)
}

var allScenarios = []string{FixedLength, Agentic}

func (m *Master) expand(keys, scenarios []string) ([]Job, error) {
	var jobs []Job
	var problems Problems
	for _, key := range keys {
		config := m.configs[key]
		for _, row := range config.rows {
			if !slices.Contains(scenarios, row.job.Scenario) {
				continue
			}
			var err error
			if row.job.DRAMGB, err = m.runners.dramGB(row); err != nil {
				problems = append(problems, Problem{File: config.file, Line: row.line, Key: key, Message: err.Error()})
				break // the config's other rows would mostly say the same
			}
			jobs = append(jobs, row.job.launches()...)
		}
	}
	return jobs, problems.err()
}

// launches splits a row into jobs. Only a multi-node fixed-length server outlives a point.
func (j Job) launches() []Job {
	if j.Multinode() && j.Scenario == FixedLength {
		return []Job{j}
	}
	jobs := make([]Job, len(j.Conc))
	for i, conc := range j.Conc {
		jobs[i] = j.At(conc)
	}
	return jobs
}
