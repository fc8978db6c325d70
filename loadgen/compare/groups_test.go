package compare_test

import (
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
