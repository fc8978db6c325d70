package compare_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/goloadgen/go-loadgen/internal/fixture/resultstest"
	"github.com/goloadgen/go-loadgen/loadgen"
	"github.com/goloadgen/go-loadgen/loadgen/compare"
)

// classes gives a run two classes, of which the second is slower by a factor and has ten waves of so many requests.
func classes(slowness float64, concurrency int) edit {
	return func(r *loadgen.Result) {
		r.Groups = map[string]map[string]*loadgen.Result{"class": {
			"rag":    resultstest.Point{TP: 2, Concurrency: 8, Waves: resultstest.Steady(1)}.Result(),
			"*chat*": resultstest.Point{TP: 2, Concurrency: concurrency, Waves: resultstest.Steady(slowness)}.Result(),
		}}
	}
}

func TestALossInOneClassFailsTheGateAndIsNamed(t *testing.T) {
	for _, c := range []struct {
		slowness    float64
		concurrency int
		passes      bool
	}{{1, 8, true}, {1.5, 8, false}, {1.5, 2, true}} {
		got := mustCompare(t, set(t, run(2, 16, 1, classes(1, c.concurrency))), set(t, run(2, 16, 1, classes(c.slowness, c.concurrency))), defaults)
		named := strings.Contains(got.Summary, "(class *chat*)") && strings.Contains(got.Markdown(), `(class \*chat\*)`)
		if got.Passed != c.passes || named == c.passes || !strings.Contains(got.Text(), "class rag") {
			t.Errorf("%+v:\n%s", c, got.Text())
		}
	}
}

func TestOtherStagesAreOtherWork(t *testing.T) {
	peak := func(rate float64) edit {
		return func(r *loadgen.Result) {
			r.Settings.Stages = []loadgen.Stage{{Name: "peak", Duration: time.Minute, Rate: rate}}
		}
	}
	_, err := compare.Paths(set(t, run(2, 16, 1, peak(40))), set(t, run(2, 16, 1, peak(20))), defaults)
	if err == nil || !strings.Contains(err.Error(), "stages") {
		t.Errorf("got %v, want a refusal that names the stages", err)
	}
}

// served adds a group that completed some of its requests, and failed the rest.
func served(kind, name string, completed, due int) edit {
	return func(r *loadgen.Result) {
		if r.Groups == nil {
			r.Groups = map[string]map[string]*loadgen.Result{kind: {}}
		}
		r.Groups[kind][name] = &loadgen.Result{Completed: completed, Failed: due - completed}
	}
}

func TestAGroupThatFallsShortFailsTheGateAndIsNamed(t *testing.T) {
	for _, kind := range []string{"class", "stage", "url", "turn"} {
		for _, c := range []struct {
			old, current [2]int
			want         string // empty for a pass
		}{
			{[2]int{10, 10}, [2]int{0, 10}, " b, 0 of 10 completed, against 10 of 10 before"},
			{[2]int{3, 3}, [2]int{0, 3}, " b, 0 of 3"},
			{[2]int{100, 100}, [2]int{70, 100}, " b, 70 of 100"},
			{[2]int{10, 10}, [2]int{8, 10}, ""},
			{[2]int{1, 1}, [2]int{0, 1}, ""},
			{[2]int{2, 4}, [2]int{0, 4}, ""},
			{[2]int{0, 10}, [2]int{0, 10}, ""},
			{[2]int{10, 10}, [2]int{0, 0}, ""},
		} {
			file := func(counts [2]int) string {
				return set(t, run(2, 16, 1, served(kind, "a", 150, 150), served(kind, "b", counts[0], counts[1])))
			}
			got := mustCompare(t, file(c.old), file(c.current), defaults)
			if got.Passed != (c.want == "") || !got.Passed && !strings.Contains(got.Text(), kind+c.want) {
				t.Errorf("%s %+v:\n%s", kind, c, got.Text())
			}
		}
	}
}

func TestFailuresThatFallByChanceFailNoGroup(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	flaky := func() []*loadgen.Result {
		var groups []edit
		for i, due := range []int{1, 2, 3, 5, 10, 20, 50, 200} {
			completed := 0
			for range due {
				completed += min(random.IntN(25), 1)
			}
			groups = append(groups, served("class", string(rune('a'+i)), completed, due))
		}
		return inMemory(run(2, 16, 1, groups...))
	}
	for range 100 {
		if c, err := compare.Results(flaky(), flaky(), defaults); err != nil || !c.Passed {
			t.Fatalf("%+v, error %v", c, err)
		}
	}
}
