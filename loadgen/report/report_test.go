package report_test

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/report"
)

const markup = `<script>document.title="ran"</script><img src=x onerror="document.title='ran'">`

// sweep saves a curve for each of some topologies, with loads that double from 1.
func sweep(t testing.TB, topologies []int, loads int, edit func(*loadgen.Result)) string {
	t.Helper()
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	for _, tp := range topologies {
		for i := range loads {
			r := resultstest.Point{TP: tp, Concurrency: 1 << i, Waves: resultstest.Drifting(random, 10, 1, 0.01, 0)}.Result()
			edit(r)
			fixture.Save(t, dir, fmt.Sprintf("tp%d_%d.json", tp, 1<<i), r)
		}
	}
	return dir
}

func unchanged(*loadgen.Result) {}

// largeSweep saves 1,500 points, of 30 configs.
func largeSweep(t testing.TB) string {
	var topologies []int
	for tp := range 150 {
		topologies = append(topologies, tp+1)
	}
	return sweep(t, topologies, 10, func(r *loadgen.Result) { r.Labels["config"] = fmt.Sprint("config-", r.Settings.GPUs%30) })
}

func write(t testing.TB, name string, paths ...string) (path, content string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	if err := report.Write(path, paths...); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return path, string(data)
}

var dataElement = regexp.MustCompile(`<script id="data" type="application/json">(.*?)</script>`)

func dataOf(page, path string) string {
	return gjson.Get(dataElement.FindStringSubmatch(page)[1], path).Raw
}

func TestCurves(t *testing.T) {
	one, again := sweep(t, []int{2}, 2, unchanged), sweep(t, []int{8, 2}, 2, unchanged)
	for _, tc := range []struct {
		name  string
		paths []string
		want  string
	}{
		{"one for each topology", []string{sweep(t, []int{16, 2}, 3, unchanged)}, `["tp2","tp16"]`},
		{"repeats share one", []string{filepath.Join(one, "tp2_1.json"), filepath.Join(again, "tp2_1.json")}, `["tp2"]`},
		{
			"images are kept apart", []string{one, sweep(t, []int{2}, 2, func(r *loadgen.Result) { r.Labels["image"] = "server:2" })},
			`["tp2 image=server:1","tp2 image=server:2"]`,
		},
		{"so are folders", []string{one, again}, fmt.Sprintf(`["tp2 folder=%s","tp2 folder=%s","tp8"]`, one, again)},
	} {
		_, page := write(t, "report.html", tc.paths...)
		if got := strings.ReplaceAll(dataOf(page, "curves.#.name"), `\\`, `\`); got != tc.want {
			t.Errorf("%s: curves are %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestPageMarksDoubtsAndEscapesText(t *testing.T) {
	_, page := write(t, "report.html", sweep(t, []int{2}, 2, func(r *loadgen.Result) {
		r.Settings.Model, r.Warnings = markup, []loadgen.Warning{{Code: "simulated", Message: markup}}
		if r.Settings.Concurrency == 2 {
			r.InvalidReasons = []string{"<!--"}
		}
	}))
	for text, want := range map[string]int{"<script": 2, "<img": 0, "<!--": 0, "No GPU was measured": 1, "Invalid results: 1.": 1} {
		if got := strings.Count(page, text); got != want {
			t.Errorf("the page has %q %d times, want %d", text, got, want)
		}
	}
	if got := gjson.Parse(dataOf(page, "points.0.work.model")).Str; got != markup {
		t.Errorf("the data has the model %q", got)
	}
}

func TestCSV(t *testing.T) {
	r := resultstest.Point{TP: 2, Concurrency: 32, Waves: resultstest.Steady(1)}.Result()
	r.Settings.Model, r.InvalidReasons = `=SUM(A1,"x")`, []string{"interrupted"}
	_, table := write(t, "points.CSV", fixture.Save(t, t.TempDir(), "a.json", r))
	rows, err := csv.NewReader(strings.NewReader(table)).ReadAll()
	if err != nil || len(rows) != 2 {
		t.Fatalf("%v in:\n%s", err, table)
	}
	for column, want := range map[string]string{
		"model": `'=SUM(A1,"x")`, "topology": "tp2", "concurrency": "32", "valid": "false", "invalid_reasons": "interrupted",
		"tokens_per_user": "100", "total_per_gpu": fmt.Sprint(r.TotalThroughput() / 2), "failed": "0", "rate": "", "preemptions": "",
	} {
		if got := rows[1][slices.Index(rows[0], column)]; got != want {
			t.Errorf("%s is %q, want %q", column, got, want)
		}
	}
}

func TestAResultIsNeverOverwritten(t *testing.T) {
	dir := sweep(t, []int{2}, 1, unchanged)
	link := filepath.Join(t.TempDir(), "link.csv")
	if err := os.Link(filepath.Join(dir, "tp2_1.json"), link); err != nil {
		t.Fatal(err)
	}
	for out, want := range map[string]string{link: "would overwrite", filepath.Join(dir, "new.json"): ".html or .csv"} {
		if err := report.Write(out, dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func Benchmark1500Points(b *testing.B) {
	dir := largeSweep(b)
	for b.Loop() {
		_, page := write(b, "report.html", dir)
		b.ReportMetric(float64(len(page))/1e6, "MB")
	}
}
