//go:build integration

package inferencex

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
)

func sharedText(t *testing.T, folder, name string) string {
	t.Helper()
	text, err := os.ReadFile(fixture.Shared(t, "data", folder, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wantJobs(t *testing.T, jobs []Job, expected string, fingerprints bool) {
	t.Helper()
	var want []map[string]any
	if err := json.Unmarshal([]byte(expected), &want); err != nil || len(want) != len(jobs) {
		t.Fatalf("got %d jobs, want %d; %v", len(jobs), len(want), err)
	}
	for i, job := range jobs {
		var got map[string]any
		if err := json.Unmarshal([]byte(canonicalJSON(job.Fields())), &got); err != nil {
			t.Fatal(err)
		}
		if fingerprints {
			got["recipe-fingerprint"] = job.Fingerprint()
		}
		if !reflect.DeepEqual(got, want[i]) {
			t.Fatalf("job %d of %s differs in %q", i, job.Key, differences(got, want[i]))
		}
	}
}

func TestIntegrationNvidiaMaster(t *testing.T) {
	master, err := Load(Files{Configs: []string{fixture.Shared(t, "data", "sweeps", "nvidia-master.yaml")}})
	if err != nil {
		t.Fatal(err)
	}
	jobs, err := master.Jobs()
	if err != nil {
		t.Fatal(err)
	}
	wantJobs(t, jobs, sharedText(t, "sweeps", "nvidia-master.points.json"), false)

	points, err := csv.NewReader(strings.NewReader(sharedText(t, "sweeps", "nvidia-master.points.csv"))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	const longestFileName = 255
	for _, job := range jobs {
		for _, conc := range job.Conc {
			points = points[1:]
			if want := points[0][8]; job.Fingerprint() != want {
				t.Fatalf("%s has the fingerprint %s, want %s", job.Key, job.Fingerprint(), want)
			}
			if name := "agg_" + job.ResultName(conc, job.Runner) + "_rep10.json.1"; len(name) > longestFileName {
				t.Fatalf("the name is too long for a file: %s", name)
			}
		}
	}
}

func TestIntegrationNewerConfigs(t *testing.T) {
	for expected, names := range map[string][]string{
		"points.json":           {"amd-master.yaml", "nvidia-master.yaml", "made-up.yaml"},
		"aggregate.points.json": {"aggregate.yaml"},
	} {
		master, err := Load(Files{Configs: each(names, func(name string) string { return fixture.Shared(t, "data", "sweeps", "newer", name) })})
		if err != nil {
			t.Fatal(err)
		}
		jobs, err := master.Jobs()
		if err != nil {
			t.Fatal(err)
		}
		wantJobs(t, jobs, sharedText(t, "sweeps/newer", expected), false)
	}
}

func TestIntegrationAppendOnlyChange(t *testing.T) {
	dir := t.TempDir()
	log := sharedText(t, "changelog", "perf-changelog.yaml")
	var added string
	for line := range strings.Lines(sharedText(t, "changelog", "append-only.changelog.diff")) {
		if strings.HasPrefix(line, "+") && !strings.HasPrefix(line, "+++") {
			added += line[1:]
		}
	}
	before, _, _ := strings.Cut(log, strings.TrimRight(added, " \n"))
	changelog, config := filepath.Join(dir, "perf-changelog.yaml"), filepath.Join(dir, "configs", "nvidia-master.yaml")
	write(t, changelog, before)
	write(t, config, sharedText(t, "changelog", "append-only.base.yaml"))
	write(t, filepath.Join(dir, "configs", "runners.yaml"), sharedText(t, "sweeps", "runners.yaml"))
	for _, args := range []string{"init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m base"} {
		if output, err := exec.Command("git", append([]string{"-C", dir}, strings.Fields(args)...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}

	head := sharedText(t, "changelog", "append-only.head.yaml")
	write(t, changelog, before+added)
	write(t, config, head)
	jobs, err := JobsSince(t.Context(), changelog, "HEAD", Files{})
	if err != nil {
		t.Fatal(err)
	}
	wantJobs(t, jobs, sharedText(t, "changelog", "append-only.delta.json"), true)

	write(t, config, edit(t, head, "nightly", "stable"))
	_, err = JobsSince(t.Context(), changelog, "HEAD", Files{})
	if wantError(t, err, "has a changed image"); !errors.Is(err, ErrRefused) {
		t.Error("it is not a refusal")
	}
}

func TestIntegrationRealChangelog(t *testing.T) {
	log := parseChangelog("f", sharedText(t, "changelog", "perf-changelog.yaml"))
	var lines []int
	for _, problem := range log.Lint(nil, 0) {
		lines = append(lines, problem.Line)
	}
	if want := []int{2124, 2361, 3860, 3867, 3945, 5123, 5598}; !slices.Equal(lines, want) {
		t.Errorf("got problems at %v, want five duplicates and two links at %v", lines, want)
	}

	texts := func(c *Changelog) []string {
		return slices.Sorted(slices.Values(each(c.entries, func(e entry) string { return strings.Join(e.lines, "") })))
	}
	if sorted := parseChangelog("f", log.Sorted()); len(log.entries) != 772 || !slices.Equal(texts(sorted), texts(log)) {
		t.Errorf("sorting %d entries changed one", len(log.entries))
	}
}
