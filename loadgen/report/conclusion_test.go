package report_test

import (
	"encoding/csv"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goloadgen/go-loadgen/internal/fixture"
	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
)

// rateSweep saves rates from 10 to 80. Throughput stops growing at 20, and the SLO is missed from 40.
func rateSweep(t testing.TB, edit func(*loadgen.Result)) string {
	dir := t.TempDir()
	for i, slowness := range []float64{0.25, 0.125, 2, 4} {
		r := resultstest.Point{TP: 2, Concurrency: 8, Waves: resultstest.Steady(slowness)}.Result()
		r.Settings.Concurrency, r.Settings.Rate, r.Settings.Burstiness, r.Settings.GPUPrice = 0, float64(int(10)<<i), 1, 2
		r.SLO, _ = r.Check("p99_ttft<=100ms")
		edit(r)
		fixture.Save(t, dir, fmt.Sprint(r.Settings.Rate, ".json"), r)
	}
	return dir
}

var tag = regexp.MustCompile(`<[^>]*>`)

func conclusionOf(t *testing.T, paths ...string) string {
	_, page := write(t, "report.html", paths...)
	_, page, _ = strings.Cut(page, `<section id="conclusion"`)
	page, _, _ = strings.Cut(page, "</section>")
	return strings.Join(strings.Fields(html.UnescapeString(tag.ReplaceAllString(page, " "))), " ")
}

func TestConclusion(t *testing.T) {
	at := func(rate float64, edit func(*loadgen.Result)) string {
		return rateSweep(t, func(r *loadgen.Result) {
			if r.Settings.Rate == rate {
				edit(r)
			}
		})
	}
	judgedBy := func(objective string) string {
		return rateSweep(t, func(r *loadgen.Result) { r.SLO, _ = r.Check(objective) })
	}
	searched := at(10, func(r *loadgen.Result) {
		r.Findings = []byte(`{"capacity": {"peak": 95, "replicas": 10, "gpus_needed": 20}}`)
	})
	fixture.Save(t, searched, "search.json", `{"objective": "mean_tpot<=1s", "limited_by": "a growing backlog", "rate_interval": [9, 22],
		"points": [{"file": "20.json", "meets": false}, {"file": "10.json", "meets": true, "unclear": true}]}`)
	for name, tc := range map[string]struct {
		paths []string
		want  []string
	}{
		"the best, the limit, the bend and its cause": {[]string{at(40, func(r *loadgen.Result) {
			r.Diagnosis = []loadgen.Diagnosis{{Cause: loadgen.CauseQueueing, Evidence: "9 waited", Advice: "raise the batch"}}
		})}, []string{
			"within the SLO is 20 req/s", "Limit at 40 req/s, p99_ttft<=100ms missed", "Bend from 20 req/s to 40 req/s",
			"Why queueing at 40 req/s: 9 waited Try raise the batch Cost $",
		}},
		"no objective":      {[]string{judgedBy("")}, []string{"Throughput is highest at 20 req/s"}},
		"every point meets": {[]string{judgedBy("p99_ttft<=1h")}, []string{"SLO is 80 req/s", "may be higher", "needs 299 samples"}},
		"none does":         {[]string{judgedBy("p99_ttft<=1ns")}, []string{"missed even at the lowest load, 10 req/s"}},
		"a floor that the lowest load misses": {
			[]string{judgedBy("output_throughput>=7000,p99_ttft<=100ms")}, []string{"SLO is 20 req/s", "Limit at 40"},
		},
		"a floor that every load misses": {[]string{judgedBy("output_throughput>=1e9")}, []string{"No point meets the SLO, up to 80 req/s"}},
		"a pass above a miss does not count": {
			[]string{at(80, func(r *loadgen.Result) { r.SLO[0].Held = true })}, []string{"SLO is 20 req/s"},
		},
		"an interrupted point is neither best nor a limit": {
			[]string{at(20, func(r *loadgen.Result) { r.InvalidReasons = []string{"interrupted"} })},
			[]string{"SLO is 10 req/s", "Limit at 40", "Invalid at 20 req/s, interrupted"},
		},
		"one that failed is a limit": {[]string{at(20, func(r *loadgen.Result) {
			r.Failed, r.Errors, r.InvalidReasons = 9, map[loadgen.ErrorKind]loadgen.ErrorCount{"timeout": {Count: 9}}, []string{"9 failed"}
		})}, []string{"SLO is 10 req/s", "Limit at 20 req/s, the run is invalid", "timeout: 9"}},
		"nothing valid": {
			[]string{sweep(t, []int{2}, 5, func(r *loadgen.Result) { r.InvalidReasons = []string{"no"} })},
			[]string{"No result is valid Invalid at conc 1, no", "the table has the others"},
		},
		"a search has the last word": {[]string{searched}, []string{
			"SLO is 10 req/s", "mean_tpot<=1s held", "at 20 req/s, a growing backlog", "between 9 and 22 req/s",
			"Replicas 10, or 20 GPUs, for a peak of 95", "did not finish", "too short for a clear verdict",
		}},
		"unlike work is not compared": {
			[]string{sweep(t, []int{2}, 1, unchanged), sweep(t, []int{2}, 1, func(r *loadgen.Result) { r.Settings.Temperature = 1 })},
			[]string{"not compared: the work was not alike"},
		},
	} {
		got := conclusionOf(t, tc.paths...)
		if slices.ContainsFunc(tc.want, func(part string) bool { return !strings.Contains(got, part) }) {
			t.Errorf("%s: the conclusion is\n%s\nwant all of %q", name, got, tc.want)
		}
	}
}

func TestCSVOfRates(t *testing.T) {
	_, table := write(t, "points.csv", rateSweep(t, func(r *loadgen.Result) {
		r.Errors = map[loadgen.ErrorKind]loadgen.ErrorCount{"=cmd": {Count: 2}}
		r.Diagnosis = []loadgen.Diagnosis{{Cause: "@cause"}}
		if r.Settings.Rate == 40 {
			r.Warnings = []loadgen.Warning{{Code: "buffered_stream"}}
		}
	}))
	rows, err := csv.NewReader(strings.NewReader(table)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for column, want := range map[string]string{"rate": "40", "slo": "misses", "errors": "'=cmd=2", "causes": "'@cause", "tokens_per_user": ""} {
		if got := rows[3][slices.Index(rows[0], column)]; got != want {
			t.Errorf("%s is %q, want %q", column, got, want)
		}
	}
}

func TestOnlyTheLatestSearchGivesReplicas(t *testing.T) {
	dir := rateSweep(t, func(r *loadgen.Result) { r.Findings = []byte(`{"capacity": {"peak": 95, "replicas": 10}}`) })
	fixture.Save(t, dir, "search.json", `{"points": [{"file": "20.json", "meets": true}]}`)
	_, table := write(t, "points.csv", dir)
	rows, err := csv.NewReader(strings.NewReader(table)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	column := slices.Index(rows[0], "replicas")
	if _, page := write(t, "report.html", dir); rows[1][column] != "" || rows[2][column] != "10" || strings.Count(page, `"replicas":`) != 1 {
		t.Errorf("the page has %d counts of replicas, and the table is\n%s", strings.Count(page, `"replicas":`), table)
	}
}
